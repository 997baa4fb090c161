import { Cron } from 'croner';
import type { TemplateStatus } from '../../core/api/crds/schemas.ts';
import {
  annotationKeys,
  buildScheduledRunName,
  formatKubeTime,
  labelKeys,
  toTemplateLabel,
} from '../../core/api/labels.ts';
import type { Reason } from '../../core/api/reasons.ts';
import { normalizeCron, parseCronInterval, scheduleDefaults, type Schedule } from '../../core/api/template.ts';
import type { Cause } from '../../core/run/report.ts';
import { isFinalPhase } from '../../core/run/summary.ts';
import { formatCount } from '../../core/text.ts';
import type { ObjectMeta } from '../../kube/objects.ts';

/** A Workflow that the schedule created. */
export interface ScheduledRun {
  name: string;
  uid: string;
  at: number;
  phase?: string;
  reason?: Reason;
}

export interface ScheduleInput {
  schedule?: Schedule;
  status: TemplateStatus;
  /** The time from which the schedule applies, if the status doesn't reflect this schedule yet. */
  since: number;
  runs: readonly ScheduledRun[];
  now: number;
}

export interface SchedulePlan {
  /** The status to write once the actions are done. If `start` is set, add the new run with `withStartedRun`. */
  status: TemplateStatus;
  /** The scheduled time to create a run for. */
  start?: number;
  cancel: ScheduledRun[];
  remove: ScheduledRun[];
}

/** The status lists every unfinished run, so their number must be bounded. */
export const MAX_UNFINISHED_RUNS = 100;

/** Missed times are counted one by one, so the count stops here after a long outage of a frequent schedule. */
const MAX_MISSED_COUNT = 100;

/** Computes what a schedule requires now. `nextScheduleTime` is the cursor, and moves past each time exactly once. */
export function planSchedule({ schedule, status: old, since, runs, now }: ScheduleInput): SchedulePlan {
  const unfinished = runs.filter((run) => isUnfinished(run, old));
  const { lastScheduleTime, lastRun, missed } = old;
  const kept = { lastScheduleTime, lastRun, missed, active: unfinished.map(({ name, uid }) => ({ name, uid })) };
  if (!schedule) return { status: kept, cancel: [], remove: [] };

  const { cron, timeZone, concurrencyPolicy, historyLimit } = { ...scheduleDefaults, ...schedule };
  const times = new CronSchedule(cron, timeZone);
  const scheduleKey = `${cron} ${timeZone}`;
  const idle = { cancel: [], remove: findRunsToPrune(runs, historyLimit) };
  const until = (next: number): TemplateStatus => ({
    ...kept,
    schedule: scheduleKey,
    nextScheduleTime: Number.isFinite(next) ? formatKubeTime(next) : undefined,
  });
  if (old.schedule !== scheduleKey) {
    return { ...idle, status: until(times.after(Math.max(since, Date.parse(lastScheduleTime ?? '') || 0))) };
  }
  const first = Date.parse(old.nextScheduleTime ?? '');
  if (!(first <= now)) return { ...idle, status: { ...until(first), reason: old.reason, message: old.message } };

  const at = times.latest(first, now);
  const passed = times.count(first, at);
  const status = { ...until(times.after(at)), lastScheduleTime: formatKubeTime(at), missed: (missed ?? 0) + passed };
  const refusal = findSkipCause(concurrencyPolicy, unfinished, at);
  if (refusal) return { ...idle, status: withMissedRun(status, refusal) };
  return {
    ...idle,
    status: { ...status, ...(passed > 0 && buildMissedCause(passed, first, at)) },
    start: at,
    cancel: concurrencyPolicy === 'Replace' ? unfinished.filter((run) => run.at < at) : [],
  };
}

export function withStartedRun(status: TemplateStatus, { name, uid }: { name: string; uid: string }): TemplateStatus {
  return { ...status, lastRun: name, active: [...(status.active ?? []), { name, uid }] };
}

export function withMissedRun(status: TemplateStatus, cause: Cause): TemplateStatus {
  return { ...status, ...cause, missed: (status.missed ?? 0) + 1 };
}

/** A superseded run did nothing, so it doesn't displace others from the history. */
function findRunsToPrune(runs: readonly ScheduledRun[], limit: number): ScheduledRun[] {
  const ended = runs.filter(({ phase }) => isFinalPhase(phase)).sort((a, b) => b.at - a.at);
  const started = ended.filter(({ reason }) => reason !== 'Superseded');
  // A superseded run is kept as an explanation until a later run ends.
  const superseded = ended.filter(({ reason }) => reason === 'Superseded');
  const obsolete = superseded.filter(({ at }, index) => index >= limit || at < (started[0]?.at ?? at));
  return [...started.slice(limit), ...obsolete];
}

