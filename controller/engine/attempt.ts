import { formatDuration } from '../../core/clock.ts';
import type { Entry } from '../../core/run/entry.ts';
import { QUOTA, STORAGE_UNAVAILABLE, timeoutCause } from '../../core/run/report.ts';
import { stepOf } from '../../core/run/run.ts';
import type { LiveAttempt, WorkerState } from '../../core/run/run.ts';
import { isDue } from './decision.ts';
import type { Moment, Sighting, WorkerFacts } from './decision.ts';
import { failAttempt, loseAttempt } from './retry.ts';

/** How long a worker may be without a stream. It outlasts a restart of the API server, which proves its identity. */
const SILENCE_MS = 90_000;

/** A worker that is away or just back may hold a result, as after a controller's outage. It has this long to deliver it. */
const DELIVERY_MS = 10_000;

/** While an attempt runs, the log is silent for no more than this share of its timeout, or this time if that is longer. */
const HEARTBEAT_SHARE = 0.1;
const MIN_HEARTBEAT_MS = 10_000;

type End = Extract<Sighting, { state: 'lost' | 'crashed' }>;

/** What has become of each worker, and of its attempts. */
export function judgeWorkers(moment: Moment): Entry[] {
  const { run, facts, now } = moment;
  const entries: Entry[] = [];
  for (const worker of run.workers.values()) {
    const known = facts.workers.get(worker.number) ?? { silentSince: now };
    const end = endOf(worker, known, moment);
    if (end) entries.push(...bury(worker, end, moment));
    for (const live of end ? [] : worker.attempts) {
      const entry = live.assigned ? judgeWork(live, live.assigned.at, known, moment) : judgeStart(live, known, moment);
      if (entry) entries.push(entry);
    }
  }
  return entries;
}

/**
 * A takeover excuses the time since the log's last entry, as nobody knows when the last controller stopped. This
 * empty entry keeps a long silent attempt from having that time over again.
 */
export function writeHeartbeat(moment: Moment): Entry[] {
  const { run, now } = moment;
  for (const { live, step } of run.held ? [] : run.running) {
    if (!live?.assigned || live.queuedAt !== undefined) continue;
    const dueAt = (run.latestAt ?? now) + Math.max(MIN_HEARTBEAT_MS, step.timeoutMs * HEARTBEAT_SHARE);
    if (isDue(dueAt, moment)) return [{ kind: 'Noted', step: live.step, attempt: live.number }];
  }
  return [];
}

function endOf({ instance }: WorkerState, { sighting, silentSince }: WorkerFacts, moment: Moment): End | undefined {
  if (sighting?.state === 'lost' || sighting?.state === 'crashed') return sighting;
  if (instance === undefined || silentSince === undefined) return undefined;
  if (!isDue(silentSince + SILENCE_MS, moment)) return undefined;
  const message = `its worker has not been heard from for ${formatDuration(SILENCE_MS)}`;
  return { state: 'lost', cause: { reason: 'WorkerLost', message } };
}

/** Nobody knows which of several attempts crashed their worker, so that spends no retry of theirs. */
function bury({ number, step, attempts }: WorkerState, end: End, { run, now }: Moment): Entry[] {
  const ended = [...attempts].map((live): Entry => {
    const state = stepOf(run, live.step);
    const blameless = end.state === 'lost' || (end.retryable && attempts.size > 1);
    return blameless
      ? loseAttempt(state, end.cause, now)
      : failAttempt(state, { ...end.cause, retryable: end.retryable }, now);
  });
  return step !== undefined && ended.length > 0 ? ended : [...ended, { kind: 'Released', worker: number, gone: true }];
}

function judgeWork(live: LiveAttempt, assignedAt: number, known: WorkerFacts, moment: Moment): Entry | undefined {
  const { run, now } = moment;
  if (live.queuedAt !== undefined || run.held?.reason === STORAGE_UNAVAILABLE) return undefined;
  const state = stepOf(run, live.step);
  // A script's worker reports the timeout itself, with what the script printed.
  const graceMs = state.step.work.kind === 'script' ? DELIVERY_MS : 0;
  const timeoutAt = assignedAt + live.excusedMs + state.step.timeoutMs + graceMs;
  const overdueAt = Math.max(timeoutAt, (known.silentSince ?? known.returnedAt ?? -Infinity) + DELIVERY_MS);
  if (!isDue(overdueAt, moment)) return undefined;
  return failAttempt(state, { ...timeoutCause(state.step.timeoutMs), retryable: true }, now);
}

function judgeStart(live: LiveAttempt, known: WorkerFacts, moment: Moment): Entry | undefined {
  const { run, now } = moment;
  const { sighting, silentSince, instance } = known;
  const attempt = { step: live.step, attempt: live.number };
  if (run.suspended || moment.facts.failing)
    return { kind: 'Parked', ...attempt, reason: 'Suspended', message: '', warnings: [] };
  if (instance !== undefined) return undefined;
  const cause = sighting?.state === 'heldUp' ? sighting.cause : undefined;
  if (sighting && cause?.reason !== live.heldUp?.reason) return { kind: 'HeldUp', ...attempt, cause };
  if (live.heldUp?.reason === QUOTA) return undefined;
  const state = stepOf(run, live.step);
  const deadline = Math.max(live.waitingSince, silentSince ?? 0) + state.step.startTimeoutMs;
  if (!isDue(deadline, moment)) return undefined;
  const why =
    sighting?.state === 'running'
      ? 'it runs, but has not reached the controller. A NetworkPolicy that blocks the way is a likely cause.'
      : (cause?.message ?? 'raise "startTimeout" if it needs longer.');
  const message = `its worker did not start within ${formatDuration(state.step.startTimeoutMs)}: ${why}`;
  return failAttempt(state, { reason: 'StartTimeout', message, retryable: false }, now);
}
