import type { Commit, Entry } from '../../core/run/entry.ts';
import { REJECTED } from '../../core/run/report.ts';
import type { Cause, TimedCall } from '../../core/run/report.ts';

/** What a step does from a time on, until its next mark. */
export type Doing = 'queued' | 'starting' | 'working' | 'stalled' | 'blocked' | 'interrupted' | 'ended';
export type Mark = [at: number, doing: Doing];

export interface Attempt extends Partial<Cause> {
  number: number;
  launchedAt: number;
  assignedAt?: number;
  endedAt?: number;
  /** Its pod or process. */
  instance?: string;
  outcome: 'Running' | 'Interrupted' | 'Succeeded' | 'Failed' | 'Lost' | 'Parked' | 'Cancelled';
  calls: TimedCall[];
}

export interface Happening {
  at: number;
  entry: Entry;
}

/** Whether the commit shows that the run was being executed. A person's command and a takeover do not. */
export function showsExecution({ entries }: Commit): boolean {
  return entries.some((entry) =>
    entry.kind === 'Failed'
      ? entry.failure.reason !== REJECTED
      : entry.kind !== 'Commanded' && entry.kind !== 'TookOver',
  );
}

/** What the fold forgets: each step's own entries, and when it began to wait or to work. */
export class History {
  readonly #happenings = new Map<string, Happening[]>();
  readonly #marks = new Map<string, Mark[]>();
  readonly #isLocal: boolean;
  #executedAt = 0;

  /** A local run's workers stop with its process. In a cluster they outlive a controller. */
  constructor(isLocal = false) {
    this.#isLocal = isLocal;
  }

  add(commit: Commit): void {
    const { at, entries } = commit;
    for (const entry of entries) {
      if (entry.kind === 'TookOver' && this.#isLocal) this.#markInterruption(at);
      if (entry.kind === 'Finished') for (const id of this.#marks.keys()) this.#cut(id, { at, entry });
      const id = stepNamedBy(entry);
      if (id === undefined) continue;
      listIn(this.#happenings, id).push({ at, entry });
      const before = this.marksOf(id).at(-1)?.[1];
      const doing = doingAfter(entry, before);
      if (doing && doing !== before) listIn(this.#marks, id).push([at, doing]);
    }
    if (showsExecution(commit)) this.#executedAt = at;
  }

  /** It only ever grows. */
  of(id: string): readonly Happening[] {
    return this.#happenings.get(id) ?? [];
  }

  marksOf(id: string): readonly Mark[] {
    return this.#marks.get(id) ?? [];
  }

  /** `live` is the number of the attempt under way. Any other that has no end of its own was cancelled. */
  attemptsOf(id: string, live: number | undefined, stoppedAt?: number): Attempt[] {
    const attempts: Attempt[] = [];
    for (const { at, entry } of this.of(id)) {
      if (entry.kind === 'Launched') {
        const outcome = entry.attempt === live ? 'Running' : 'Cancelled';
        attempts.push({ number: entry.attempt, launchedAt: at, outcome, calls: [] });
      }
      const attempt = attempts.at(-1);
      if (!attempt || attempt.endedAt !== undefined) continue;
      if ('calls' in entry) attempt.calls.push(...(entry.calls ?? []));
      Object.assign(attempt, changeOfAttempt({ at, entry }));
    }
    const stops = this.marksOf(id).flatMap(([at, doing]) => (doing === 'interrupted' ? at : []));
    return attempts.map((each) => {
      const { launchedAt, endedAt = Infinity, outcome } = each;
      const stop = stops.find((at) => launchedAt <= at && at < endedAt) ?? (outcome === 'Running' && stoppedAt);
      return stop ? { ...each, outcome: 'Interrupted', endedAt: stop } : each;
    });
  }

  /** Marks the steps that were under way as interrupted, from the run's last execution to its takeover. */
  #markInterruption(until: number): void {
    const underWay = [...this.#marks].flatMap(([id, marks]) => {
      const [since = 0, doing] = marks.at(-1) ?? [];
      return doing === 'starting' || doing === 'working' || doing === 'stalled' ? { id, marks, since, doing } : [];
    });
    // A fan also counts as working while its items wait for a person, which needs no process.
    if (!underWay.some(({ id }) => this.of(id).some(({ entry }) => entry.kind === 'Launched'))) return;
    for (const { marks, since, doing } of underWay)
      marks.push([Math.max(since, this.#executedAt), 'interrupted'], [until, doing]);
  }

  #cut(id: string, end: Happening): void {
    if (this.marksOf(id).at(-1)?.[1] === 'ended') return;
    listIn(this.#marks, id).push([end.at, 'ended']);
    listIn(this.#happenings, id).push(end);
  }
}

export const stepNamedBy = (entry: Entry): string | undefined => ('step' in entry ? entry.step : undefined);

function listIn<T>(lists: Map<string, T[]>, id: string): T[] {
  const list = lists.get(id) ?? [];
  lists.set(id, list);
  return list;
}

function doingAfter(entry: Entry, before: Doing | undefined): Doing | undefined {
  switch (entry.kind) {
    case 'Launched':
      return 'starting';
    case 'HeldUp':
      return entry.cause ? 'blocked' : 'starting';
    case 'Assigned':
    case 'FannedOut':
      return 'working';
    case 'Reserved':
      // It ends a wait for leave to call, but a stall ends only with progress.
      return before === 'queued' ? 'working' : undefined;
    case 'Noted':
      if (entry.trouble !== undefined) return entry.trouble?.health === 'Stalled' ? 'stalled' : 'working';
      // The controller's own note of an activity is a wait for leave to call.
      return entry.activity !== undefined && entry.sequence === undefined ? 'queued' : undefined;
    case 'Parked':
      return 'blocked';
    case 'Commanded':
      return entry.refusal === undefined && entry.action !== 'Feedback' ? 'queued' : undefined;
    case 'Failed':
      return entry.retryAt === undefined ? 'ended' : 'queued';
    case 'Succeeded':
    case 'Skipped':
      return 'ended';
    default:
      return undefined;
  }
}

function changeOfAttempt({ at, entry }: Happening): Partial<Attempt> {
  switch (entry.kind) {
    case 'Assigned':
      return { assignedAt: at, instance: entry.instance };
    case 'Succeeded':
      return { endedAt: at, outcome: 'Succeeded', ...entry.concern };
    case 'Failed': {
      const { reason, message } = entry.failure;
      return { endedAt: at, outcome: entry.lost ? 'Lost' : 'Failed', reason, message };
    }
    case 'Parked':
      return { endedAt: at, outcome: 'Parked', reason: entry.reason, message: entry.message };
    case 'Finished':
      return { endedAt: at, ...entry.cause };
    default:
      return {};
  }
}
