import { customKinds, type WorkflowObject } from '../../core/api/crds/kinds.ts';
import { sleep, type Clock } from '../../core/clock.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import type { Cause } from '../../core/run/report.ts';
import type { ControllerContext } from '../../kube/client.ts';
import type { Informer } from '../../kube/informer.ts';
import { objectKey } from '../../kube/objects.ts';
import { readStateAnnotation, ResourceClient, writeStateAnnotation } from '../../kube/resource-client.ts';
import type { ActivityTracker, ControllerCrash } from './activity.ts';

const CRASHES_ANNOTATION = 'skillwave.dev/crashes';

/** The controller crashes that implicated one run. Stored in an annotation on its Workflow. */
interface CrashHistory {
  count: number;
  /** Time of the last counted crash. A pod's status keeps showing a crash, and it must count only once. */
  lastAt: number;
  /** How the controller crashed, if the run is quarantined. Empty otherwise. */
  quarantinedFor: string;
}

/** Older crashes don't count. */
const CRASH_EXPIRY_MS = 86_400_000;
/** Long enough for a suspect's workers to reconnect and resend their reports. */
const MIN_ISOLATION_MS = 3000;
const MAX_ISOLATION_MS = 30_000;

interface QuarantineContext extends ControllerContext<Clock> {
  informers: { workflows: Informer<WorkflowObject> };
  activity?: ActivityTracker;
  findCrashes?: (signal: AbortSignal) => Promise<ControllerCrash[]>;
  /** Queues a Workflow for reconciling. */
  enqueue: (key: string) => void;
}

/**
 * Finds the run that crashes the controller. The runs that were active during a crash become suspects, and each suspect
 * is then opened in isolation. A run is quarantined only if a second crash implicates it and no other run.
 */
export class Quarantine {
  readonly #context: QuarantineContext;
  /** Histories that this leader has written and the informer may not show yet, by run UID. */
  readonly #written = new Map<string, CrashHistory>();
  /** Only the first suspect may be open. */
  #suspects: WorkflowObject[] = [];

  constructor(context: QuarantineContext) {
    this.#context = context;
  }

  /** Records the crashes that no earlier leader has counted. */
  async start(): Promise<void> {
    const { informers, clock, signal, logger, findCrashes } = this.#context;
    const warn = (error: unknown): void =>
      logger.warn({ error: getErrorMessage(error) }, "can't check for runs that crashed a controller");
    const crashes = (await findCrashes?.(signal).catch(warn)) ?? [];
    for (const workflow of informers.workflows.list()) {
      const before = readHistory(workflow);
      const since = Math.max(before.lastAt, clock.now() - CRASH_EXPIRY_MS);
      const uncounted = crashes.filter(({ at, runs }) => runs.includes(workflow.metadata.uid) && at > since);
      if (uncounted.length === 0) continue;
      const history = uncounted.reduce(withCrash, before);
      const key = objectKey(workflow.metadata);
      logger.warn({ key, crashes: history.count }, 'a controller crashed while it worked on this run');
      await this.#write(workflow, history).catch(warn);
      if (!history.quarantinedFor) this.#suspects.push(workflow);
    }
    // The most recently active run is the likeliest cause.
    const rank = ({ metadata }: WorkflowObject): number => crashes.at(-1)?.runs.indexOf(metadata.uid) ?? -1;
    this.#suspects.sort((a, b) => rank(b) - rank(a));
  }

  /** Lets each suspect run alone in turn. `close` is called for a suspect before the next one is opened. */
  async isolateSuspects(close: (key: string) => void): Promise<void> {
    const { clock, signal, activity, enqueue } = this.#context;
    for (let suspect = this.#suspects[0]; suspect && !signal.aborted; suspect = this.#suspects[0]) {
      const { uid } = suspect.metadata;
      const key = objectKey(suspect.metadata);
      const startedAt = clock.now();
      const minMs = Math.min(MIN_ISOLATION_MS * this.#getHistory(suspect).count ** 2, MAX_ISOLATION_MS);
      const maxMs = (): number => (activity?.isActive(uid) ? Math.min(4 * minMs, MAX_ISOLATION_MS) : minMs);
      activity?.isolate(uid);
      enqueue(key);
      while (!signal.aborted && clock.now() - startedAt < maxMs()) await sleep(clock, 250, signal);
      this.#suspects.shift();
      if (this.#suspects.length > 0) close(key);
    }
    activity?.isolate(undefined);
  }

  /** True if the run must wait because another run is open in isolation. */
  defers({ metadata }: WorkflowObject): boolean {
    return this.#suspects.length > 0 && this.#suspects[0]?.metadata.uid !== metadata.uid;
  }

  /** Returns why the run must not be opened, if it is quarantined. */
  getCause(workflow: WorkflowObject): Cause | undefined {
    const { quarantinedFor } = this.#getHistory(workflow);
    if (!quarantinedFor) return undefined;
    const { namespace, name } = workflow.metadata;
    const message = `the controller crashed twice while it worked on this run, so the run is quarantined. The last time it ${quarantinedFor}. Fix the cause, such as resources.limits.memory in the chart, and then run "skillwave retry ${name} -n ${namespace}"; or delete the Workflow.`;
    return { reason: 'ControllerCrashed', message };
  }

  release(workflow: WorkflowObject): Promise<void> {
    return this.#write(workflow, { ...this.#getHistory(workflow), count: 0, quarantinedFor: '' });
  }

  #getHistory(workflow: WorkflowObject): CrashHistory {
    return this.#written.get(workflow.metadata.uid) ?? readHistory(workflow);
  }

  #write(workflow: WorkflowObject, history: CrashHistory): Promise<void> {
    const { api, signal } = this.#context;
    this.#written.set(workflow.metadata.uid, history);
    const { count, lastAt, quarantinedFor } = history;
    const workflows = new ResourceClient(api, customKinds.workflows);
    return writeStateAnnotation(workflows, workflow, [CRASHES_ANNOTATION, count, lastAt, quarantinedFor], signal);
  }
}

function withCrash(history: CrashHistory, { at, description, alone }: ControllerCrash): CrashHistory {
  const count = (at - history.lastAt < CRASH_EXPIRY_MS ? history.count : 0) + 1;
  return { count, lastAt: at, quarantinedFor: count >= 2 && alone ? description : history.quarantinedFor };
}

export const isQuarantined = (workflow: WorkflowObject): boolean => readHistory(workflow).quarantinedFor !== '';

function readHistory(workflow: WorkflowObject): CrashHistory {
  const [count, lastAt, quarantinedFor = ''] = readStateAnnotation(workflow, CRASHES_ANNOTATION) ?? [];
  return { count: Number(count) || 0, lastAt: Number(lastAt) || 0, quarantinedFor };
}
