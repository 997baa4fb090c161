import { count } from '../../core/input/text.ts';
import type { Cause } from '../../core/run/report.ts';
import { hasEnded } from '../../core/run/summary.ts';
import { scheduleDefaults } from '../../core/workflow/schedule.ts';
import type { Schedule } from '../../core/workflow/schedule.ts';
import { timeOf } from '../kubernetes/names.ts';
import type { TemplateStatus } from '../kubernetes/resources.ts';
import { SUPERSEDED } from './scheduled-run.ts';
import { MISSED_COUNTED, Times } from './times.ts';

/** A Workflow that the schedule made. */
export interface ScheduledRun {
  name: string;
  uid: string;
  at: number;
  phase?: string;
  reason?: string;
}

export interface Situation {
  schedule?: Schedule;
  status: TemplateStatus;
  /** From when times count, if the status is not about this schedule yet. */
  since: number;
  runs: readonly ScheduledRun[];
  now: number;
}

export interface Plan {
  /** To write once the rest is done. With `start`, the new run must be added to it: see `withRun`. */
  status: TemplateStatus;
  /** The time to create a run for. */
  start?: number;
  cancel: ScheduledRun[];
  remove: ScheduledRun[];
}

/** The status lists each unfinished run, so their number is bounded. */
export const MOST_UNFINISHED = 100;

/** What a schedule calls for now. `nextScheduleTime` is its cursor, which moves past each time once. */
export function planSchedule({ schedule, status: old, since, runs, now }: Situation): Plan {
  const unfinished = runs.filter((run) => isUnfinished(run, old));
  const { lastScheduleTime, lastRun, missed } = old;
  const kept = { lastScheduleTime, lastRun, missed, active: unfinished.map(({ name, uid }) => ({ name, uid })) };
  if (!schedule) return { status: kept, cancel: [], remove: [] };

  const { cron, timeZone, concurrencyPolicy, historyLimit } = { ...scheduleDefaults, ...schedule };
  const times = new Times(cron, timeZone);
  const followed = `${cron} ${timeZone}`;
  const idle = { cancel: [], remove: pastHistory(runs, historyLimit) };
  const until = (next: number): TemplateStatus => ({
    ...kept,
    schedule: followed,
    nextScheduleTime: Number.isFinite(next) ? timeOf(next) : undefined,
  });
  if (old.schedule !== followed) {
    return { ...idle, status: until(times.after(Math.max(since, Date.parse(lastScheduleTime ?? '') || 0))) };
  }
  const first = Date.parse(old.nextScheduleTime ?? '');
  if (!(first <= now)) return { ...idle, status: { ...until(first), reason: old.reason, message: old.message } };

  const at = times.latest(first, now);
  const passed = times.count(first, at);
  const status = { ...until(times.after(at)), lastScheduleTime: timeOf(at), missed: (missed ?? 0) + passed };
  const refusal = whyNoRun(concurrencyPolicy, unfinished, at);
  if (refusal) return { ...idle, status: withoutRun(status, refusal) };
  return {
    ...idle,
    status: { ...status, ...(passed > 0 && missedCause(passed, first, at)) },
    start: at,
    cancel: concurrencyPolicy === 'Replace' ? unfinished.filter((run) => run.at < at) : [],
  };
}

export function withRun(status: TemplateStatus, { name, uid }: Pick<ScheduledRun, 'name' | 'uid'>): TemplateStatus {
  return { ...status, lastRun: name, active: [...(status.active ?? []), { name, uid }] };
}

export function withoutRun(status: TemplateStatus, cause: Cause): TemplateStatus {
  return { ...status, ...cause, missed: (status.missed ?? 0) + 1 };
}

/** A superseded run did nothing, so it pushes no other out. It stays as an explanation until a later run has ended. */
function pastHistory(runs: readonly ScheduledRun[], limit: number): ScheduledRun[] {
  const ended = runs.filter(({ phase }) => hasEnded(phase)).sort((a, b) => b.at - a.at);
  const started = ended.filter(({ reason }) => reason !== SUPERSEDED);
  const superseded = ended.filter(({ reason }) => reason === SUPERSEDED);
  return [
    ...started.slice(limit),
    ...superseded.filter(({ at }, index) => index >= limit || at < (started[0]?.at ?? at)),
  ];
}

/** One that is neither listed nor started will never start. One that was retried is listed again. */
function isUnfinished({ uid, phase = 'Pending' }: ScheduledRun, { active = [] }: TemplateStatus): boolean {
  return !hasEnded(phase) && (phase !== 'Pending' || active.some((run) => run.uid === uid));
}

function whyNoRun(policy: string, unfinished: readonly ScheduledRun[], at: number): Cause | undefined {
  const [first] = unfinished;
  const lead = `no run was started for ${timeOf(at)}`;
  if (first && policy === 'Forbid') {
    const message = `${lead}: "${first.name}" is still ${first.phase ?? 'Pending'}, and concurrencyPolicy is Forbid`;
    return { reason: 'ConcurrencyForbidden', message };
  }
  if (unfinished.length < MOST_UNFINISHED) return undefined;
  const message = `${lead}: ${unfinished.length} runs of this schedule are unfinished. Finish, cancel or delete some.`;
  return { reason: 'TooManyRuns', message };
}

function missedCause(passed: number, first: number, at: number): Cause {
  const amount = `${passed < MISSED_COUNTED ? '' : 'at least '}${count(passed, 'time')}`;
  const message = `${amount} from ${timeOf(first)} on passed without a run. One was started for the latest, ${timeOf(at)}.`;
  return { reason: 'TimesMissed', message };
}
