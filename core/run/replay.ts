import { expandsGraph, isUserStep } from '../api/step-kinds.ts';
import type { Commit, EventOfKind, RunEvent } from './events.ts';
import { collectRejections, hasTooManyFailures, isApproved } from './preconditions.ts';
import { applyCommand } from './replay-commands.ts';
import { applyDebt } from './replay-debt.ts';
import { createEmptyRun, getStep, type LiveAttempt, type Run, type StepState, type StepWait } from './run.ts';
import { addUsage, reserveCall, settleCall } from './spending.ts';
import {
  addSteps,
  dequeueStep,
  endAttempt,
  endStep,
  enqueueStep,
  fanOut,
  hasStepEnded,
  releaseDependants,
  setActive,
} from './transitions.ts';

/** Computes a run's state from its log. Pass `run` to continue an earlier replay. */
export function replay(commits: Iterable<Commit>, run = createEmptyRun()): Run {
  for (const { at, events } of commits) for (const event of events) applyEvent(run, event, at);
  return run;
}

/** Applies one event to the run. It validates nothing, because whatever is in the log has already happened. */
export function applyEvent(run: Run, event: RunEvent, at: number): void {
  updateState(run, event, at);
  run.lastEventAt = at;
  applyDebt(run, event, at);
  if (!('warnings' in event)) return;
  // Warnings are attributed to the fan, so that the same warning from many items is kept once.
  const state = 'step' in event ? getStep(run, event.step) : undefined;
  const id = (state?.item?.of ?? state)?.step.spec.id;
  for (const warning of event.warnings) run.warnings.add(id === undefined ? warning : `step "${id}": ${warning}`);
}

function updateState(run: Run, event: RunEvent, at: number): void {
  switch (event.kind) {
    case 'Started':
      return applyStarted(run, event, at);
    case 'LeaderChanged':
      return creditDowntime(run, at);
    case 'Expanded':
      run.awaitingExpansion.delete(getStep(run, event.from));
      run.pin = event.pin ?? run.pin;
      return addSteps(run, event.steps, at);
    case 'SchedulingPaused':
      return applySchedulingPaused(run, event, at);
    case 'ConditionMet':
      return enqueueStep(run, Object.assign(getStep(run, event.step), { conditionMet: true }), at);
    case 'ReuseMissed':
      return enqueueStep(run, Object.assign(getStep(run, event.step), { differences: event.differences }), at);
    case 'Skipped':
      return applySkipped(run, event, at);
    case 'FannedOut':
      return fanOut(run, getStep(run, event.step), event.items, at);
    case 'WorkerRequested':
      return applyWorkerRequested(run, event);
    case 'WorkerReleased':
      run.workers.delete(event.worker);
      if (event.lost) run.prewarmedLostAt = at;
      return;
    case 'Launched':
      return applyLaunched(run, event, at);
    case 'StartBlocked':
    case 'Assigned':
      return applyStartProgress(run, event, at);
    case 'ModelCallReserved':
      return applyModelCallReserved(run, event, at);
    case 'AttemptUpdated':
      return applyAttemptUpdated(run, event, at);
    case 'Checkpointed':
      return applyCheckpointed(run, event, at);
    case 'StepSuspended': {
      const { step, reason, message, suggested } = event;
      return suspendStep(run, getStep(run, step), { reason, message, suggested }, at);
    }
    case 'Succeeded':
      return applySucceeded(run, event, at);
    case 'Failed':
      return applyFailed(run, event, at);
    case 'CommandReceived':
      return applyCommand(run, event, at);
    case 'Finished':
      return applyFinished(run, event, at);
  }
}

function applyStarted(run: Run, event: EventOfKind<'Started'>, at: number): void {
  const { budget, timeoutMs } = event.policy ?? {};
  Object.assign(run, { started: { ...event, at }, pin: event.pin, budget, deadline: timeoutMs && at + timeoutMs });
  addSteps(run, event.steps, at);
}

/**
 * Controller downtime doesn't count toward step timeouts. It began at some time after the last event. Queued attempts
 * and storage outages are credited later, when the wait ends.
 */
function creditDowntime({ running, schedulingPause, lastEventAt }: Run, at: number): void {
  for (const { live } of schedulingPause?.reason === 'StorageUnavailable' ? [] : running) {
    if (live?.assigned && live.queuedAt === undefined) live.pausedMs += Math.max(0, at - (lastEventAt ?? at));
  }
}

