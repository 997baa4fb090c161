import { setMaxListeners } from 'node:events';
import http from 'node:http';
import { isIPv6 } from 'node:net';
import { KubeConfig } from '@kubernetes/client-node';
import { pino } from 'pino';
import { sleep, systemClock as clock } from '../core/clock.ts';
import { sha256Hex } from '../core/digest.ts';
import { KiB } from '../core/limits.ts';
import { getErrorMessage } from '../core/parse/diagnostics.ts';
import { issueServerCertificate, type TlsCredentials } from '../engine/rpc/certificates.ts';
import { serveWorkers } from '../engine/rpc/server.ts';
import { KubeClient } from '../kube/client.ts';
import { LeaderElector } from '../kube/leader-election.ts';
import { builtinKinds } from '../kube/objects.ts';
import { ResourceClient } from '../kube/resource-client.ts';
import { createPodAuthorizer, ensureCa } from './auth/worker-auth.ts';
import { findControllerCrashes, openActivityTracker, type ActivityTracker } from './crashes/activity.ts';
import { IMAGE_USER, type WorkerPodTemplate } from './jobs/job-spec.ts';
import { startLeader } from './leader.ts';
import { ControllerMetrics, serveMetrics } from './metrics/metrics.ts';
import { WebhookSender } from './notify/webhook.ts';
import { CONTROLLER_PORTS, readControllerSettings } from './settings.ts';
import type { StorageConfig } from './storage/quota.ts';
import { S3_RELAY_PORT, serveS3Relay } from './storage/s3-relay.ts';
import { S3RunStore } from './storage/s3-run-store.ts';
import { TaskPool } from './tasks/pool.ts';
import type { TracingConfig } from './tracing/tracer.ts';
import type { ReplicaContext } from './workflow/context.ts';
import type { WorkflowReconciler } from './workflow/reconcile.ts';

const settings = readControllerSettings(process.env);
const { SKILLWAVE_NAMESPACE: namespace, SKILLWAVE_NAME: name, SKILLWAVE_POD_IP: ip } = settings;
const serverName = `${name}.${namespace}.svc`;
const logger = pino(
  {
    level: settings.SKILLWAVE_LOG_LEVEL,
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  },
  // Buffered until exit at the latest: a write per line would wake the container runtime just as the next step starts.
  pino.destination({ sync: false, minLength: 12 * KiB, periodicFlush: 250 }),
);

await main();

/** Every replica serves metrics and workers. The one that holds the Lease also runs the reconcilers. */
async function main(): Promise<void> {
  const stopping = new AbortController();
  const { signal } = stopping;
  setMaxListeners(0, signal);
  process.once('SIGTERM', () => stopping.abort());
  if (settings.SKILLWAVE_PROXY_URL) useProxy(settings.SKILLWAVE_PROXY_URL);

  const metrics = new ControllerMetrics();
  let isServing = false;
  serveMetrics(CONTROLLER_PORTS.metrics, metrics, () => isServing);
  const config = new KubeConfig();
  config.loadFromCluster();
  const connect = (): KubeClient => new KubeClient(config, (status) => metrics.apiFailed(status));
  const api = connect();
  const ca = await waitForCa(api, signal);

  const elector = new LeaderElector({
    // The Lease has its own connections, so that a burst of Job requests can't delay a renewal.
    leases: new ResourceClient(connect(), builtinKinds.leases, namespace),
    name,
    identity: `${settings.SKILLWAVE_POD_NAME}@${isIPv6(ip) ? `[${ip}]` : ip}:${CONTROLLER_PORTS.grpc}`,
    clock,
    onError: (error) => logger.warn({ error: getErrorMessage(error) }, "can't reach the Lease"),
  });
  const tasks = new TaskPool(new URL('tasks.js', import.meta.url));
  const holdsLease = (): boolean => elector.isCurrent;
  const replica = { ...(await createReplica(api, metrics, ca.certificate)), tasks, holdsLease };

  let reconciler: WorkflowReconciler | undefined;
  const authorizer = createPodAuthorizer({
    api,
    signal,
    namespaces: replica.watchNamespaces,
    onRejected: (reason) => metrics.refused(reason),
    getLeaderAddress: () => elector.leaderAddress,
    getDriver(run) {
      if (!reconciler) throw new Error('no replica leads yet');
      return reconciler.getDriver(run);
    },
  });
  const address = `${isIPv6(ip) ? '[::]' : '0.0.0.0'}:${CONTROLLER_PORTS.grpc}`;
  const server = await serveWorkers(address, await issueServerCertificate(ca, serverName), authorizer);
  isServing = true;
  logger.info('serving workers');

  await elector.run((leading) => {
    leading.addEventListener('abort', () => {
      logger.info('no longer leading');
      metrics.source = reconciler = undefined;
    });
    tasks.warmUp();
    void startLeader(replica, leading).then((started) => {
      if (leading.aborted) return;
      logger.info('leading');
      metrics.source = reconciler = started;
    });
  }, signal);
  server.close();
  await replica.webhook?.idle();
  process.exit(0);
}

