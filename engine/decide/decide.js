import { formatDuration } from '../../core/clock.ts';
import { findDebtSuspension } from '../../core/run/debt.ts';
import { formatCount } from '../../core/text.ts';
import { checkWorkers, writeHeartbeat } from './attempts.ts';
import { isDue, toDerivationKey, } from './context.ts';
import { assignAttempts, launchAttempts } from './launch.ts';
import { grantModelCalls } from './model-calls.ts';
import { resolvePreconditions } from './preconditions.ts';
import { prewarmWorkers } from './prewarm.ts';
export const DEADLINE_EXCEEDED = 'DeadlineExceeded';
/** Each sees the entries of those before it applied: a failure, for one, may stop further steps. */
const STAGES = [
    syncSchedulingPause,
    checkWorkers,
    failOnceIdle,
    suspendForDebt,
    resolvePreconditions,
    launchAttempts,
    assignAttempts,
    endRun,
    grantModelCalls,
    prewarmWorkers,
    writeHeartbeat,
];
/**
 * What follows from the run's log and the facts. It is pure, and looks only at the steps that are running or next.
 * The caller applies the entries and asks again; once there are none, the actions and the wake-up hold.
 */
export function decide(run, observed, now) {
    const derivations = [];
    let wakeAt = Infinity;
    const context = {
        run,
        observed,
        now,
        wake: (at) => void (wakeAt = Math.min(wakeAt, at)),
        derive(derivation) {
            const key = toDerivationKey(derivation);
            if (!observed.derived.has(key))
                derivations.push({ kind: 'derive', ...derivation });
            return observed.derived.get(key) ?? [];
        },
    };
    for (const stage of run.started && !run.finished ? STAGES : []) {
        const entries = stage(context);
        if (entries.length > 0)
            return { entries, actions: [] };
    }
    const actions = [...buildWorkerActions(run, observed), ...derivations];
    return { entries: [], actions, wakeAt: Number.isFinite(wakeAt) ? wakeAt : undefined };
}
function failOnceIdle({ run, observed: { failing } }) {
    if (!failing || [...run.running].some(({ live }) => live))
        return [];
    return [{ kind: 'Finished', phase: 'Failed', cause: failing }];
}
function syncSchedulingPause({ run, observed }) {
    const pause = observed.failing ?? observed.schedulingPause;
    const same = pause?.reason === run.schedulingPause?.reason && pause?.message === run.schedulingPause?.message;
    return same ? [] : [{ kind: 'Held', cause: pause }];
}
function endRun(context) {
    const { run } = context;
    if (run.running.size > 0 || run.awaitingExpansion.size > 0)
        return checkDeadline(context);
    const [first] = run.failed;
    if (first) {
        const others = run.failed.size > 1 ? ` (${formatCount(run.failed.size - 1, 'other step')} failed too)` : '';
        const message = `step "${first.step.spec.id}" failed: ${first.cause?.message}${others}`;
        return [{ kind: 'Finished', phase: 'Failed', cause: { reason: first.cause?.reason ?? 'StepFailed', message } }];
    }
    const { awaitingPrecondition, ready, awaitingInput, awaitingBudget } = run;
    if ([awaitingPrecondition, ready.own, ready.shared, awaitingInput, awaitingBudget].some(({ size }) => size > 0))
        return checkDeadline(context);
    return [{ kind: 'Finished', phase: 'Succeeded', cause: { reason: 'Succeeded', message: describeSuccess(run) } }];
}
function checkDeadline(context) {
    const { run } = context;
    if (run.deadline === undefined || run.suspended || !isDue(run.deadline, context))
        return [];
    return [buildDeadlineExceeded(run)];
}
function describeSuccess({ steps }) {
    const countPhase = (wanted) => [...steps.values()].filter(({ phase }) => phase === wanted).length;
    const [skipped, failed] = [countPhase('Skipped'), countPhase('Failed')];
    const others = [skipped > 0 && `${skipped} skipped`, failed > 0 && `${failed} failed, as allowed`].filter(Boolean);
    return others.length > 0 ? `every required step has succeeded (${others.join('; ')})` : 'every step has succeeded';
}
/** Launches come first: they are what the run waits for. */
function buildWorkerActions(run, observed) {
    const actions = [];
    for (const worker of run.workers.keys())
        if (!observed.workers.has(worker))
            actions.push({ kind: 'launch', worker });
    for (const worker of observed.workers.keys())
        if (!run.workers.has(worker))
            actions.push({ kind: 'stop', worker });
    return actions;
}
/** Suspends a run whose debt calls for a person. One that is about to end is left to end, and is suspended if retried. */
export function suspendForDebt({ run }) {
    const cause = findDebtSuspension(run.tally);
    if (!cause || run.finished || run.failed.size > 0 || !hasWorkLeft(run))
        return [];
    const { reason, message: note } = cause;
    return [{ kind: 'Commanded', id: `halt-${run.commands.size}`, action: 'Suspend', reason, note }];
}
function hasWorkLeft({ running, awaitingPrecondition, ready, awaitingInput, awaitingBudget, awaitingExpansion, }) {
    for (const index of [
        running,
        awaitingPrecondition,
        ready.own,
        ready.shared,
        awaitingInput,
        awaitingBudget,
        awaitingExpansion,
    ]) {
        for (const { step } of index)
            if (step.work.kind !== 'patch')
                return true;
    }
    return false;
}
/** Ends a run that is past its timeout. */
export function buildDeadlineExceeded({ started }) {
    const timeout = formatDuration(started?.policy?.timeoutMs ?? 0);
    const message = `the run has passed its timeout of ${timeout}. Retry it to go on for as long again, or raise "timeout".`;
    return { kind: 'Finished', phase: 'Failed', cause: { reason: DEADLINE_EXCEEDED, message } };
}
