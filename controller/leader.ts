import { setMaxListeners } from 'node:events';
import { customKinds, isWorkflowPending, type WorkflowObject } from '../core/api/crds/kinds.ts';
import { CATALOG_LABEL, PART_LABEL } from '../core/catalog/pack/config-maps.ts';
import { getErrorMessage } from '../core/parse/diagnostics.ts';
import { ControllerMemory } from '../engine/driver/memory.ts';
import { Informer, isWatchedNamespace, startInNamespaces, type InformerOptions } from '../kube/informer.ts';
import { builtinKinds, objectKey, type KubeObject, type ResourceKind } from '../kube/objects.ts';
import { ResourceClient } from '../kube/resource-client.ts';
import { createWorkQueue, RECONCILE_DONE, requeueAfter, type ReconcileResult } from '../kube/work-queue.ts';
import { CatalogResolver } from './catalog/catalogs.ts';
import { CatalogSnapshots } from './catalog/snapshots.ts';
import { isQuarantined } from './crashes/quarantine.ts';
import { JobInformers } from './jobs/informers.ts';
import { EventRecorder } from './notify/events.ts';
import { ScheduleReconciler } from './schedule/scheduler.ts';
import { createInlineTaskRunner } from './tasks/tasks.ts';
import { createTracer } from './tracing/tracer.ts';
import { getCommandWorkflowKey, pruneRunCommands } from './workflow/commands.ts';
import type { LeaderContext, ReplicaContext } from './workflow/context.ts';
import { WorkflowReconciler } from './workflow/reconcile.ts';
import { trimTemplateSpec, trimWorkflowSpec } from './workflow/spec-cache.ts';
import { LateTasks } from './workflow/start-tasks.ts';
import { getTemplateName } from './workflow/start.ts';

/** Snapshot collection is delayed so that a run which is deleted and applied again usually finds its snapshot. */
const SNAPSHOT_GC_DELAY_MS = 5000;

/** A list page is held in memory, and a Workflow or a template can be 1 MiB. */
const SPEC_PAGE_SIZE = 40;

/**
 * Wires and starts a leader's informers, work queues and reconcilers. Resolves once the informers have synced.
 * Everything stops when `signal` aborts.
 */
