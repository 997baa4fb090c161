import { Cron } from 'croner';
import type { TemplateStatus } from '../../core/api/crds/schemas.ts';
import {
  annotationKeys,
  buildScheduledRunName,
  formatKubeTime,
  labelKeys,
  toTemplateLabel,
} from '../../core/api/labels.ts';
import { normalizeCron, parseCronInterval, scheduleDefaults, type Schedule } from '../../core/api/template.ts';
import type { Cause } from '../../core/run/report.ts';
import { isFinalPhase } from '../../core/run/summary.ts';
import { formatCount } from '../../core/text.ts';
import type { ObjectMeta } from '../../kube/objects.ts';

/** A Workflow that the schedule made. */
export interface ScheduledRun {
  name: string;
  uid: string;
  at: number;
  phase?: string;
  reason?: string;
}

export interface ScheduleInput {
  schedule?: Schedule;
  status: TemplateStatus;
  /** From when times count, if the status is not about this schedule yet. */
  since: number;
  runs: readonly ScheduledRun[];
  now: number;
}

export interface SchedulePlan {
  /** To write once the rest is done. With `start`, the new run must be added to it: see `withRun`. */
  status: TemplateStatus;
  /** The time to create a run for. */
  start?: number;
  cancel: ScheduledRun[];
  remove: ScheduledRun[];
}

/** The status lists each unfinished run, so their number is bounded. */
export const MAX_UNFINISHED_RUNS = 100;

/** What a schedule calls for now. `nextScheduleTime` is its cursor, which moves past each time once. */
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

export function withStartedRun(
  status: TemplateStatus,
  { name, uid }: Pick<ScheduledRun, 'name' | 'uid'>,
): TemplateStatus {
  return { ...status, lastRun: name, active: [...(status.active ?? []), { name, uid }] };
}

export function withMissedRun(status: TemplateStatus, cause: Cause): TemplateStatus {
  return { ...status, ...cause, missed: (status.missed ?? 0) + 1 };
}

/** A superseded run did nothing, so it pushes no other out. It stays as an explanation until a later run has ended. */
function findRunsToPrune(runs: readonly ScheduledRun[], limit: number): ScheduledRun[] {
  const ended = runs.filter(({ phase }) => isFinalPhase(phase)).sort((a, b) => b.at - a.at);
  const started = ended.filter(({ reason }) => reason !== SUPERSEDED);
  const superseded = ended.filter(({ reason }) => reason === SUPERSEDED);
  return [
    ...started.slice(limit),
    ...superseded.filter(({ at }, index) => index >= limit || at < (started[0]?.at ?? at)),
  ];
}

/** One that is neither listed nor started will never start. One that was retried is listed again. */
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

/** Missed times are counted one by one, so a long outage of a frequent schedule counts no further than this. */
const MAX_MISSED_COUNT = 100;

/** The instants of a cron expression in a time zone, in milliseconds. */
export class CronSchedule {
  /** A number is the interval of `@every`, whose times count from the instant that `after` is first given. */
  readonly #schedule: Cron | number;

  constructor(cron: string, timezone: string) {
    this.#schedule = parseCronInterval(cron) ?? new Cron(normalizeCron(cron), { timezone });
  }

  /** The first that is later than the instant. */
  after(instant: number): number {
    if (typeof this.#schedule === 'number') return instant - (instant % 1000) + this.#schedule;
    return this.#schedule.nextRun(new Date(instant))?.getTime() ?? Infinity;
  }

  /** The last that is not later than `now`, given a `first` that is not. It halves the span, however many lie in it. */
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

  /** How many lie from `first` up to `end`, which is left out. */
  count(first: number, end: number): number {
    let count = 0;
    for (let at = first; at < end && count < MAX_MISSED_COUNT; at = this.after(at)) count++;
    return count;
  }
}

/** The reason of a scheduled Workflow that never started, as its time was closed without it. */
const SUPERSEDED = 'Superseded';

/** The Workflow for one time. It has no owner, so that deleting its template leaves it. */
export function buildScheduledWorkflow(template: string, at: number): object {
  return {
    metadata: {
      name: buildScheduledRunName(template, at),
      labels: { [labelKeys.template]: toTemplateLabel(template) },
      annotations: { [annotationKeys.scheduledAt]: formatKubeTime(at) },
    },
    spec: { templateRef: { name: template } },
  };
}

/** The time that the template's schedule made this Workflow for. A copy under another name is an ordinary run. */
export function getScheduledTime(
  template: string,
  metadata: Pick<ObjectMeta, 'name' | 'annotations'>,
): number | undefined {
  const at = Date.parse(metadata.annotations?.[annotationKeys.scheduledAt] ?? '');
  return Number.isFinite(at) && metadata.name === buildScheduledRunName(template, at) ? at : undefined;
}

/**
 * Whether a scheduled Workflow may start. Its name can't keep a time to one run, since a deleted run frees its name.
 * So it starts only once the template's status lists its UID, and the write that lists it also closes its time.
 */
export function checkScheduledStart(
  status: TemplateStatus | undefined,
  uid: string,
  at: number,
): 'admitted' | 'open' | Cause {
  if (status?.active?.some((run) => run.uid === uid)) return 'admitted';
  if (Date.parse(status?.nextScheduleTime ?? '') <= at) return 'open';
  const message = `the schedule has gone past ${formatKubeTime(at)} without this Workflow, and starts no second run for one time. Submit the template to run it now.`;
  return { reason: SUPERSEDED, message };
}