function applySchedulingPaused(run: Run, { cause }: EventOfKind<'SchedulingPaused'>, at: number): void {
  for (const { live } of run.schedulingPause?.reason === 'StorageUnavailable' ? run.running : []) {
    if (live?.assigned) live.pausedMs += at - Math.max(run.schedulingPausedAt ?? at, live.assigned.at);
  }
  Object.assign(run, { schedulingPause: cause, schedulingPausedAt: at });
}

function applyWorkerRequested(run: Run, { worker, step }: EventOfKind<'WorkerRequested'>): void {
  run.workers.set(worker, { number: worker, step, attempts: new Set() });
  run.workersLaunched = worker;
  if (step !== undefined) run.prewarmCandidates.delete(Object.assign(getStep(run, step), { prewarmedWorker: worker }));
}

function applySkipped(run: Run, { step, cause }: EventOfKind<'Skipped'>, at: number): void {
  const state = getStep(run, step);
  endStep(run, state, 'Skipped', at);
  state.cause = cause;
  addRejections(state, collectRejections(run, state.step.dependsOn));
  releaseDependants(run, state, at);
}

function addRejections(state: StepState, ids: readonly string[]): void {
  if (ids.length > 0) state.rejections = new Set([...(state.rejections ?? []), ...ids]);
}

/** A `Suspended` step is queued again at once: the suspension belongs to the run, and may already be over. */
function suspendStep(run: Run, state: StepState, wait: StepWait, at: number): void {
  // The fan will fail whatever this item does, so do not make a user wait on it.
  if (state.item && hasTooManyFailures(state.item.of)) return endStep(run, state, 'Cancelled', at);
  state.problem = undefined;
  if (wait.reason === 'Suspended') return enqueueStep(run, state, at);
  dequeueStep(run, state, at);
  setActive(run, state, false);
  const needsInput = wait.reason !== 'BudgetSpent';
  Object.assign(state, { wait: needsInput ? { ...wait, number: ++state.waitCount } : wait, since: at });
  run[needsInput ? 'awaitingInput' : 'awaitingBudget'].add(state);
}

function applySucceeded(run: Run, event: EventOfKind<'Succeeded'>, at: number): void {
  const { step, output, masked, changes, snapshot, services, skills, concern, reused } = event;
  const state = getStep(run, step);
  endStep(run, state, 'Succeeded', at);
  const problem = concern && { health: 'Concern', ...concern };
  Object.assign(state, { output, masked, changes, snapshot, services, skills, reused, problem });
  Object.assign(state, { cause: undefined, checkpoints: [] });
  if (expandsGraph(state.step)) run.awaitingExpansion.add(state);
  releaseDependants(run, state, at);
}

function applyFailed(run: Run, { step, failure, lost, retryAt }: EventOfKind<'Failed'>, at: number): void {
  const state = getStep(run, step);
  const cause = { reason: failure.reason, message: failure.message };
  endAttempt(run, state, at);
  Object.assign(state, { cause, readyAt: retryAt });
  if (lost) state.losses++;
  else state.failures.push(failure);
  if (retryAt !== undefined) {
    const problem = failure.reason === 'Stalled' ? ({ health: 'Stalled', ...cause } as const) : undefined;
    if (state.problem?.health !== problem?.health) state.since = at;
    state.problem = problem;
    return;
  }
  const { onFailure } = state.step;
  if (onFailure === 'Ask' && failure.reason !== 'Rejected') {
    return suspendStep(run, state, { reason: 'AwaitingDecision', message: failure.message }, at);
  }
  endStep(run, state, 'Failed', at);
  // An approval that was never given, as when the step's `when` failed, blocks dependants like a rejection.
  const unapproved = state.step.approval !== undefined && !isApproved(state);
  if (failure.reason === 'Rejected' || unapproved || state.fan?.items.some(({ rejections }) => rejections)) {
    addRejections(state, [step]);
  }
  // Only a `when` that evaluated to true stops a rejection from propagating to later steps.
  if (state.step.when && !state.conditionMet) addRejections(state, collectRejections(run, state.step.dependsOn));
  if (onFailure === 'Continue' && isUserStep(state.step)) releaseDependants(run, state, at);
  else if (!state.item) run.failed.add(state);
}

