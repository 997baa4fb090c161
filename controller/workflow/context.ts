import type { Logger } from 'pino';
import type { RunCommandObject, WorkflowObject, WorkflowTemplateObject } from '../../core/api/crds/kinds.ts';
import type { Clock } from '../../core/clock.ts';
import type { ControllerMemory } from '../../engine/driver/memory.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Informer } from '../../kube/informer.ts';
import type { JobObject } from '../../kube/objects.ts';
import type { CatalogResolver } from '../catalog/catalogs.ts';
import type { CatalogSnapshots } from '../catalog/snapshots.ts';
import type { ActivityTracker, ControllerCrash } from '../crashes/activity.ts';
import type { JobInformers } from '../jobs/informers.ts';
import type { WorkerPodTemplate } from '../jobs/job-spec.ts';
import type { PodLimits } from '../jobs/pod-quota.ts';
import type { ControllerMetrics } from '../metrics/metrics.ts';
import type { EventRecorder } from '../notify/events.ts';
import type { WebhookSender } from '../notify/webhook.ts';
import type { StorageConfig } from '../storage/quota.ts';
import type { TaskRunner } from '../tasks/tasks.ts';
import type { TracingConfig } from '../tracing/tracer.ts';
import type { LateTasks } from './start-tasks.ts';

/** What a replica has, leader or not. */
export interface ReplicaContext {
  api: KubeClient;
  /** The release's, which holds the global layer of each catalog. */
  namespace: string;
  /** Empty for all. */
  watchNamespaces: readonly string[];
  limits: PodLimits;
  template: WorkerPodTemplate;
  storage: StorageConfig;
  statusOutput: boolean;
  /** The name by which the API server knows the controller. */
  user: string;
  webhook?: WebhookSender;
  metrics: ControllerMetrics;
  tracing?: TracingConfig;
  /** False while another replica may lead without this one's knowing. */
  holdsLease?: () => boolean;
  activity?: ActivityTracker;
  findCrashes?: (signal: AbortSignal) => Promise<ControllerCrash[]>;
  logger: Logger;
  clock: Clock;
  /** Without it, tasks run on this thread. */
  tasks?: TaskRunner;
}

/** What a replica has while it leads. All of it ends with the signal. */
export interface LeaderContext extends ReplicaContext {
  signal: AbortSignal;
  informers: {
    /** Grouped by namespace. */
    workflows: Informer<WorkflowObject>;
    templates: Informer<WorkflowTemplateObject>;
    /** Grouped by their Workflow's key. */
    commands: Informer<RunCommandObject>;
    /** Grouped by their run's UID. */
    jobs: Informer<JobObject>;
  };
  memory: ControllerMemory;
  jobInformers: JobInformers;
  tasks: TaskRunner;
  lateTasks: LateTasks;
  catalogs: CatalogResolver;
  snapshots: CatalogSnapshots;
  events: EventRecorder;
  /** For each run by its UID, the number of the last commit whose messages this leader has given the webhook. */
  queuedNotifications: Map<string, number>;
  /** Asks for another look at a Workflow. */
  enqueue: (key: string) => void;
  /** Asks for a look, soon, at which snapshots a namespace still needs. */
  enqueueSnapshotGc: (namespace: string) => void;
}
