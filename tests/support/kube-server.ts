import { once } from 'node:events';
import {
  createServer as createHttpServer,
  type IncomingHttpHeaders,
  type Server,
  type ServerResponse,
} from 'node:http';
import { createServer } from 'node:https';
import { connect, type AddressInfo, type Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { onTestFinished } from 'vitest';
import { createCertificateAuthority, issueServerCertificate } from '../../engine/rpc/certificates.ts';

/** The name in each server's certificate. It doesn't resolve, so it is reachable only through the test's proxy. */
export const SERVER_NAME = 'api.skillwave.invalid';

const authority = await createCertificateAuthority();
export const caCertificate = authority.certificate;
export const credentials = await issueServerCertificate(authority, SERVER_NAME);

export interface SeenRequest {
  method: string;
  path: string;
  headers: IncomingHttpHeaders;
  hasCertificate: boolean;
}

async function listen(server: Server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return (server.address() as AddressInfo).port;
}

/** A TLS API server on loopback, with one Workflow in every namespace. `intercept` returns true if it has responded. */
export async function kubeServer(intercept: (request: SeenRequest, response: ServerResponse) => unknown = () => false) {
  const requests: SeenRequest[] = [];
  const metadata = { name: 'one', namespace: 'any', uid: 'u1', creationTimestamp: '2026-01-01T00:00:00Z' };
  const workflow = { apiVersion: 'skillwave.dev/v1alpha1', kind: 'Workflow', metadata, spec: {} };
  const tls = { cert: credentials.certificate, key: credentials.key, requestCert: true, rejectUnauthorized: false };
  const server = createServer(tls, (request, response) => {
    const { method = '', url = '', headers, socket } = request.resume();
    const hasCertificate = (socket as TLSSocket).getPeerX509Certificate() !== undefined;
    const seen = { method, path: url.split('?')[0]!, headers, hasCertificate };
    requests.push(seen);
    if (intercept(seen, response)) return;
    const status = { phase: 'Applied', userInfo: { username: 'kim' } };
    const isList = method === 'GET' && /(workflows|configmaps)$/.test(seen.path);
    const items = seen.path.endsWith('workflows') ? [workflow] : [];
    const body = isList ? { metadata: {}, items } : { ...workflow, ...(!/workflows/.test(url) && { status }) };
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  });
  const port = await listen(server);
  const cluster = {
    server: `https://127.0.0.1:${port}`,
    'tls-server-name': SERVER_NAME,
    'certificate-authority-data': Buffer.from(caCertificate).toString('base64'),
  };
  return { port, cluster, requests };
}

/** An HTTP proxy on loopback that forwards every CONNECT to this loopback port. */
export async function connectProxy(port: number) {
  const targets: string[] = [];
  const server = createHttpServer().on('connect', ({ url }, client: Socket) => {
    targets.push(url!);
    const upstream = connect(port, '127.0.0.1', () => {
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      client.pipe(upstream).pipe(client);
    });
    for (const socket of [client, upstream]) onEnd.push(socket.on('error', () => {}));
  });
  const onEnd: Socket[] = [];
  onTestFinished(() => onEnd.forEach((socket) => socket.destroy()));
  return { url: `http://127.0.0.1:${await listen(server)}`, targets };
}
