import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import { isIP, type AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { vi } from 'vitest';
import { cluster, kubectl } from './kubectl.ts';
import type { TestNamespace } from './namespace.ts';

export function selfSigned(host: string) {
  const request = `req -x509 -newkey rsa:2048 -nodes -subj /CN=webhook -keyout - -addext subjectAltName=${isIP(host) ? 'IP' : 'DNS'}:${host}`;
  const pem = execFileSync('openssl', request.split(' '), { encoding: 'utf8', stdio: 'pipe' });
  const at = pem.indexOf('-----BEGIN CERTIFICATE');
  return { key: pem.slice(0, at), cert: pem.slice(at) };
}

/**
 * Installs a webhook that patches each new pod in one namespace, as a service mesh does. Returns a cleanup function.
 */
export async function mutatePods(space: TestNamespace, patch: object[]) {
  const tls = selfSigned(cluster.host);
  let reviews = 0;
  async function admit(incoming: IncomingMessage, response: ServerResponse) {
    const { request, ...review } = (await json(incoming)) as { request: { uid: string } };
    const verdict = { uid: request.uid, allowed: true, patchType: 'JSONPatch', patch: btoa(JSON.stringify(patch)) };
    reviews++;
    response.writeHead(200, { 'content-type': 'application/json' });
    response.end(JSON.stringify({ ...review, response: verdict }));
  }
  const server = createServer(
    tls,
    (incoming, response) => void admit(incoming, response).catch(() => response.destroy()),
  );
  await once(server.listen(0, cluster.host), 'listening');
  const webhook = {
    name: 'pods.test.skillwave.dev',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: {
      url: `https://${cluster.host}:${(server.address() as AddressInfo).port}`,
      caBundle: btoa(tls.cert),
    },
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': space.name } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
  };
  const kind = 'MutatingWebhookConfiguration';
  const metadata = { name: space.name };
  await space.apply({ apiVersion: 'admissionregistration.k8s.io/v1', kind, metadata, webhooks: [webhook] });

  // The webhook takes effect after a short delay. It doesn't matter whether the probe pod is admitted.
  await vi.waitUntil(
    async () => {
      await space.kubectl(['run', 'trial', '--image=none', '--dry-run=server']).catch(() => {});
      return reviews > 0;
    },
    { timeout: 30_000 },
  );
  return async () => {
    await kubectl(['delete', kind, space.name]);
    server.close().closeAllConnections();
  };
}