export async function startLeader(replica: ReplicaContext, signal: AbortSignal): Promise<WorkflowReconciler> {
  const { api, clock, logger, watchNamespaces, tasks = createInlineTaskRunner() } = replica;
  setMaxListeners(0, signal);
  const fault =
    (what: string) =>
    (error: unknown): void =>
      logger.warn({ error: getErrorMessage(error) }, what);
  const context = { clock, signal, logger };
  const createInformer = <T extends KubeObject>(
    kind: ResourceKind<T>,
    options: Omit<InformerOptions<T>, 'onError' | 'clock'>,
  ): Informer<T> =>
    new Informer(new ResourceClient(api, kind), { ...options, clock, onError: fault(`can't watch ${kind.plural}`) });

  const runs = createWorkQueue(context, "can't reconcile the run yet", 16, (key) => reconciler.reconcile(key));
  const schedules = createWorkQueue(context, "can't follow the schedule yet", 4, (key) =>
    scheduler.reconcile(informers.templates.get(key)),
  );
  const sweeps = createWorkQueue(context, "can't delete answered commands yet", 2, (key) =>
    pruneRunCommands({ api, informers, clock, signal }, key),
  );
  const collect = async (namespace: string): Promise<ReconcileResult> => {
    // Deletions are not fenced, and a deposed leader doesn't know which parts its successor's runs have pinned.
    const named = (): string[] | undefined =>
      replica.holdsLease?.() === false ? undefined : reconciler.listPinnedParts(namespace);
    const collected = await snapshots.collect(namespace, named);
    return collected ? RECONCILE_DONE : requeueAfter(SNAPSHOT_GC_DELAY_MS);
  };
  const collections = createWorkQueue(context, "can't delete unused snapshots yet", 2, collect);
  const enqueueCollection = (namespace: string): void => {
    // The release namespace may be watched only for its catalog. Any snapshots in it then belong to another install.
    if (isWatchedNamespace(watchNamespaces, namespace)) collections.addAfter(namespace, SNAPSHOT_GC_DELAY_MS);
  };

  const memory = new ControllerMemory();
  const traced = (key: string): WorkflowObject | undefined => {
    const workflow = informers.workflows.get(key);
    return workflow && !isQuarantined(workflow) ? workflow : undefined;
  };
  const tracer = replica.tracing && createTracer(replica, replica.tracing, traced, signal);

  const getNamespace = ({ metadata }: KubeObject): string => metadata.namespace;
  const jobInformers = new JobInformers({
    api,
    limits: replica.limits,
    clock,
    onOrphanJob: (key) => runs.add(key),
    onError: (error, plural) => fault(`can't watch ${plural}`)(error),
  });
  const informers: LeaderContext['informers'] = {
    workflows: createInformer(customKinds.workflows, {
      transform: trimWorkflowSpec,
      pageSize: SPEC_PAGE_SIZE,
      indexBy: getNamespace,
      onChange(workflow) {
        const { metadata } = workflow;
        const name = getTemplateName(workflow);
        reconciler.onWorkflowEvent(workflow);
        tracer?.onWorkflowEvent(workflow);
        sweeps.add(objectKey(metadata));
        if (name !== undefined) schedules.add(objectKey({ namespace: metadata.namespace, name }));
      },
    }),
    templates: createInformer(customKinds.templates, {
      transform: trimTemplateSpec,
      pageSize: SPEC_PAGE_SIZE,
      indexBy: getNamespace,
      onChange({ metadata }) {
        schedules.add(objectKey(metadata));
        for (const workflow of informers.workflows.byIndex(metadata.namespace)) {
          if (isWorkflowPending(workflow) && getTemplateName(workflow) === metadata.name)
            runs.add(objectKey(workflow.metadata));
        }
      },
    }),
    commands: createInformer(customKinds.commands, {
      indexBy: getCommandWorkflowKey,
      onChange: (command) => [runs, sweeps].forEach((each) => each.add(getCommandWorkflowKey(command))),
    }),
    jobs: jobInformers.jobs,
  };
  const wakePending = (): Promise<ReconcileResult> => {
    for (const workflow of informers.workflows.list())
      if (isWorkflowPending(workflow)) runs.add(objectKey(workflow.metadata));
    return Promise.resolve(RECONCILE_DONE);
  };
  const catalogEdits = createWorkQueue(context, "can't wake pending runs", 1, wakePending);
  const ofCatalogs = {
    metadataOnly: true,
    indexBy: getNamespace,
    onChange({ metadata }: KubeObject): void {
      if (metadata.labels?.[PART_LABEL] === 'snapshot') enqueueCollection(metadata.namespace);
      else catalogEdits.addAfter('', 200);
    },
  };
  const catalogWatches = [CATALOG_LABEL, PART_LABEL].map((labelSelector) =>
    createInformer(builtinKinds.configMaps, { ...ofCatalogs, labelSelector }),
  );

  const events = new EventRecorder(api, signal, fault("can't post an Event"));
  const snapshots = new CatalogSnapshots(api, signal);
  const catalogs = new CatalogResolver({ api, namespace: replica.namespace, events, tasks, signal });
  const workflowsIn = (namespace: string): WorkflowObject[] => informers.workflows.byIndex(namespace);
  const scheduler: ScheduleReconciler = new ScheduleReconciler({
    api,
    clock,
    signal,
    events,
    tasks,
    user: replica.user,
    listWorkflows: workflowsIn,
  });
  const enqueue = (key: string): void => runs.add(key);
  const reconciler: WorkflowReconciler = new WorkflowReconciler({
    ...replica,
    signal,
    informers,
    memory,
    jobInformers,
    tasks,
    lateTasks: new LateTasks(),
    catalogs,
    snapshots,
    events,
    queuedNotifications: new Map(),
    enqueue,
    enqueueSnapshotGc: enqueueCollection,
  });

  // Order matters: a run is reconciled against its pods and commands, and a snapshot against the runs that pin it.
  const stages = [[jobInformers, informers.commands], [informers.workflows], [informers.templates, ...catalogWatches]];
  const global = isWatchedNamespace(watchNamespaces, replica.namespace) ? [] : [replica.namespace];
  await Promise.all([
    startInNamespaces(watchNamespaces, stages, signal),
    ...global.map((namespace) => startInNamespaces([namespace], [catalogWatches], signal)),
  ]);
  await reconciler.start();
  const queues = { runs, schedules, commands: sweeps, snapshots: collections };
  for (const each of [...Object.values(queues), catalogEdits]) each.start();
  // The tracer reads every run's log, so it starts only after crash isolation has ended.
  void reconciler.isolateCrashSuspects().then(() => tracer?.queue.start());
  replica.metrics.watch({ ...informers, queues: { ...queues, ...(tracer && { traces: tracer.queue }) } }, signal);
  return reconciler;
}
