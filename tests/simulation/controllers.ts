import { pino } from 'pino';
import { createPodAuthorizer } from '../../controller/auth/worker-auth.ts';
import { JobLauncher, type JobLauncherOptions } from '../../controller/jobs/launcher.ts';
import { startLeader } from '../../controller/leader.ts';
import type { ControllerMetrics } from '../../controller/metrics/metrics.ts';
import { executeTask, type TaskName, type TaskRunner } from '../../controller/tasks/tasks.ts';
import type { ReplicaContext } from '../../controller/workflow/context.ts';
import type { WorkflowReconciler } from '../../controller/workflow/reconcile.ts';
import { customKinds } from '../../core/api/crds/kinds.ts';
import { CATALOG_LABEL } from '../../core/catalog/pack/config-maps.ts';
import { MiB } from '../../core/limits.ts';
import type { Run } from '../../core/run/run.ts';
import { summarizeRun } from '../../core/run/summary.ts';
import type { LaunchRequest } from '../../engine/launcher.ts';
import { FencedError } from '../../engine/log/log.ts';
import type { KubeRequest } from '../../kube/client.ts';
import { builtinKinds } from '../../kube/objects.ts';
import { template } from '../support/worker-template.ts';
import { FaultyKubeClient, INJECTED } from './api-client.ts';
import type { Cluster, SimulatedReplica } from './cluster.ts';
import type { Oracle } from './oracle.ts';

export const RELEASE_NAMESPACE = 'skillwave-system';

export const STORAGE = {
  runBytes: 64 * MiB,
  namespaceBytes: 512 * MiB,
  installBytes: 1024 * MiB,
  checkpointRetentionMs: Infinity,
};

/** Installs an empty catalog, which the simulated tasks never read, and starts the first leader. */
export function installController(cluster: Cluster) {
  const metadata = { name: 'catalog', labels: { [CATALOG_LABEL]: 'default' } };
  cluster.server.create(builtinKinds.configMaps, RELEASE_NAMESPACE, { metadata });
  cluster.replicas.push(new Replica(cluster));
}

/** Takes the Lease from the leader, which then stops after `lingerMs`. A new leader starts after `gapMs`. */
export function replaceLeader(cluster: Cluster, { gapMs, lingerMs }: { gapMs: number; lingerMs: number }) {
  const { clock, replicas } = cluster;
  const leader = replicas.find(({ holdsLease }) => holdsLease);
  if (!leader) return;
  leader.holdsLease = false;
  clock.after(lingerMs, () => replicas.splice(replicas.indexOf(leader), 1)[0]!.stop());
  clock.after(gapMs, () => replicas.push(new Replica(cluster)));
}

/** Runs the real leader (informers, reconcilers, record store and Job launcher) and the real pod authorizer. */
class Replica implements SimulatedReplica {
  holdsLease = true;
  readonly authorizer: SimulatedReplica['authorizer'];
  readonly #cluster: Cluster;
  readonly #stopping = new AbortController();
  /** By run UID, the sequence number of the last record that this replica tried to create. */
  readonly #lastSequences = new Map<string, number>();
  #reconciler?: WorkflowReconciler;