/** Has the effect of starting Node.js with these variables, which the chart can't do safely for a URL from a Secret. */
function useProxy(url: string): void {
  const { setGlobalProxyFromEnv } = http as { setGlobalProxyFromEnv?: () => void };
  if (!setGlobalProxyFromEnv) throw new Error('proxy.secret needs an image with a newer Node.js, such as 24.16');
  Object.assign(process.env, { HTTP_PROXY: url, HTTPS_PROXY: url });
  setGlobalProxyFromEnv();
}

async function waitForCa(api: KubeClient, signal: AbortSignal): Promise<TlsCredentials> {
  while (!signal.aborted) {
    try {
      return await ensureCa(api, { namespace, name: `${name}-ca` }, signal);
    } catch (error) {
      logger.warn({ error: getErrorMessage(error) }, "can't load the CA yet");
      await sleep(clock, 1000, signal);
    }
  }
  return process.exit(0);
}

async function createReplica(api: KubeClient, metrics: ControllerMetrics, ca: string): Promise<ReplicaContext> {
  const pods = new ResourceClient(api, builtinKinds.pods, namespace);
  const url = settings.SKILLWAVE_WEBHOOK_URL;
  const onDropped = (error: string): void => logger.warn({ error }, 'dropped a webhook message');
  return {
    api,
    clock,
    logger,
    metrics,
    namespace,
    watchNamespaces: settings.SKILLWAVE_WATCH_NAMESPACES,
    limits: settings.SKILLWAVE_LIMITS,
    statusOutput: settings.SKILLWAVE_STATUS_OUTPUT,
    user: `system:serviceaccount:${namespace}:${name}`,
    template: buildWorkerTemplate(ca),
    tracing: settings.SKILLWAVE_TRACING && (await setUpTracing(settings.SKILLWAVE_TRACING)),
    storage: await setUpStorage(ca),
    webhook: url === undefined ? undefined : new WebhookSender({ url, clock, onDropped }),
    activity: tryOpenActivityTracker(),
    findCrashes: (signal) => findControllerCrashes(pods, settings.SKILLWAVE_POD_NAME, clock, signal),
  };
}

function buildWorkerTemplate(ca: string): WorkerPodTemplate {
  const { runAsUser, ...podMetadata } = settings.SKILLWAVE_WORKER_PODS;
  // A platform that overrides this pod's user, as OpenShift does, also assigns the workers' users.
  const usersAreAssigned = process.getuid?.() !== IMAGE_USER;
  return {
    image: settings.SKILLWAVE_WORKER_IMAGE,
    pullPolicy: settings.SKILLWAVE_WORKER_PULL_POLICY,
    pullSecrets: settings.SKILLWAVE_WORKER_PULL_SECRETS,
    resources: settings.SKILLWAVE_WORKER_RESOURCES,
    ...podMetadata,
    runAsUser: runAsUser === 'auto' && usersAreAssigned ? 'none' : runAsUser,
    toolResources: settings.SKILLWAVE_TOOL_RESOURCES,
    profiles: new Map(Object.entries(settings.SKILLWAVE_PROFILES)),
    controller: { address: `${serverName}:${CONTROLLER_PORTS.grpc}`, serverName, ca },
  };
}

/** With S3, this also starts the relay, which every replica serves. */
async function setUpStorage(ca: string): Promise<StorageConfig> {
  const { SKILLWAVE_STORAGE: budgets, SKILLWAVE_S3: s3 } = settings;
  if (!s3) return budgets;
  const { SKILLWAVE_S3_ACCESS_KEY_ID: accessKeyId, SKILLWAVE_S3_SECRET_ACCESS_KEY: secretAccessKey } = settings;
  const credentials = accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey } : undefined;
  if (!credentials && (accessKeyId ?? secretAccessKey) !== undefined) {
    throw new Error('the Secret named by storage.s3.secret has an empty AWS_ACCESS_KEY_ID or AWS_SECRET_ACCESS_KEY');
  }
  const { AwsS3Bucket } = await import('./storage/s3-client.ts');
  const bucket = new AwsS3Bucket({ ...s3, credentials });
  serveS3Relay(S3_RELAY_PORT, bucket);
  const relay = { namespace, service: `${name}-blobs` };
  // The install is identified by its CA, which survives upgrades.
  return { ...budgets, s3: new S3RunStore(bucket, sha256Hex(ca).slice(0, 16), relay) };
}

async function setUpTracing({ endpoint, content }: { endpoint: string; content: boolean }): Promise<TracingConfig> {
  const { createOtlpReceiver } = await import('./tracing/otlp.ts');
  return { receiver: createOtlpReceiver(endpoint, { name, namespace }), content };
}

function tryOpenActivityTracker(): ActivityTracker | undefined {
  try {
    return openActivityTracker(clock);
  } catch (error) {
    logger.warn({ error: getErrorMessage(error) }, "can't write the termination message, so a crash will name no run");
    return undefined;
  }
}
