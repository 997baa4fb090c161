import { setMaxListeners } from 'node:events';
import { CATALOG_LABEL, PART_LABEL } from '../core/catalog/config-maps.ts';
import { messageOf } from '../core/input/problem.ts';
import { isSetAside } from './crashes/quarantine.ts';
import { ControllerMemory } from './driver/memory.ts';
import { Collection } from './kubernetes/collection.ts';
import { Mirror } from './kubernetes/mirror.ts';
import type { MirrorOptions } from './kubernetes/mirror.ts';
import { isPending, keyOf, kinds } from './kubernetes/objects.ts';
import type { Kind, KubeObject, WorkflowObject } from './kubernetes/objects.ts';
import { done, queueMaker } from './kubernetes/queue.ts';
import type { Outcome } from './kubernetes/queue.ts';
import { isInScope, startInScope } from './kubernetes/scope.ts';
import { Fleet } from './launcher/fleet.ts';
import { Catalogs } from './reconcile/catalogs.ts';
import { sweepCommands, workflowKeyOf } from './reconcile/commands.ts';
import { Events } from './reconcile/events.ts';
import { Reconciler } from './reconcile/reconciler.ts';
import { Snapshots } from './reconcile/snapshots.ts';
import { LateTasks } from './reconcile/start-tasks.ts';
import { templateNameOf } from './reconcile/start-template.ts';
import { templateWithoutBulk, withoutBulk } from './reconcile/spec-cache.ts';
import type { Replica, Term } from './reconcile/term.ts';
import { Scheduler } from './schedule/scheduler.ts';
import { inlineRunner } from './tasks/tasks.ts';
import { tracerFor } from './traces/setup.ts';

/** A collection waits this long, so that a run which is deleted and applied again mostly finds its snapshot. */
const COLLECT_AFTER_MS = 5000;

/** A page is in memory whole, and a Workflow or a template can be 1 MiB. */
const SPECS_A_PAGE = 40;