  constructor(cluster: Cluster) {
    const { signal } = this.#stopping;
    const api = new FaultyKubeClient(cluster, (request) => this.#onRequest(request));
    this.#cluster = cluster;
    const metrics: Partial<ControllerMetrics> = {
      watch() {},
      committed: (_, state) => this.#onCommit(state),
      refused: (reason) => cluster.report.note(`refused:${reason}`),
    };
    const context: ReplicaContext = {
      api,
      clock: cluster.clock,
      namespace: RELEASE_NAMESPACE,
      watchNamespaces: [],
      user: 'controller',
      limits: cluster.podLimits,
      storage: STORAGE,
      template,
      statusOutput: true,
      holdsLease: () => this.holdsLease,
      tasks: createTaskRunner(cluster),
      metrics: metrics as ControllerMetrics,
      logger: pino({ level: 'warn', base: undefined, timestamp: false }, { write: (line) => this.#onWarning(line) }),
      createLauncher: (options) =>
        new ObservedLauncher(options, cluster.runs.find(({ ref }) => ref.uid === options.run.uid)!.oracle),
    };
    this.authorizer = createPodAuthorizer({
      api,
      signal,
      namespaces: [],
      onRejected() {},
      getLeaderAddress: () => undefined,
      getDriver: (run) => {
        if (!this.#reconciler) throw new Error('no replica leads yet');
        return this.#reconciler.getDriver(run);
      },
    });
    void startLeader(context, signal).then((reconciler) => (this.#reconciler = reconciler));
  }

  stop() {
    this.#stopping.abort();
  }

  #onRequest({ method, path, body }: KubeRequest) {
    if (method !== 'POST' || !path.endsWith(customKinds.records.plural)) return;
    const { runUid, sequence } = Object(body).spec;
    this.#lastSequences.set(runUid, sequence);
  }

  /** The metrics hook doesn't name the run. One that was cancelled before it started is identified by that command. */
  #onCommit(state: Run) {
    const [command = ''] = state.commands.keys();
    const { ref, oracle } = this.#cluster.runs.find(
      (run) => state.started?.spec.name === run.ref.name || run.commands.has(command),
    )!;
    oracle.observedSummaries.set(this.#lastSequences.get(ref.uid)!, summarizeRun(state));
  }

  /** The controller logs and retries most errors, so a bug in it may show nowhere else. */
  #onWarning(line: string) {
    const { msg, error } = JSON.parse(line) as { msg: string; error?: string };
    if (error === undefined || this.#stopping.signal.aborted) return;
    const isExpected = error.startsWith(INJECTED) || error.startsWith('another controller wrote record');
    this.#cluster.report.check(isExpected, `the controller logs only injected errors, and not: ${msg}: ${error}`);
  }
}

/** The real launcher, with its driver's calls shown to the oracle. */
class ObservedLauncher extends JobLauncher {
  readonly #oracle: Oracle;

  constructor(options: JobLauncherOptions, oracle: Oracle) {
    super(options);
    this.#oracle = oracle;
    options.signal.addEventListener('abort', () => {
      const error = options.signal.reason as Error;
      // The reconciler closed the run, or the controller stopped.
      if (error.name === 'AbortError') return;
      const isFenced = error instanceof FencedError;
      oracle.note(isFenced ? 'fenced' : 'closed after write failures');
      oracle.check(
        isFenced || error.message.startsWith(INJECTED),
        `a driver stops only if it is fenced or can't reach its log, and not for: ${error.stack}`,
      );
    });
  }

  override launch(request: LaunchRequest) {
    this.#oracle.onLaunch(request);
    super.launch(request);
  }

  override markNeeded(worker: number) {
    this.#oracle.onWorkerNeeded(worker);
    super.markNeeded(worker);
  }
}

/** Stands in for the task pool. Each run's steps come from its scenario, and not from a manifest and a catalog. */
function createTaskRunner({ runs, clock, random, rates }: Cluster): TaskRunner {
  const getScenario = (name: string) => runs.find(({ ref }) => ref.name === name)!.scenario;
  const tasks: Partial<Record<TaskName, (input: never) => unknown>> = {
    loadCatalog: () => [],
    inspectWorkflow: () => ({ catalog: 'default' }),
    async resolveWorkflow({ workflow }: { workflow: { metadata: { name: string } } }) {
      await clock.wait(random.between(0, random.chance(rates.taskIsSlow) ? 6000 : 50));
      const event = getScenario(workflow.metadata.name).startedEvent;
      return { event, snapshot: { pin: event.pin, parts: new Map() } };
    },
    async expand({ source }: { source: { spec: { name: string } } }) {
      await clock.wait(random.between(0, 500));
      if (random.chance(rates.taskFails)) throw new Error(`${INJECTED}: the task process exited`);
      return { steps: getScenario(source.spec.name).plannedSteps, warnings: [] };
    },
  };
  return { run: async (name, input) => (tasks[name]?.(input as never) ?? executeTask(name, input, [])) as never };
}
