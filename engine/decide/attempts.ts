import { getKindInfo } from '../../core/api/step-kinds.ts';
import { backoff, formatDuration } from '../../core/clock.ts';
import type { AttemptFailure } from '../../core/run/assignment.ts';
import type { EventOfKind, RunEvent } from '../../core/run/events.ts';
import { buildTimeoutCause, type Cause } from '../../core/run/report.ts';
import { getStep, type LiveAttempt, type StepState, type WorkerState } from '../../core/run/run.ts';
import type { WorkerStatus } from '../launcher.ts';
import { isDue, type DecisionContext, type ObservedWorker } from './context.ts';

/** How long a worker may be disconnected. It outlasts a restart of the API server, which authenticates workers. */
const MAX_DISCONNECTED_MS = 90_000;

/** A worker that is disconnected or has just reconnected may hold a result, and gets this long to deliver it. */
const DELIVERY_GRACE_MS = 10_000;

/** The heartbeat interval, as a fraction of the attempt's timeout. */
const HEARTBEAT_FRACTION = 0.1;
const MIN_HEARTBEAT_MS = 10_000;

/** A step may lose this many workers without using up a retry. */
const FREE_LOSSES = 10;

type WorkerEnd = Extract<WorkerStatus, { state: 'lost' | 'crashed' }>;

/** Checks each worker and its attempts for crashes, loss, blocked starts and timeouts. */
export function checkWorkers(context: DecisionContext): RunEvent[] {
  const { run, observed, now } = context;
  const events: RunEvent[] = [];
  for (const worker of run.workers.values()) {
    const seen = observed.workers.get(worker.number) ?? { disconnectedAt: now };
    const end = detectWorkerEnd(worker, seen, context);
    if (end) events.push(...failWorkerAttempts(worker, end, context));
    for (const live of end ? [] : worker.attempts) {
      const event = live.assigned ? checkTimeout(live, seen, context) : checkStart(live, seen, context);
      if (event) events.push(event);
    }
  }
  return events;
}

function detectWorkerEnd(worker: WorkerState, seen: ObservedWorker, context: DecisionContext): WorkerEnd | undefined {
  const { status, disconnectedAt } = seen;
  if (status?.state === 'lost' || status?.state === 'crashed') return status;
  if (worker.instance === undefined || disconnectedAt === undefined) return undefined;
  if (!isDue(disconnectedAt + MAX_DISCONNECTED_MS, context)) return undefined;
  const message = `its worker has not been heard from for ${formatDuration(MAX_DISCONNECTED_MS)}`;
  return { state: 'lost', cause: { reason: 'WorkerLost', message } };
}

/** If a worker crashes with several attempts, the one at fault is unknown, so none of them uses up a retry. */
function failWorkerAttempts(worker: WorkerState, end: WorkerEnd, { run, now }: DecisionContext): RunEvent[] {
  const events = [...worker.attempts].map((live): RunEvent => {
    const state = getStep(run, live.step);
    if (end.state === 'lost' || (end.retryable && worker.attempts.size > 1)) return loseAttempt(state, end.cause, now);
    return failAttempt(state, { ...end.cause, retryable: end.retryable }, now);
  });
  const endsWithAttempt = worker.step !== undefined && events.length > 0;
  return endsWithAttempt ? events : [...events, { kind: 'WorkerReleased', worker: worker.number, lost: true }];
}

function checkTimeout(live: LiveAttempt, seen: ObservedWorker, context: DecisionContext): RunEvent | undefined {
  const { run, now } = context;
  if (live.queuedAt !== undefined || run.schedulingPause?.reason === 'StorageUnavailable') return undefined;
  const state = getStep(run, live.step);
  // A script's worker reports the timeout itself, together with the script's output.
  const graceMs = getKindInfo(state.step).runsScript ? DELIVERY_GRACE_MS : 0;
  const timeoutAt = (live.assigned?.at ?? now) + live.pausedMs + state.step.timeoutMs + graceMs;
  const deliveryEndsAt = (seen.disconnectedAt ?? seen.reconnectedAt ?? -Infinity) + DELIVERY_GRACE_MS;
  if (!isDue(Math.max(timeoutAt, deliveryEndsAt), context)) return undefined;
  return failAttempt(state, { ...buildTimeoutCause(state.step.timeoutMs), retryable: true }, now);
}

function checkStart(live: LiveAttempt, seen: ObservedWorker, context: DecisionContext): RunEvent | undefined {
  const { run, now } = context;
  const { status, disconnectedAt, instance } = seen;
  const attempt = { step: live.step, attempt: live.number };
  if (run.suspended || context.observed.failing)
    return { kind: 'StepSuspended', ...attempt, reason: 'Suspended', message: '', warnings: [] };
  if (instance !== undefined) return undefined;
  const cause = status?.state === 'blocked' ? status.cause : undefined;
  if (status && cause?.reason !== live.startBlocked?.reason) return { kind: 'StartBlocked', ...attempt, cause };
  if (live.startBlocked?.reason === 'QuotaExceeded') return undefined;
  const state = getStep(run, live.step);
  const deadline = Math.max(live.waitingSince, disconnectedAt ?? 0) + state.step.startTimeoutMs;
  if (!isDue(deadline, context)) return undefined;
  const why =
    status?.state === 'running'
      ? 'it runs, but has not reached the controller. A NetworkPolicy that blocks the way is a likely cause.'
      : (cause?.message ?? 'raise "startTimeout" if it needs longer.');
  const message = `its worker did not start within ${formatDuration(state.step.startTimeoutMs)}: ${why}`;
  return failAttempt(state, { reason: 'StartTimeout', message, retryable: false }, now);
}

/**
 * Writes an empty event during a long silent attempt. A new leader cannot know when the last one stopped, so it credits
 * attempts with all the time since the last event. The heartbeat bounds that credit.
 */
export function writeHeartbeat(context: DecisionContext): RunEvent[] {
  const { run, now } = context;
  for (const { live, step } of run.schedulingPause ? [] : run.running) {
    if (!live?.assigned || live.queuedAt !== undefined) continue;
    const dueAt = (run.lastEventAt ?? now) + Math.max(MIN_HEARTBEAT_MS, step.timeoutMs * HEARTBEAT_FRACTION);
    if (isDue(dueAt, context)) return [{ kind: 'AttemptUpdated', step: live.step, attempt: live.number }];
  }
  return [];
}

/** Fails the step's attempt. It schedules another if the failure is retryable and the step has retries left. */
export function failAttempt(state: StepState, failure: AttemptFailure, now: number): EventOfKind<'Failed'> {
  const spent = state.failures.length - state.retryBaseline;
  const again = failure.retryable && spent < state.step.retries;
  const retryAt = again ? now + backoff(spent + 1, 500, 30_000) : undefined;
  const attempt = { step: state.step.spec.id, attempt: state.attempts };
  return { kind: 'Failed', ...attempt, failure, lost: false, retryAt, warnings: [] };
}

function loseAttempt(state: StepState, cause: Cause, now: number): EventOfKind<'Failed'> {
  const event = failAttempt(state, { ...cause, retryable: true }, now);
  return state.losses < FREE_LOSSES ? { ...event, lost: true, retryAt: now } : event;
}

/** Fails a step for a cause that another attempt could not fix. */
export function failStep(state: StepState, cause: Cause): EventOfKind<'Failed'> {
  return failAttempt(state, { ...cause, retryable: false }, 0);
}