/** If a step's failure ended the run, steps that never started stay Pending. Any other ending cancels them too. */
function applyFinished(run: Run, event: EventOfKind<'Finished'>, at: number): void {
  const keepsPending = event.phase === 'Failed' && run.failed.size > 0;
  Object.assign(run, { finished: { ...event, at }, suspended: undefined, schedulingPause: undefined });
  for (const state of run.steps.values()) {
    if (hasStepEnded(state) || (keepsPending && state.phase === 'Pending' && !state.wait && !state.item)) continue;
    endStep(run, state, 'Cancelled', at);
  }
  run.workers.clear();
}

function applyLaunched(run: Run, { step, attempt, worker }: EventOfKind<'Launched'>, at: number): void {
  const state = getStep(run, step);
  if (!run.running.has(state)) state.since = at;
  dequeueStep(run, state, at);
  const live = { step, number: attempt, worker, readyAt: state.readyAt ?? at, waitingSince: at };
  state.live = { ...live, sequence: 0, pausedMs: 0 };
  state.phase = 'Running';
  state.attempts = attempt;
  state.startedAt ??= at;
  run.running.add(state);
  setActive(run, state, true);
  if (!run.workers.has(worker)) {
    run.workers.set(worker, { number: worker, step, attempts: new Set() });
    run.workersLaunched = worker;
  }
  run.workers.get(worker)?.attempts.add(state.live);
}

function getAttempt(run: Run, { kind, step }: { kind: string; step: string }): { state: StepState; live: LiveAttempt } {
  const state = getStep(run, step);
  if (!state.live) throw new Error(`the run's log has a ${kind} event for step "${step}", which has no attempt`);
  return { state, live: state.live };
}

function applyStartProgress(run: Run, event: EventOfKind<'StartBlocked' | 'Assigned'>, at: number): void {
  const { state, live } = getAttempt(run, event);
  const startBlocked = event.kind === 'StartBlocked' ? event.cause : undefined;
  if (live.startBlocked?.reason === 'QuotaExceeded') live.waitingSince = at;
  if (!live.startBlocked !== !startBlocked) state.since = at;
  live.startBlocked = startBlocked;
  if (event.kind !== 'Assigned') return;
  live.assigned = { instance: event.instance, at };
  const worker = run.workers.get(live.worker);
  if (worker) worker.instance = event.instance;
}

function applyModelCallReserved(run: Run, event: EventOfKind<'ModelCallReserved'>, at: number): void {
  const { live } = getAttempt(run, event);
  live.sequence = event.sequence;
  live.reservation = reserveCall(run.ledger, event.call, at);
  live.pausedMs += at - (live.queuedAt ?? at);
  live.activity = live.queuedAt = undefined;
}

function applyAttemptUpdated(run: Run, event: EventOfKind<'AttemptUpdated'>, at: number): void {
  const { state, live } = getAttempt(run, event);
  live.sequence = event.sequence ?? live.sequence;
  live.activity = event.activity ?? live.activity;
  if (event.activity !== undefined && event.sequence === undefined) live.queuedAt ??= at;
  if (event.settled) {
    settleCall(run.ledger, live.reservation, event.settled, at);
    live.reservation = undefined;
  }
  if (event.problem === undefined) return;
  if (state.problem?.health !== event.problem?.health) state.since = at;
  state.problem = event.problem ?? undefined;
}

function applyCheckpointed(run: Run, event: EventOfKind<'Checkpointed'>, at: number): void {
  const { state, live } = getAttempt(run, event);
  const { sequence, payload, unstored, usage, stats } = event;
  live.sequence = sequence;
  live.activity = undefined;
  if (unstored) live.unstored = true;
  else state.checkpoints.push(payload);
  if (stats) state.stats = { ...state.stats, ...stats };
  if (!usage) return;
  live.answeredAt = sequence;
  settleCall(run.ledger, live.reservation, usage, at);
  live.reservation = undefined;
  addUsage(run.usage, usage);
  run.models.add(usage.model);
  for (const each of state.item ? [state, state.item.of] : [state]) {
    each.turns++;
    addUsage(each.usage, usage);
  }
}
