import { setMaxListeners } from 'node:events';
import { customKinds, isWorkflowPending, type RunCommandObject, type WorkflowObject } from '../core/api/crds/kinds.ts';
import { CATALOG_LABEL, PART_LABEL } from '../core/catalog/pack/config-maps.ts';
import { ControllerMemory } from '../engine/driver/memory.ts';
import { isWatchedNamespace, startInNamespaces, Informer } from '../kube/informer.ts';
import { builtinKinds, objectKey, type ConfigMapObject, type KubeObject } from '../kube/objects.ts';
import { RECONCILE_DONE, requeueAfter, WorkQueue, type ReconcileResult } from '../kube/work-queue.ts';
import { CatalogResolver } from './catalog/catalogs.ts';
import { CatalogSnapshots } from './catalog/snapshots.ts';
import { JobInformers } from './jobs/informers.ts';
import { EventRecorder } from './notify/events.ts';
import { ScheduleReconciler } from './schedule/scheduler.ts';
import { createInlineTaskRunner } from './tasks/tasks.ts';
import { createTracer, type Tracer } from './tracing/tracer.ts';
import { getCommandWorkflowKey, pruneRunCommands } from './workflow/commands.ts';
import type { LeaderContext, ReplicaContext } from './workflow/context.ts';
import { WorkflowReconciler } from './workflow/reconcile.ts';
import { trimTemplateSpec, trimWorkflowSpec } from './workflow/spec-cache.ts';
import { LateTasks } from './workflow/start-tasks.ts';
import { getTemplateName } from './workflow/start.ts';

/** Snapshot collection is delayed so that a run which is deleted and applied again usually finds its snapshot. */
const SNAPSHOT_GC_DELAY_MS = 5000;

/** A burst of catalog edits requeues the Pending runs once. */
const CATALOG_DEBOUNCE_MS = 200;

/** A list page is held in memory, and a Workflow or a template can be 1 MiB. */
const SPEC_PAGE_SIZE = 40;

/** Starts a leader's informers, work queues and reconcilers until `signal` aborts. Resolves once the caches sync. */
export async function startLeader(replica: ReplicaContext, signal: AbortSignal): Promise<WorkflowReconciler> {
  setMaxListeners(0, signal);
  const leader = new Leader(replica, signal);
  await leader.start();
  return leader.reconciler;
}

/** Routes each informer's events to the work queues, and each queue's keys to its reconciler. */
class Leader {
  readonly reconciler: WorkflowReconciler;
  readonly #context: LeaderContext;
  readonly #catalogInformers: Informer<ConfigMapObject>[];
  readonly #queues: Record<'runs' | 'schedules' | 'commands' | 'snapshots', WorkQueue>;
  readonly #catalogEdits: WorkQueue;
  readonly #tracer?: Tracer;

