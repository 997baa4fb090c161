import { setMaxListeners } from 'node:events';
import { isIPv6 } from 'node:net';
import { KubeConfig } from '@kubernetes/client-node';
import { pino } from 'pino';
import { sleep, systemClock as clock } from '../core/clock.ts';
import { messageOf } from '../core/input/problem.ts';
import { KiB } from '../core/limits.ts';
import type { Activity } from './crashes/activity.ts';
import { findCrashes, openActivity } from './crashes/terminations.ts';
import { Api } from './kubernetes/api.ts';
import { loadAuthority } from './kubernetes/authority.ts';
import { Collection } from './kubernetes/collection.ts';
import { Election } from './kubernetes/lease.ts';
import { kinds } from './kubernetes/objects.ts';
import { IMAGE_USER } from './launcher/pod-parts.ts';
import { lead } from './leader.ts';
import { Metrics } from './metrics/metrics.ts';
import { serveMetrics } from './metrics/server.ts';
import { Webhook } from './notify/webhook.ts';
import type { Reconciler } from './reconcile/reconciler.ts';
import type { Replica } from './reconcile/term.ts';
import { issue } from './rpc/certificates.ts';
import type { Credentials } from './rpc/certificates.ts';
import { podGate } from './rpc/pod-gate.ts';
import { serveWorkers } from './rpc/server.ts';
import { ports, readSettings } from './settings.ts';
import { setUpStorage } from './store/setup.ts';
import { TaskPool } from './tasks/pool.ts';
import { setUpTracing } from './traces/setup.ts';

const settings = readSettings(process.env);
const { SKILLWAVE_NAMESPACE: namespace, SKILLWAVE_NAME: name, SKILLWAVE_POD_IP: ip } = settings;
const logger = pino(
  {
    level: settings.SKILLWAVE_LOG_LEVEL,
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  },
  // A write for each line would wake the container runtime just as the next step starts. An exit flushes the rest.
  pino.destination({ sync: false, minLength: 12 * KiB, periodicFlush: 250 }),
);
const stopping = new AbortController();
const { signal } = stopping;
setMaxListeners(0, signal);
process.once('SIGTERM', () => stopping.abort());

const config = new KubeConfig();
config.loadFromCluster();
const metrics = new Metrics();
const connect = (): Api => new Api(config, (status) => metrics.apiFailed(status));
const api = connect();
let serving = false;
serveMetrics(ports.metrics, metrics, () => serving);

let authority: Credentials | undefined;
while (!authority) {
  if (signal.aborted) process.exit(0);
  authority = await loadAuthority(api, namespace, `${name}-ca`, signal).catch(async (error: unknown) => {
    logger.warn({ error: messageOf(error) }, "can't load the CA yet");
    await sleep(clock, 1000, signal);
    return undefined;
  });
}

function tryActivity(): Activity | undefined {
  try {
    return openActivity(clock);
  } catch (error) {
    logger.warn({ error: messageOf(error) }, "can't write the termination message, so a crash will name no run");
    return undefined;
  }
}

const serverName = `${name}.${namespace}.svc`;
const url = settings.SKILLWAVE_WEBHOOK_URL;
const gaveUp = (error: string): void => logger.warn({ error }, 'gave up a message for the webhook');
const { podLabels, podAnnotations, runAsUser } = settings.SKILLWAVE_WORKER_PODS;
// A platform that gave this pod another user than its image's, as OpenShift does, assigns the workers' too.
const usersAreAssigned = process.getuid?.() !== IMAGE_USER;
const tasks = new TaskPool(new URL('tasks.js', import.meta.url));
const replica: Replica = {
  api,
  tasks,
  namespace,
  watchNamespaces: settings.SKILLWAVE_WATCH_NAMESPACES,
  limits: settings.SKILLWAVE_LIMITS,
  metrics,
  tracing: await setUpTracing(settings.SKILLWAVE_TRACING, { name, namespace }),
  holdsLease: (): boolean => election.isCurrent,
  activity: tryActivity(),
  findCrashes: (term) =>
    findCrashes(new Collection(api, kinds.pods, namespace), settings.SKILLWAVE_POD_NAME, clock, term),
  logger,
  clock,
  storage: setUpStorage(settings, authority.certificate),
  statusOutput: settings.SKILLWAVE_STATUS_OUTPUT,
  user: `system:serviceaccount:${namespace}:${name}`,
  webhook: url === undefined ? undefined : new Webhook({ url, clock, onFault: gaveUp }),
  template: {
    image: settings.SKILLWAVE_WORKER_IMAGE,
    pullPolicy: settings.SKILLWAVE_WORKER_PULL_POLICY,
    pullSecrets: settings.SKILLWAVE_WORKER_PULL_SECRETS,
    resources: settings.SKILLWAVE_WORKER_RESOURCES,
    podLabels,
    podAnnotations,
    runAsUser: runAsUser === 'auto' && usersAreAssigned ? 'none' : runAsUser,
    toolResources: settings.SKILLWAVE_TOOL_RESOURCES,
    profiles: new Map(Object.entries(settings.SKILLWAVE_PROFILES)),
    controller: { address: `${serverName}:${ports.grpc}`, serverName, ca: authority.certificate },
  },
};
const election = new Election({
  // On connections of its own, so that a burst of Jobs can't hold up a renewal.
  leases: new Collection(connect(), kinds.leases, namespace),
  name,
  identity: `${settings.SKILLWAVE_POD_NAME}@${isIPv6(ip) ? `[${ip}]` : ip}:${ports.grpc}`,
  clock,
  onFault: (error) => logger.warn({ error: messageOf(error) }, "can't reach the Lease"),
});

let reconciler: Reconciler | undefined;
const gate = podGate({
  api,
  signal,
  namespaces: replica.watchNamespaces,
  refused: (reason) => metrics.refused(reason),
  redirect: () => election.leaderAddress,
  driverOf(run) {
    if (!reconciler) throw new Error('no replica leads yet');
    return reconciler.driverOf(run);
  },
});
const server = await serveWorkers(
  `${isIPv6(ip) ? '[::]' : '0.0.0.0'}:${ports.grpc}`,
  await issue(authority, serverName),
  gate,
);
serving = true;
logger.info('serving workers');

await election.run((term) => {
  term.addEventListener('abort', () => {
    logger.info('no longer leading');
    metrics.census = reconciler = undefined;
  });
  tasks.warmUp();
  void lead(replica, term).then((started) => {
    if (term.aborted) return;
    logger.info('leading');
    metrics.census = reconciler = started;
  });
}, signal);
server.close();
await replica.webhook?.idle();
process.exit(0);