/** A run that is neither listed nor started will never start. A retried run is listed again. */
function isUnfinished({ uid, phase = 'Pending' }: ScheduledRun, { active = [] }: TemplateStatus): boolean {
  return !isFinalPhase(phase) && (phase !== 'Pending' || active.some((run) => run.uid === uid));
}

function findSkipCause(policy: string, unfinished: readonly ScheduledRun[], at: number): Cause | undefined {
  const [first] = unfinished;
  const prefix = `no run was started for ${formatKubeTime(at)}`;
  if (first && policy === 'Forbid') {
    const message = `${prefix}: "${first.name}" is still ${first.phase ?? 'Pending'}, and concurrencyPolicy is Forbid`;
    return { reason: 'ConcurrencyForbidden', message };
  }
  if (unfinished.length < MAX_UNFINISHED_RUNS) return undefined;
  const message = `${prefix}: ${unfinished.length} runs of this schedule are unfinished. Finish, cancel or delete some.`;
  return { reason: 'TooManyRuns', message };
}

function buildMissedCause(passed: number, first: number, at: number): Cause {
  const amount = `${passed < MAX_MISSED_COUNT ? '' : 'at least '}${formatCount(passed, 'time')}`;
  const message = `${amount} from ${formatKubeTime(first)} on passed without a run. One was started for the latest, ${formatKubeTime(at)}.`;
  return { reason: 'TimesMissed', message };
}

/** The times of a cron expression in a time zone, in milliseconds since the epoch. */
export class CronSchedule {
  /** A number is the interval of `@every`, which counts from the instant first passed to `after`. */
  readonly #schedule: Cron | number;

  constructor(cron: string, timezone: string) {
    this.#schedule = parseCronInterval(cron) ?? new Cron(normalizeCron(cron), { timezone });
  }

  /** Returns the first time after the instant. */
  after(instant: number): number {
    if (typeof this.#schedule === 'number') return instant - (instant % 1000) + this.#schedule;
    return this.#schedule.nextRun(new Date(instant))?.getTime() ?? Infinity;
  }

  /** Returns the last time at or before `now`, given that `first` is one such time. It uses binary search. */
  latest(first: number, now: number): number {
    if (typeof this.#schedule === 'number') return now - ((now - first) % this.#schedule);
    let [latest, bound] = [first, now];
    for (let next = this.after(latest); next <= bound; next = this.after(latest)) {
      const middle = Math.floor((next + bound) / 2);
      const beyond = this.after(middle);
      if (beyond <= bound) latest = beyond;
      else [latest, bound] = [next, middle];
    }
    return latest;
  }

  /** Counts the times from `first` up to but excluding `end`. */
  count(first: number, end: number): number {
    let count = 0;
    for (let at = first; at < end && count < MAX_MISSED_COUNT; at = this.after(at)) count++;
    return count;
  }
}

type NewMetadata = Pick<ObjectMeta, 'name' | 'labels' | 'annotations'>;

/** Builds the Workflow for one scheduled time. It has no owner, so it survives the deletion of its template. */
export function buildScheduledWorkflow(template: string, at: number): { metadata: NewMetadata; spec: object } {
  const name = buildScheduledRunName(template, at);
  const labels = { [labelKeys.template]: toTemplateLabel(template) };
  const annotations = { [annotationKeys.scheduledAt]: formatKubeTime(at) };
  return { metadata: { name, labels, annotations }, spec: { templateRef: { name: template } } };
}

/** Returns the time for which the schedule created this Workflow. A copy under another name is an ordinary run. */
export function getScheduledTime(template: string, meta: Pick<ObjectMeta, 'name' | 'annotations'>): number | undefined {
  const at = Date.parse(meta.annotations?.[annotationKeys.scheduledAt] ?? '');
  return Number.isFinite(at) && meta.name === buildScheduledRunName(template, at) ? at : undefined;
}

/** `open` means that the scheduler may still list the run. A cause means that it never will. */
type Admission = 'admitted' | 'open' | Cause;

/**
 * Decides whether a scheduled Workflow may start. Its name alone can't guarantee one run per time, since deleting a run
 * frees the name. So it starts only once the template's status lists its UID, and that same write moves the cursor past
 * its time.
 */
export function checkScheduledStart(status: TemplateStatus | undefined, uid: string, at: number): Admission {
  if (status?.active?.some((run) => run.uid === uid)) return 'admitted';
  if (Date.parse(status?.nextScheduleTime ?? '') <= at) return 'open';
  const message = `the schedule has gone past ${formatKubeTime(at)} without this Workflow, and starts no second run for one time. Submit the template to run it now.`;
  return { reason: 'Superseded', message };
}
