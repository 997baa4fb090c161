import { sleep } from '../../core/clock.ts';
import { messageOf } from '../../core/input/problem.ts';
import type { Cause } from '../../core/run/report.ts';
import { readAnnotation, writeAnnotation } from '../kubernetes/annotation.ts';
import { keyOf } from '../kubernetes/objects.ts';
import type { WorkflowObject } from '../kubernetes/objects.ts';
import type { Term } from '../reconcile/term.ts';
import type { Crash } from './terminations.ts';

export const CONTROLLER_CRASHED = 'ControllerCrashed';

const ANNOTATION = 'skillwave.dev/crashes';

/** The crashes that have named one run. */
interface History {
  count: number;
  /** A pod's status shows a crash for as long as the pod lives, and it must count once. */
  lastAt: number;
  /** What the controller did, where the run is set aside. */
  setAside: string;
}

/** An older crash does not count. */
const FORGOTTEN_MS = 86_400_000;
/** Long enough for a suspect's workers to connect and send their reports again. */
const ISOLATED_MS = 3000;
const LONGEST_ISOLATION_MS = 30_000;

function readHistory(workflow: WorkflowObject): History {
  const [count, lastAt, setAside = ''] = readAnnotation(workflow, ANNOTATION) ?? [];
  return { count: Number(count) || 0, lastAt: Number(lastAt) || 0, setAside };
}

export const isSetAside = (workflow: WorkflowObject): boolean => readHistory(workflow).setAside !== '';

/**
 * Finds the run that crashes the controller. A crash makes suspects of the runs that were being worked on, and each is
 * then opened with no other. Only one that is named by a second crash, and alone, is set aside.
 */
export class Quarantine {
  readonly #term: Term;
  /** What this leader has written, which the watch may not show yet. By UID. */
  readonly #written = new Map<string, History>();
  /** The first is the one that may be open. */
  #suspects: WorkflowObject[] = [];

  constructor(term: Term) {
    this.#term = term;
  }

  /** Counts the crashes that no leader has counted yet. */
  async start(): Promise<void> {
    const { mirrors, clock, signal, logger, findCrashes } = this.#term;
    const warn = (error: unknown): void =>
      logger.warn({ error: messageOf(error) }, "can't look for a run that crashed a controller");
    const crashes = (await findCrashes?.(signal).catch(warn)) ?? [];
    for (const workflow of mirrors.workflows.all()) {
      const before = readHistory(workflow);
      const fresh = crashes.filter(
        ({ at, runs }) =>
          runs.includes(workflow.metadata.uid) && at > Math.max(before.lastAt, clock.now() - FORGOTTEN_MS),
      );
      if (fresh.length === 0) continue;
      const history = fresh.reduce(withCrash, before);
      logger.warn(
        { key: keyOf(workflow.metadata), crashes: history.count },
        'a controller crashed while it worked on this run',
      );
      await this.#write(workflow, history).catch(warn);
      if (!history.setAside) this.#suspects.push(workflow);
    }
    // The run that was active last is the likeliest cause.
    const rank = ({ metadata }: WorkflowObject): number => crashes.at(-1)?.runs.indexOf(metadata.uid) ?? -1;
    this.#suspects.sort((a, b) => rank(b) - rank(a));
  }

  /** Has each suspect opened in turn. `close` is called for one that another follows. */
  async trySuspects(close: (key: string) => void): Promise<void> {
    const { clock, signal, activity, enqueue } = this.#term;
    for (let suspect = this.#suspects[0]; suspect && !signal.aborted; suspect = this.#suspects[0]) {
      const [key, { uid }, began] = [keyOf(suspect.metadata), suspect.metadata, clock.now()];
      const leastMs = Math.min(ISOLATED_MS * this.#historyOf(suspect).count ** 2, LONGEST_ISOLATION_MS);
      const mostMs = (): number => (activity?.isActive(uid) ? Math.min(4 * leastMs, LONGEST_ISOLATION_MS) : leastMs);
      activity?.isolate(uid);
      enqueue(key);
      while (!signal.aborted && clock.now() - began < mostMs()) await sleep(clock, 250, signal);
      this.#suspects.shift();
      if (this.#suspects.length > 0) close(key);
    }
    activity?.isolate(undefined);
  }

  /** Whether the run must wait while another is open alone. */
  defers({ metadata }: WorkflowObject): boolean {
    return this.#suspects.length > 0 && this.#suspects[0]?.metadata.uid !== metadata.uid;
  }

  /** Why the run must not be opened. */
  causeFor(workflow: WorkflowObject): Cause | undefined {
    const { setAside } = this.#historyOf(workflow);
    if (!setAside) return undefined;
    const { namespace, name } = workflow.metadata;
    const message = `the controller crashed twice while it worked on this run, so the run is set aside. The last time it ${setAside}. Fix the cause, such as resources.limits.memory in the chart, and then run "skillwave retry ${name} -n ${namespace}"; or delete the Workflow.`;
    return { reason: CONTROLLER_CRASHED, message };
  }

  release(workflow: WorkflowObject): Promise<void> {
    return this.#write(workflow, { ...this.#historyOf(workflow), count: 0, setAside: '' });
  }

  #historyOf(workflow: WorkflowObject): History {
    return this.#written.get(workflow.metadata.uid) ?? readHistory(workflow);
  }

  #write(workflow: WorkflowObject, history: History): Promise<void> {
    const { api, signal } = this.#term;
    this.#written.set(workflow.metadata.uid, history);
    return writeAnnotation(api, workflow, [ANNOTATION, history.count, history.lastAt, history.setAside], signal);
  }
}

function withCrash(history: History, { at, how, alone }: Crash): History {
  const count = (at - history.lastAt < FORGOTTEN_MS ? history.count : 0) + 1;
  return { count, lastAt: at, setAside: count >= 2 && alone ? how : history.setAside };
}
