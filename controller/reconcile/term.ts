import type { Logger } from 'pino';
import type { Clock } from '../../core/clock.ts';
import type { Activity } from '../crashes/activity.ts';
import type { Crash } from '../crashes/terminations.ts';
import type { ControllerMemory } from '../driver/memory.ts';
import type { Api } from '../kubernetes/api.ts';
import type { Mirror } from '../kubernetes/mirror.ts';
import type { CommandObject, JobObject, TemplateObject, WorkflowObject } from '../kubernetes/objects.ts';
import type { Fleet } from '../launcher/fleet.ts';
import type { WorkerTemplate } from '../launcher/pod.ts';
import type { PodLimits } from '../launcher/room.ts';
import type { Metrics } from '../metrics/metrics.ts';
import type { Webhook } from '../notify/webhook.ts';
import type { Storage } from '../store/setup.ts';
import type { TaskRunner } from '../tasks/tasks.ts';
import type { Tracing } from '../traces/setup.ts';
import type { Catalogs } from './catalogs.ts';
import type { Events } from './events.ts';
import type { Snapshots } from './snapshots.ts';
import type { LateTasks } from './start-tasks.ts';

/** What a replica has, leader or not. */
export interface Replica {
  api: Api;
  /** The release's, which holds the global layer of each catalog. */
  namespace: string;
  /** Empty for all. */
  watchNamespaces: readonly string[];
  limits: PodLimits;
  template: WorkerTemplate;
  storage: Storage;
  statusOutput: boolean;
  /** The name by which the API server knows the controller. */
  user: string;
  webhook?: Webhook;
  metrics: Metrics;
  tracing?: Tracing;
  /** False while another replica may lead without this one's knowing. */
  holdsLease?: () => boolean;
  activity?: Activity;
  findCrashes?: (signal: AbortSignal) => Promise<Crash[]>;
  logger: Logger;
  clock: Clock;
  /** Without it, tasks run on this thread. */
  tasks?: TaskRunner;
}

/** What a replica has while it leads. All of it ends with the signal. */
export interface Term extends Replica {
  signal: AbortSignal;
  mirrors: {
    /** Grouped by namespace. */
    workflows: Mirror<WorkflowObject>;
    templates: Mirror<TemplateObject>;
    /** Grouped by their Workflow's key. */
    commands: Mirror<CommandObject>;
    /** Grouped by their run's UID. */
    jobs: Mirror<JobObject>;
  };
  memory: ControllerMemory;
  fleet: Fleet;
  tasks: TaskRunner;
  lateTasks: LateTasks;
  catalogs: Catalogs;
  snapshots: Snapshots;
  events: Events;
  /** For each run by its UID, the number of the last commit whose messages this leader has given the webhook. */
  queuedMessages: Map<string, number>;
  /** Asks for another look at a Workflow. */
  enqueue: (key: string) => void;
  /** Asks for a look, soon, at which snapshots a namespace still needs. */
  enqueueCollection: (namespace: string) => void;
}
