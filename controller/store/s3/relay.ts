import { createServer } from 'node:http';
import type { Server, ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { messageOf } from '../../../core/input/problem.ts';
import { hasStatus } from '../../kubernetes/api.ts';
import type { Api } from '../../kubernetes/api.ts';
import { BucketError, readAtMost } from './bucket.ts';
import type { Bucket } from './bucket.ts';
import type { RelayAddress } from './depot.ts';

/** The chart's Service for the relay names this too. */
export const RELAY_PORT = 9091;

const OBJECT = /^\/(runs\/[a-z0-9-]{1,63}\/[a-z0-9-]{1,63}\/[0-9a-f]{32})$/;

/** Not 404, which is the API server's answer for a Service that is not there. */
const ABSENT = 410;

/** Passes on runs' objects from S3, and nothing else. They are sealed, and only the key tells their names. */
export function serveRelay(port: number, bucket: Bucket): Server {
  return createServer((request, response) => {
    const key = request.method === 'GET' ? OBJECT.exec(request.url ?? '')?.[1] : undefined;
    if (key === undefined) return refuse(response, 400, 'this serves only the objects of runs');
    void passOn(bucket, key, response).catch((error: unknown) =>
      response.headersSent ? response.destroy() : refuse(response, 502, messageOf(error)),
    );
  }).listen(port);
}

async function passOn(bucket: Bucket, key: string, response: ServerResponse): Promise<void> {
  const left = new AbortController();
  response.on('close', () => response.writableFinished || left.abort());
  const object = await bucket.open(key, left.signal);
  if (!object) return refuse(response, ABSENT, 'S3 has no such object');
  await pipeline(object, response.writeHead(200, { 'content-type': 'application/octet-stream' }));
}

function refuse(response: ServerResponse, status: number, message: string): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify({ message }));
}

export type Relayed = (
  relay: RelayAddress,
  key: string,
  signal: AbortSignal,
  mostBytes: number,
) => Promise<Buffer | undefined>;

/** Fetches objects from the relay through the API server, so that a user needs nothing but a kubeconfig. */
export function relayed(api: Api): Relayed {
  return async ({ namespace, service }, key, signal, mostBytes) => {
    const path = `/api/v1/namespaces/${encodeURIComponent(namespace)}/services/${encodeURIComponent(service)}:blobs/proxy/${key}`;
    try {
      return await readAtMost(await api.open({ path, signal }), mostBytes);
    } catch (error) {
      if (hasStatus(error, ABSENT)) return undefined;
      if (signal.aborted) throw error;
      throw new BucketError(
        `this part of the run is in S3, and the Service ${namespace}/${service} did not deliver it: ${messageOf(error)}. Check that the controller runs with storage.s3 set, and that the API server can reach its port ${RELAY_PORT}.`,
      );
    }
  };
}
