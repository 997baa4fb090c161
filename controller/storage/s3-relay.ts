import { createServer, type Server, type ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import { hasHttpStatus, type KubeClient } from '../../kube/client.ts';
import { readStreamUpTo, S3Error, type S3Bucket } from './s3-bucket.ts';

/** The chart's relay Service uses the same port. */
export const S3_RELAY_PORT = 9091;

const OBJECT_PATH = /^\/(runs\/[a-z0-9-]{1,63}\/[a-z0-9-]{1,63}\/[0-9a-f]{32})$/;

/** Not 404, which the API server returns for a Service that doesn't exist. */
const ABSENT_STATUS = 410;

/** The Service through which the controller serves objects from S3. */
export interface S3RelayAddress {
  namespace: string;
  service: string;
}

/** Serves only runs' objects from S3. They are encrypted, and their names can only be derived from the key. */
export function serveS3Relay(port: number, bucket: S3Bucket): Server {
  return createServer((request, response) => {
    const key = request.method === 'GET' ? OBJECT_PATH.exec(request.url ?? '')?.[1] : undefined;
    if (key === undefined) return sendError(response, 400, 'this serves only the objects of runs');
    void proxyObject(bucket, key, response).catch((error: unknown) =>
      response.headersSent ? response.destroy() : sendError(response, 502, getErrorMessage(error)),
    );
  }).listen(port);
}

async function proxyObject(bucket: S3Bucket, key: string, response: ServerResponse): Promise<void> {
  const disconnected = new AbortController();
  response.on('close', () => response.writableFinished || disconnected.abort());
  const object = await bucket.open(key, disconnected.signal);
  if (!object) return sendError(response, ABSENT_STATUS, 'S3 has no such object');
  await pipeline(object, response.writeHead(200, { 'content-type': 'application/octet-stream' }));
}

function sendError(response: ServerResponse, status: number, message: string): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify({ message }));
}

/** Like `S3Bucket.get`, through a relay. */
export type S3RelayClient = (relay: S3RelayAddress, ...get: Parameters<S3Bucket['get']>) => Promise<Buffer | undefined>;

/** Fetches objects from the relay through the API server's proxy, so that a user needs only a kubeconfig. */
export function createS3RelayClient(api: KubeClient): S3RelayClient {
  return async ({ namespace, service }, key, signal, maxBytes) => {
    const path = `/api/v1/namespaces/${encodeURIComponent(namespace)}/services/${encodeURIComponent(service)}:blobs/proxy/${key}`;
    try {
      return await readStreamUpTo(await api.open({ path, signal }), maxBytes);
    } catch (error) {
      if (hasHttpStatus(error, ABSENT_STATUS)) return undefined;
      if (signal.aborted) throw error;
      throw new S3Error(
        `this part of the run is in S3, and the Service ${namespace}/${service} did not deliver it: ${getErrorMessage(error)}. Check that the controller runs with storage.s3 set, and that the API server can reach its port ${S3_RELAY_PORT}.`,
      );
    }
  };
}
