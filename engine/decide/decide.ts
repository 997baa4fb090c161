import { getKindInfo } from '../../core/api/step-kinds.ts';
import { formatDuration } from '../../core/clock.ts';
import { findDebtSuspension } from '../../core/run/debt.ts';
import type { EventOfKind, RunEvent } from '../../core/run/events.ts';
import { getWaitingSteps, type Run } from '../../core/run/run.ts';
import { formatCount } from '../../core/text.ts';
import { checkWorkers, writeHeartbeat } from './attempts.ts';
import { isDue, toDerivationKey, type DecisionContext, type Derivation, type ObservedState } from './context.ts';
import { assignAttempts, launchAttempts } from './launch.ts';
import { grantModelCalls } from './model-calls.ts';
import { resolvePreconditions } from './preconditions.ts';
import { prewarmWorkers } from './prewarm.ts';

/** The caller must commit the events before it performs the actions. */
export interface Decision {
  events: RunEvent[];
  actions: DecisionAction[];
  wakeAt?: number;
}

export type DecisionAction = { kind: 'launch' | 'stop'; worker: number } | ({ kind: 'derive' } & Derivation);

/** In order. Each stage sees the events of earlier ones applied, so a failure, for example, stops launches. */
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
 * Decides what happens next, from the run's state and the observed state. It is pure, and looks only at steps that are
 * running or about to. The caller applies the returned events and calls it again. Once there are no events, the actions
 * and the wake-up time are final.
 */
export function decide(run: Run, observed: ObservedState, now: number): Decision {
  const derivations: DecisionAction[] = [];
  let wakeAt = Infinity;
  const context: DecisionContext = {
    run,
    observed,
    now,
    wake: (at) => void (wakeAt = Math.min(wakeAt, at)),
    derive(derivation) {
      const key = toDerivationKey(derivation);
      if (!observed.derived.has(key)) derivations.push({ kind: 'derive', ...derivation });
      return observed.derived.get(key) ?? [];
    },
  };
  for (const stage of run.started && !run.finished ? STAGES : []) {
    const events = stage(context);
    if (events.length > 0) return { events, actions: [] };
  }
  const actions = [...buildWorkerActions(run, observed), ...derivations];
  return { events: [], actions, wakeAt: Number.isFinite(wakeAt) ? wakeAt : undefined };
}

function syncSchedulingPause({ run, observed }: DecisionContext): RunEvent[] {
  const pause = observed.failing ?? observed.schedulingPause;
  const same = pause?.reason === run.schedulingPause?.reason && pause?.message === run.schedulingPause?.message;
  return same ? [] : [{ kind: 'SchedulingPaused', cause: pause }];
}

function failOnceIdle({ run, observed: { failing } }: DecisionContext): RunEvent[] {
  if (!failing || [...run.running].some(({ live }) => live)) return [];
  return [{ kind: 'Finished', phase: 'Failed', cause: failing }];
}

/**
 * Suspends a run that people had to correct too often, which is called clarification debt. A run that is about to
 * finish is only suspended on retry.
 */
export function suspendForDebt({ run }: { run: Run }): RunEvent[] {
  const cause = findDebtSuspension(run.tally);
  if (!cause || run.finished || run.failed.size > 0 || !hasWorkLeft(run)) return [];
  const { reason, message: note } = cause;
  return [{ kind: 'CommandReceived', id: `halt-${run.commands.size}`, action: 'Suspend', reason, note }];
}

function hasWorkLeft(run: Run): boolean {
  for (const index of [run.running, run.awaitingExpansion, ...getWaitingSteps(run)]) {
    for (const { step } of index) if (!getKindInfo(step).onlyCollectsResults) return true;
  }
  return false;
}

/** Finishes the run once no step is left to run, or at its deadline. After a failure, running steps end first. */
function endRun(context: DecisionContext): RunEvent[] {
  const { run } = context;
  if (run.running.size > 0 || run.awaitingExpansion.size > 0) return checkDeadline(context);
  const [first] = run.failed;
  if (first) {
    const others = run.failed.size > 1 ? ` (${formatCount(run.failed.size - 1, 'other step')} failed too)` : '';
    const message = `step "${first.step.spec.id}" failed: ${first.cause?.message}${others}`;
    return [{ kind: 'Finished', phase: 'Failed', cause: { reason: first.cause?.reason ?? 'StepFailed', message } }];
  }
  if (getWaitingSteps(run).some(({ size }) => size > 0)) return checkDeadline(context);
  return [{ kind: 'Finished', phase: 'Succeeded', cause: { reason: 'Succeeded', message: describeSuccess(run) } }];
}

function checkDeadline(context: DecisionContext): RunEvent[] {
  const { run } = context;
  if (run.deadline === undefined || run.suspended || !isDue(run.deadline, context)) return [];
  return [buildDeadlineExceeded(run)];
}

/** Builds the event that finishes a run which is past its timeout. */
export function buildDeadlineExceeded({ started }: Run): EventOfKind<'Finished'> {
  const timeout = formatDuration(started?.policy?.timeoutMs ?? 0);
  const message = `the run has passed its timeout of ${timeout}. Retry it to restart the timeout, or raise "timeout".`;
  return { kind: 'Finished', phase: 'Failed', cause: { reason: 'DeadlineExceeded', message } };
}

function describeSuccess({ steps }: Run): string {
  const countPhase = (wanted: string): number => [...steps.values()].filter(({ phase }) => phase === wanted).length;
  const [skipped, failed] = [countPhase('Skipped'), countPhase('Failed')];
  const others = [skipped > 0 && `${skipped} skipped`, failed > 0 && `${failed} failed, as allowed`].filter(Boolean);
  return others.length > 0 ? `every required step has succeeded (${others.join('; ')})` : 'every step has succeeded';
}

/** Launches come before stops, because the run is waiting for them. */
function buildWorkerActions(run: Run, observed: ObservedState): DecisionAction[] {
  const actions: DecisionAction[] = [];
  for (const worker of run.workers.keys()) if (!observed.workers.has(worker)) actions.push({ kind: 'launch', worker });
  for (const worker of observed.workers.keys()) if (!run.workers.has(worker)) actions.push({ kind: 'stop', worker });
  return actions;
}
