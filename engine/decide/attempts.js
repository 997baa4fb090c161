import { backoff, formatDuration } from '../../core/clock.ts';
import { buildTimeoutCause, QUOTA, STORAGE_UNAVAILABLE } from '../../core/run/report.ts';
import { getStep } from '../../core/run/run.ts';
import { isDue } from './context.ts';
/** How long a worker may be without a stream. It outlasts a restart of the API server, which proves its identity. */
const MAX_DISCONNECTED_MS = 90000;
/** A worker that is away or just back may hold a result, as after a controller's outage. It has this long to deliver it. */
const DELIVERY_GRACE_MS = 10000;
/** While an attempt runs, the log is silent for no more than this share of its timeout, or this time if that is longer. */
const HEARTBEAT_SHARE = 0.1;
const MIN_HEARTBEAT_MS = 10000;
/** What has become of each worker, and of its attempts. */
export function checkWorkers(context) {
    const { run, observed, now } = context;
    const entries = [];
    for (const worker of run.workers.values()) {
        const observedWorker = observed.workers.get(worker.number) ?? { disconnectedAt: now };
        const end = detectWorkerEnd(worker, observedWorker, context);
        if (end)
            entries.push(...failWorkerAttempts(worker, end, context));
        for (const live of end ? [] : worker.attempts) {
            const entry = live.assigned
                ? checkTimeout(live, live.assigned.at, observedWorker, context)
                : checkStart(live, observedWorker, context);
            if (entry)
                entries.push(entry);
        }
    }
    return entries;
}
/**
 * A takeover excuses the time since the log's last entry, as nobody knows when the last controller stopped. This
 * empty entry keeps a long silent attempt from having that time over again.
 */
export function writeHeartbeat(context) {
    const { run, now } = context;
    for (const { live, step } of run.schedulingPause ? [] : run.running) {
        if (!live?.assigned || live.queuedAt !== undefined)
            continue;
        const dueAt = (run.lastEventAt ?? now) + Math.max(MIN_HEARTBEAT_MS, step.timeoutMs * HEARTBEAT_SHARE);
        if (isDue(dueAt, context))
            return [{ kind: 'Noted', step: live.step, attempt: live.number }];
    }
    return [];
}
function detectWorkerEnd({ instance }, { status, disconnectedAt }, context) {
    if (status?.state === 'lost' || status?.state === 'crashed')
        return status;
    if (instance === undefined || disconnectedAt === undefined)
        return undefined;
    if (!isDue(disconnectedAt + MAX_DISCONNECTED_MS, context))
        return undefined;
    const message = `its worker has not been heard from for ${formatDuration(MAX_DISCONNECTED_MS)}`;
    return { state: 'lost', cause: { reason: 'WorkerLost', message } };
}
/** Nobody knows which of several attempts crashed their worker, so that spends no retry of theirs. */
function failWorkerAttempts({ number, step, attempts }, end, { run, now }) {
    const ended = [...attempts].map((live) => {
        const state = getStep(run, live.step);
        const blameless = end.state === 'lost' || (end.retryable && attempts.size > 1);
        return blameless
            ? loseAttempt(state, end.cause, now)
            : failAttempt(state, { ...end.cause, retryable: end.retryable }, now);
    });
    return step !== undefined && ended.length > 0 ? ended : [...ended, { kind: 'Released', worker: number, gone: true }];
}
function checkTimeout(live, assignedAt, observedWorker, context) {
    const { run, now } = context;
    if (live.queuedAt !== undefined || run.schedulingPause?.reason === STORAGE_UNAVAILABLE)
        return undefined;
    const state = getStep(run, live.step);
    // A script's worker reports the timeout itself, with what the script printed.
    const graceMs = state.step.work.kind === 'script' ? DELIVERY_GRACE_MS : 0;
    const timeoutAt = assignedAt + live.pausedMs + state.step.timeoutMs + graceMs;
    const overdueAt = Math.max(timeoutAt, (observedWorker.disconnectedAt ?? observedWorker.reconnectedAt ?? -Infinity) + DELIVERY_GRACE_MS);
    if (!isDue(overdueAt, context))
        return undefined;
    return failAttempt(state, { ...buildTimeoutCause(state.step.timeoutMs), retryable: true }, now);
}
function checkStart(live, observedWorker, context) {
    const { run, now } = context;
    const { status, disconnectedAt, instance } = observedWorker;
    const attempt = { step: live.step, attempt: live.number };
    if (run.suspended || context.observed.failing)
        return { kind: 'Parked', ...attempt, reason: 'Suspended', message: '', warnings: [] };
    if (instance !== undefined)
        return undefined;
    const cause = status?.state === 'heldUp' ? status.cause : undefined;
    if (status && cause?.reason !== live.startBlocked?.reason)
        return { kind: 'HeldUp', ...attempt, cause };
    if (live.startBlocked?.reason === QUOTA)
        return undefined;
    const state = getStep(run, live.step);
    const deadline = Math.max(live.waitingSince, disconnectedAt ?? 0) + state.step.startTimeoutMs;
    if (!isDue(deadline, context))
        return undefined;
    const why = status?.state === 'running'
        ? 'it runs, but has not reached the controller. A NetworkPolicy that blocks the way is a likely cause.'
        : (cause?.message ?? 'raise "startTimeout" if it needs longer.');
    const message = `its worker did not start within ${formatDuration(state.step.startTimeoutMs)}: ${why}`;
    return failAttempt(state, { reason: 'StartTimeout', message, retryable: false }, now);
}
/** So many lost workers a step spend no retry. */
const FREE_LOSSES = 10;
/** Ends the step's attempt, and gives it another if it has a retry left and one could help. */
export function failAttempt(state, failure, now) {
    const spent = state.failures.length - state.retryBaseline;
    const again = failure.retryable && spent < state.step.retries;
    return {
        kind: 'Failed',
        step: state.step.spec.id,
        attempt: state.attempts,
        failure,
        lost: false,
        retryAt: again ? now + backoff(spent + 1, 500, 30000) : undefined,
        warnings: [],
    };
}
function loseAttempt(state, cause, now) {
    const entry = failAttempt(state, { ...cause, retryable: true }, now);
    return state.losses < FREE_LOSSES ? { ...entry, lost: true, retryAt: now } : entry;
}
/** Fails a step for a cause that no worker could mend. */
export function failStep(state, cause) {
    return failAttempt(state, { ...cause, retryable: false }, 0);
}
