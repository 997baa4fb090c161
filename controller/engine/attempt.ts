import { formatDuration } from '../../core/clock.ts';
import type { Entry } from '../../core/run/entry.ts';
import { QUOTA } from '../../core/run/fold.ts';
import type { LiveAttempt, StepState } from '../../core/run/run.ts';
import type { WorkerFacts } from './decision.ts';
import { failAttempt, loseAttempt } from './retry.ts';

/** How long a worker may be without a stream. It outlasts a restart of the API server, which proves its identity. */
export const SILENCE_MS = 90_000;

/** A worker that is away or just back may hold a result, as after a controller's outage. It has this long to deliver it. */
const DELIVERY_MS = 10_000;

/** What has become of an attempt, or else when to look again. */
export type Judgement = { entry: Entry } | { wakeAt: number };

export function judgeAttempt(state: StepState, live: LiveAttempt, facts: WorkerFacts, now: number): Judgement {
  const { sighting } = facts;
  if (sighting?.state === 'lost') return { entry: loseAttempt(state, sighting.cause, now) };
  if (sighting?.state === 'crashed') {
    return { entry: failAttempt(state, { ...sighting.cause, retryable: sighting.retryable }, now) };
  }
  return live.assigned ? judgeWork(state, live.assigned.at, facts, now) : judgeStart(state, live, facts, now);
}

function judgeWork(state: StepState, assignedAt: number, facts: WorkerFacts, now: number): Judgement {
  const { silentSince, returnedAt = -Infinity } = facts;
  const timeoutAt = assignedAt + state.step.timeoutMs;
  const lostAt = (silentSince ?? Infinity) + SILENCE_MS;
  if (now >= lostAt) {
    const message = `its worker has not been heard from for ${formatDuration(SILENCE_MS)}`;
    return { entry: loseAttempt(state, { reason: 'WorkerLost', message }, now) };
  }
  const overdueAt = Math.max(timeoutAt, (silentSince ?? returnedAt) + DELIVERY_MS);
  if (now < overdueAt) return { wakeAt: Math.min(overdueAt, lostAt) };
  const message = `it worked for longer than its timeout of ${formatDuration(state.step.timeoutMs)}. Raise "timeout", or split the step.`;
  return { entry: failAttempt(state, { reason: 'Timeout', message, retryable: true }, now) };
}

function judgeStart(
  state: StepState,
  live: LiveAttempt,
  { sighting, silentSince }: WorkerFacts,
  now: number,
): Judgement {
  const cause = sighting?.state === 'heldUp' ? sighting.cause : undefined;
  if (sighting && cause?.reason !== live.heldUp?.reason) {
    return { entry: { kind: 'HeldUp', step: live.step, attempt: live.number, cause } };
  }
  if (live.heldUp?.reason === QUOTA) return { wakeAt: Infinity };
  const deadline = Math.max(live.waitingSince, silentSince ?? 0) + state.step.startTimeoutMs;
  if (now < deadline) return { wakeAt: deadline };
  const why =
    sighting?.state === 'running'
      ? 'it runs, but has not reached the controller. A NetworkPolicy that blocks the way is a likely cause.'
      : (cause?.message ?? 'raise "startTimeout" if it needs longer.');
  const message = `its worker did not start within ${formatDuration(state.step.startTimeoutMs)}: ${why}`;
  return { entry: failAttempt(state, { reason: 'StartTimeout', message, retryable: false }, now) };
}