/** Starts the watches and the queues of one term as leader. Resolves once the watches have their first lists. */
export async function lead(replica: Replica, signal: AbortSignal): Promise<Reconciler> {
  const { api, clock, logger, watchNamespaces, tasks = inlineRunner() } = replica;
  setMaxListeners(0, signal);
  const fault =
    (what: string) =>
    (error: unknown): void =>
      logger.warn({ error: messageOf(error) }, what);
  const queue = queueMaker({ clock, signal, logger });
  const mirror = <T extends KubeObject>(kind: Kind<T>, options: Omit<MirrorOptions<T>, 'onFault'>): Mirror<T> =>
    new Mirror(new Collection(api, kind), { ...options, onFault: fault(`can't watch ${kind.plural}`) });

  const runs = queue("can't reconcile the run yet", (key) => reconciler.reconcile(key), 16);
  const schedules = queue("can't follow the schedule yet", (key) => scheduler.reconcile(mirrors.templates.get(key)), 4);
  const sweeps = queue(
    "can't delete answered commands yet",
    (key) => sweepCommands({ api, mirrors, clock, signal }, key),
    2,
  );
  const collect = async (namespace: string): Promise<Outcome> => {
    // No fence guards a deletion, and a deposed leader does not know which parts its successor's runs name.
    const named = (): string[] | undefined =>
      replica.holdsLease?.() === false ? undefined : reconciler.partsNamedIn(namespace);
    const collected = await snapshots.collect(namespace, named);
    return collected ? done : { kind: 'later', ms: COLLECT_AFTER_MS };
  };
  const collections = queue("can't delete unused snapshots yet", collect, 2);
  const enqueueCollection = (namespace: string): void => {
    // The release's namespace may be watched for its catalog alone. Its snapshots are then another install's.
    if (isInScope(watchNamespaces, namespace)) collections.addAfter(namespace, COLLECT_AFTER_MS);
  };

  const memory = new ControllerMemory();
  const traced = (key: string): WorkflowObject | undefined => {
    const workflow = mirrors.workflows.get(key);
    return workflow && !isSetAside(workflow) ? workflow : undefined;
  };
  const tracer = replica.tracing && tracerFor(replica, replica.tracing, traced, signal);

  const namespaceOf = ({ metadata }: KubeObject): string => metadata.namespace;
  const fleet = new Fleet({
    api,
    limits: replica.limits,
    clock,
    stray: (key) => runs.add(key),
    onFault: (error, plural) => fault(`can't watch ${plural}`)(error),
  });
  const mirrors: Term['mirrors'] = {
    workflows: mirror(kinds.workflows, {
      keep: withoutBulk,
      pageSize: SPECS_A_PAGE,
      groupOf: namespaceOf,
      changed(workflow) {
        const { metadata } = workflow;
        const name = templateNameOf(workflow);
        reconciler.noticed(workflow);
        tracer?.noticed(workflow);
        sweeps.add(keyOf(metadata));
        if (name !== undefined) schedules.add(keyOf({ namespace: metadata.namespace, name }));
      },
    }),
    templates: mirror(kinds.templates, {
      keep: templateWithoutBulk,
      pageSize: SPECS_A_PAGE,
      groupOf: namespaceOf,
      changed({ metadata }) {
        schedules.add(keyOf(metadata));
        for (const workflow of mirrors.workflows.in(metadata.namespace)) {
          if (isPending(workflow) && templateNameOf(workflow) === metadata.name) runs.add(keyOf(workflow.metadata));
        }
      },
    }),
    commands: mirror(kinds.commands, {
      groupOf: workflowKeyOf,
      changed: (command) => [runs, sweeps].forEach((each) => each.add(workflowKeyOf(command))),
    }),
    jobs: fleet.jobs,
  };
  const wakePending = (): Promise<Outcome> => {
    for (const workflow of mirrors.workflows.all()) if (isPending(workflow)) runs.add(keyOf(workflow.metadata));
    return Promise.resolve(done);
  };
  const catalogEdits = queue("can't wake pending runs", wakePending, 1);
  const ofCatalogs = {
    metadataOnly: true,
    groupOf: namespaceOf,
    changed({ metadata }: KubeObject): void {
      if (metadata.labels?.[PART_LABEL] === 'snapshot') enqueueCollection(metadata.namespace);
      else catalogEdits.addAfter('', 200);
    },
  };
  const catalogWatches = [CATALOG_LABEL, PART_LABEL].map((labelSelector) =>
    mirror(kinds.configMaps, { ...ofCatalogs, labelSelector }),
  );

  const events = new Events(api, signal, fault("can't post an Event"));
  const snapshots = new Snapshots(api, signal);
  const catalogs = new Catalogs({ api, namespace: replica.namespace, events, tasks, signal });
  const workflowsIn = (namespace: string): WorkflowObject[] => mirrors.workflows.in(namespace);
  const scheduler: Scheduler = new Scheduler({ api, clock, signal, events, tasks, user: replica.user, workflowsIn });
  const enqueue = (key: string): void => runs.add(key);
  const reconciler: Reconciler = new Reconciler({
    ...replica,
    signal,
    mirrors,
    memory,
    fleet,
    tasks,
    lateTasks: new LateTasks(),
    catalogs,
    snapshots,
    events,
    queuedMessages: new Map(),
    enqueue,
    enqueueCollection,
  });

  // A run is judged by its pods and commands, and a snapshot by the runs that name it.
  const stages = [[fleet, mirrors.commands], [mirrors.workflows], [mirrors.templates, ...catalogWatches]];
  const global = isInScope(watchNamespaces, replica.namespace) ? [] : [replica.namespace];
  await Promise.all([
    startInScope(watchNamespaces, stages, signal),
    ...global.map((namespace) => startInScope([namespace], [catalogWatches], signal)),
  ]);
  await reconciler.start();
  const queues = { runs, schedules, commands: sweeps, snapshots: collections };
  for (const each of [...Object.values(queues), catalogEdits]) each.start();
  // The tracer reads every run's log, so it waits until no run is open alone.
  void reconciler.trySuspects().then(() => tracer?.queue.start());
  replica.metrics.watch({ ...mirrors, queues: { ...queues, ...(tracer && { traces: tracer.queue }) } }, signal);
  return reconciler;
}
