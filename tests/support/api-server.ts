import { once, setMaxListeners } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { KubeConfig } from '@kubernetes/client-node';
import { onTestFinished } from 'vitest';
import { KubeClient } from '../../kube/client.ts';

export interface ApiRequest {
  method: string;
  url: URL;
  body: { metadata: { name: string } };
}

/** The real client against a scripted server on loopback, for faults that a real API server won't make on demand. */
export async function scriptedApi(handle: (request: ApiRequest, response: ServerResponse) => unknown) {
  const server = createServer((request, response) => {
    const url = new URL(request.url!, 'http://api');
    void text(request).then((body) =>
      handle({ method: request.method!, url, body: JSON.parse(body || '{}') }, response),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  onTestFinished(() => {
    stopping.abort();
    server.close().closeAllConnections();
  });
  const config = new KubeConfig();
  const address = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  config.loadFromClusterAndUser({ name: 'test', server: address, skipTLSVerify: true }, { name: 'test' });
  return { api: new KubeClient(config), signal: stopping.signal };
}

export const answer = (response: ServerResponse, status: number, body: object = {}) =>
  response.writeHead(status).end(JSON.stringify(body));

/** Stores objects by name, but drops the connection after each successful create, so that the caller sees a failure. */
export async function droppingApi() {
  const objects = new Map<string, object>();
  const creates: string[] = [];
  const served = await scriptedApi(({ method, url, body }, response) => {
    if (method === 'GET') {
      const found = objects.get(url.pathname.split('/').at(-1)!);
      return answer(response, found ? 200 : 404, found);
    }
    creates.push(body.metadata.name);
    if (objects.has(body.metadata.name)) return answer(response, 409);
    objects.set(body.metadata.name, body);
    return response.destroy();
  });
  return { ...served, objects, creates };
}
