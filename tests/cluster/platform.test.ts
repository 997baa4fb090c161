// One install behind a proxy with a private CA, on a platform that assigns users as OpenShift does.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import type { Duplex } from 'node:stream';
import { afterAll, beforeAll } from 'vitest';
import { startGitServer } from '../support/git-server.ts';
import { startGatedModel, task } from './harness/gated-model.ts';
import { cluster } from './harness/kubectl.ts';
import { workflow } from './harness/namespace.ts';
import { controllers, install, system, upgrade } from './harness/release.ts';
import { it, modelSpec } from './harness/test.ts';
import { busybox, secret } from './harness/tools.ts';
import { mutatePods, selfSigned } from './harness/webhook.ts';

const UID = 1_000_680_000;
/** If the pod sets its own user, the patch fails and the pod is rejected. */
const assignUser = [
  {
    op: 'test',
    path: '/spec/securityContext',
    value: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
  },
  { op: 'add', path: '/spec/securityContext/runAsUser', value: UID },
  { op: 'add', path: '/spec/securityContext/fsGroup', value: UID },
];

/** This name doesn't resolve. The proxy passes each tunnel to the server below and opens no connection. */
const HOST = 'internal.test';
const tls = selfSigned(HOST);
const [paths, tunnels] = [new Set<string>(), new Set<string>()];
const internal = createTlsServer(tls, (request, response) => {
  paths.add(request.url!.split('?')[0]!);
  request
    .resume()
    .on('end', () => response.end(request.method === 'GET' ? '<ListBucketResult><Name/></ListBucketResult>' : ''));
});
const proxy = createServer().on('connect', ({ url, headers }, socket: Duplex) => {
  tunnels.add(`${atob(headers['proxy-authorization']?.split(' ')[1] ?? '')}@${url}`);
  socket.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n');
  internal.emit('connection', socket);
});
let stopAssigning: () => Promise<void>;

beforeAll(async () => {
  await once(proxy.listen(0, cluster.host), 'listening');
  await system.apply(
    secret('proxy', { url: `http://user:word@${cluster.host}:${(proxy.address() as AddressInfo).port}` }),
    secret('private-hook', { url: `https://${HOST}/hook` }),
    secret('private-s3', { AWS_ACCESS_KEY_ID: 'id', AWS_SECRET_ACCESS_KEY: 'key' }),
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'private-ca' }, data: { 'ca.crt': tls.cert } },
  );
  stopAssigning = await mutatePods(system, assignUser);
  await upgrade(
    'proxy.secret=proxy,caBundle.configMap=private-ca,webhook.secret=private-hook',
    `tracing.endpoint=https://${HOST},storage.s3.endpoint=https://${HOST},storage.s3.bucket=runs,storage.s3.secret=private-s3`,
    String.raw`worker.podLabels.team=agents,worker.podLabels.skillwave\.dev/run=mine,worker.podAnnotations.mesh=off`,
  );
});

afterAll(async () => {
  await stopAssigning();
  await install();
  proxy.close();
  internal.closeAllConnections();
});

it('runs every kind of pod under an assigned UID with its labels, and reaches the webhook, S3 and traces through the proxy', async ({
  space,
  serve,
  cli,
  expect,
  onTestFinished,
}) => {
  onTestFinished(await mutatePods(space, assignUser));
  const git = await startGitServer({ host: cluster.host, files: { 'log.txt': 'start\n' } });
  onTestFinished(() => git.close());
  const model = await startGatedModel(serve);
  const steps = [
    task('think'),
    { id: 'own', run: 'id -u >> log.txt && git status --short && ssh -G host | grep "^user "' },
    { id: 'foreign', dependsOn: ['own'], image: busybox, run: 'id -u >> log.txt' },
  ];
  await space.apply(
    workflow('assigned', { ...modelSpec, defaults: { retries: 0 }, workspace: { git: { url: git.url } }, steps }),
  );
  await expect.poll(() => model.asked, { timeout: 120_000 }).toEqual(['think']);
  const { uid } = (await space.get('assigned')).metadata;
  expect((await space.pods())[0]?.metadata).toMatchObject({
    labels: { team: 'agents', 'skillwave.dev/run': uid },
    annotations: { mesh: 'off' },
  });
  model.answerAll();
  await space.succeeded('assigned');

  expect((await controllers()).map(({ spec }) => spec?.securityContext?.runAsUser)).toEqual([UID, UID]);
  expect((await cli(['output', 'assigned', 'own'])).stdout).toContain(' M log.txt\nuser skillwave');
  expect((await cli(['output', 'assigned', '--patch'])).stdout).toContain(`+${UID}\n+${UID}\n`);
  await expect.poll(() => [...paths]).toEqual(expect.arrayContaining(['/hook', '/runs/', '/v1/traces']));
  expect([...tunnels]).toEqual([`user:word@${HOST}:443`]);
});
