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
import type { JobLauncher, JobLauncherOptions } from '../jobs/launcher.ts';
import type { PodLimits } from '../jobs/pod-quota.ts';
import type { ControllerMetrics } from '../metrics/metrics.ts';
import type { EventRecorder } from '../notify/events.ts';
import type { WebhookSender } from '../notify/webhook.ts';
import type { StorageConfig } from '../storage/quota.ts';
import type { TaskRunner } from '../tasks/tasks.ts';
import type { TracingConfig } from '../tracing/tracer.ts';
import type { LateTasks } from './start-tasks.ts';

/** The dependencies of a replica, whether or not it is the leader. */
export interface ReplicaContext {
  api: KubeClient;
  /** The release namespace, which holds the global layer of each catalog. */
  namespace: string;
  /** Empty means all namespaces. */
  watchNamespaces: readonly string[];
  limits: PodLimits;
  template: WorkerPodTemplate;
  storage: StorageConfig;
  statusOutput: boolean;
  /** The controller's user name at the API server. */
  user: string;
  webhook?: WebhookSender;
  metrics: ControllerMetrics;
  tracing?: TracingConfig;
  /** Returns false while another replica may have become leader without this one knowing. */
  holdsLease?: () => boolean;
  activity?: ActivityTracker;
  findCrashes?: (signal: AbortSignal) => Promise<ControllerCrash[]>;
  logger: Logger;
  clock: Clock;
  /** If absent, tasks run in this process. */
  tasks?: TaskRunner;
  /** Lets the simulation observe each run's launcher. */
  createLauncher?: (options: JobLauncherOptions) => JobLauncher;
}

/** The dependencies of the leader. Everything in it stops when `signal` aborts. */
export interface LeaderContext extends ReplicaContext {
  signal: AbortSignal;
  informers: {
    /** Indexed by namespace. */
    workflows: Informer<WorkflowObject>;
    templates: Informer<WorkflowTemplateObject>;
    /** Indexed by Workflow key. */
    commands: Informer<RunCommandObject>;
    /** Indexed by run UID. */
    jobs: Informer<JobObject>;
  };
  memory: ControllerMemory;
  jobInformers: JobInformers;
  tasks: TaskRunner;
  lateTasks: LateTasks;
  catalogs: CatalogResolver;
  snapshots: CatalogSnapshots;
  events: EventRecorder;
  /** By run UID, the number of the last commit whose messages this leader has queued for the webhook. */
  queuedNotifications: Map<string, number>;
  /** Queues a Workflow for reconciling. */
  enqueue: (key: string) => void;
  /** Schedules garbage collection of a namespace's snapshots. */
  enqueueSnapshotGc: (namespace: string) => void;
}