  constructor(replica: ReplicaContext, signal: AbortSignal) {
    const context = this.#createContext(replica, signal);
    const { informers, tracing } = context;
    this.#context = context;
    this.reconciler = new WorkflowReconciler(context);
    this.#tracer = tracing && createTracer(context, tracing);
    const { workflows, templates } = informers;
    const listWorkflows = (namespace: string): WorkflowObject[] => workflows.byIndex(namespace);
    const scheduler = new ScheduleReconciler({ ...context, listWorkflows });
    this.#queues = {
      runs: new WorkQueue(context, "can't reconcile the run", 16, (key) => this.reconciler.reconcile(key)),
      schedules: new WorkQueue(context, "can't reconcile the schedule", 4, (key) =>
        scheduler.reconcile(templates.get(key)),
      ),
      commands: new WorkQueue(context, "can't delete handled commands", 2, (key) => pruneRunCommands(context, key)),
      snapshots: new WorkQueue(context, "can't delete unused snapshots", 2, (key) => this.#collectSnapshots(key)),
    };
    this.#catalogEdits = new WorkQueue(context, "can't requeue Pending runs", 1, () => this.#requeuePendingRuns());
    this.#catalogInformers = [CATALOG_LABEL, PART_LABEL].map(
      (labelSelector) =>
        new Informer(context, builtinKinds.configMaps, {
          labelSelector,
          metadataOnly: true,
          indexBy: getNamespace,
          onChange: (configMap) => this.#onCatalogChange(configMap),
        }),
    );
  }

  async start(): Promise<void> {
    const { informers, jobInformers, namespace, watchNamespaces, metrics, signal } = this.#context;
    const { workflows, templates, commands } = informers;
    // Order matters: a run is reconciled against its pods and commands, and a snapshot against the runs that pin it.
    const stages = [[jobInformers, commands], [workflows], [templates, ...this.#catalogInformers]];
    await Promise.all([
      startInNamespaces(watchNamespaces, stages, signal),
      // The release namespace holds the global layer of each catalog, even if no run there is served.
      isWatchedNamespace(watchNamespaces, namespace)
        ? undefined
        : startInNamespaces([namespace], [this.#catalogInformers], signal),
    ]);
    await this.reconciler.start();
    for (const queue of [...Object.values(this.#queues), this.#catalogEdits]) queue.start();

    const traces = this.#tracer?.queue;
    // The tracer reads every run's log, so it starts only after crash isolation has ended.
    void this.reconciler.isolateCrashSuspects().then(() => traces?.start());
    metrics.watch({ workflows, templates, queues: { ...this.#queues, ...(traces && { traces }) } }, signal);
  }

  #createContext(replica: ReplicaContext, signal: AbortSignal): LeaderContext {
    const base = { ...replica, signal, tasks: replica.tasks ?? createInlineTaskRunner() };
    const enqueue = (key: string): void => this.#queues.runs.add(key);
    const events = new EventRecorder(base);
    const jobInformers = new JobInformers({ ...base, onOrphanJob: enqueue });
    return {
      ...base,
      informers: {
        workflows: new Informer(base, customKinds.workflows, {
          transform: trimWorkflowSpec,
          pageSize: SPEC_PAGE_SIZE,
          indexBy: getNamespace,
          onChange: (workflow) => this.#onWorkflowChange(workflow),
        }),
        templates: new Informer(base, customKinds.templates, {
          transform: trimTemplateSpec,
          pageSize: SPEC_PAGE_SIZE,
          indexBy: getNamespace,
          onChange: (template) => this.#onTemplateChange(template),
        }),
        commands: new Informer(base, customKinds.commands, {
          indexBy: getCommandWorkflowKey,
          onChange: (command) => this.#onCommandChange(command),
        }),
        jobs: jobInformers.jobs,
      },
      jobInformers,
      events,
      memory: new ControllerMemory(),
      lateTasks: new LateTasks(),
      catalogs: new CatalogResolver({ ...base, events }),
      snapshots: new CatalogSnapshots(base.api, signal),
      queuedNotifications: new Map(),
      enqueue,
      enqueueSnapshotGc: (namespace) => this.#enqueueSnapshotGc(namespace),
    };
  }

  #onWorkflowChange(workflow: WorkflowObject): void {
    const { metadata } = workflow;
    this.reconciler.onWorkflowEvent(workflow);
    this.#tracer?.onWorkflowEvent(workflow);
    this.#queues.commands.add(objectKey(metadata));
    const template = getTemplateName(workflow);
    if (template !== undefined) this.#queues.schedules.add(objectKey({ ...metadata, name: template }));
  }

  #onTemplateChange({ metadata }: KubeObject): void {
    this.#queues.schedules.add(objectKey(metadata));
    for (const workflow of this.#context.informers.workflows.byIndex(metadata.namespace)) {
      const isWaiting = isWorkflowPending(workflow) && getTemplateName(workflow) === metadata.name;
      if (isWaiting) this.#queues.runs.add(objectKey(workflow.metadata));
    }
  }

  #onCommandChange(command: RunCommandObject): void {
    const key = getCommandWorkflowKey(command);
    this.#queues.runs.add(key);
    this.#queues.commands.add(key);
  }

  #onCatalogChange({ metadata }: KubeObject): void {
    if (metadata.labels?.[PART_LABEL] === 'snapshot') this.#enqueueSnapshotGc(metadata.namespace);
    else this.#catalogEdits.addAfter('', CATALOG_DEBOUNCE_MS);
  }

  #requeuePendingRuns(): Promise<ReconcileResult> {
    for (const workflow of this.#context.informers.workflows.list()) {
      if (isWorkflowPending(workflow)) this.#queues.runs.add(objectKey(workflow.metadata));
    }
    return Promise.resolve(RECONCILE_DONE);
  }

  #enqueueSnapshotGc(namespace: string): void {
    // The release namespace may be watched only for its catalog. Any snapshots in it then belong to another install.
    if (!isWatchedNamespace(this.#context.watchNamespaces, namespace)) return;
    this.#queues.snapshots.addAfter(namespace, SNAPSHOT_GC_DELAY_MS);
  }

  async #collectSnapshots(namespace: string): Promise<ReconcileResult> {
    const { snapshots, holdsLease } = this.#context;
    // Deletions are not fenced, and a deposed leader doesn't know which parts its successor's runs have pinned.
    const collected = await snapshots.collect(namespace, () =>
      holdsLease?.() === false ? undefined : this.reconciler.listPinnedParts(namespace),
    );
    return collected ? RECONCILE_DONE : requeueAfter(SNAPSHOT_GC_DELAY_MS);
  }
}

const getNamespace = ({ metadata }: KubeObject): string => metadata.namespace;
