// Moves steps between the run's indexes. Only replay may call the functions that modify a run.
import { isShareable, isUserStep } from '../api/step-kinds.ts';
import { toItemId, type Step } from '../api/step.ts';
import { KiB } from '../limits.ts';
import { getPayloadBytes } from './payload.ts';
import { findPrecondition, hasTooManyFailures } from './preconditions.ts';
import { getInputSteps, getStep, getWaitingSteps, type Run, type StepPhase, type StepState } from './run.ts';
import { createEmptyUsage, settleCall } from './spending.ts';

export function addSteps(run: Run, steps: readonly Step[], at: number): void {
  for (const state of steps.map((step) => addStep(run, step, at))) {
    for (const dependency of state.step.dependsOn.map((id) => getStep(run, id))) {
      dependency.dependants.push(state);
      if (dependency.phase !== 'Succeeded') state.unmetDependencies++;
      if (!dependency.active) state.inactiveDependencies++;
    }
    enqueueStep(run, state, at);
  }
}

function addStep(run: Run, step: Step, at: number): StepState {
  const state: StepState = {
    step,
    phase: 'Pending',
    since: at,
    dependants: [],
    unmetDependencies: 0,
    inactiveDependencies: 0,
    active: false,
    conditionMet: false,
    attempts: 0,
    waitCount: 0,
    decisions: [],
    replies: [],
    failures: [],
    retryBaseline: 0,
    losses: 0,
    checkpoints: [],
    turns: 0,
    usage: createEmptyUsage(),
  };
  run.steps.set(step.spec.id, state);
  if (isUserStep(step)) run.taskCount++;
  return state;
}

/** Builds the fields that an item inherits from its fan. */
export function buildItem(of: StepState, value: string, index: number): Pick<StepState, 'step' | 'item' | 'replies'> {
  const { when: _when, approval: _approval, forEach: _forEach, onFailure: _onFailure, ...step } = of.step;
  const spec = { ...step.spec, id: toItemId(step.spec.id, index) };
  return { step: { ...step, spec }, item: { of, value }, replies: [...of.replies] };
}

export function fanOut(run: Run, of: StepState, values: readonly string[], at: number): void {
  const items = values.map((value, index) => {
    const item = buildItem(of, value, index);
    return Object.assign(addStep(run, item.step, at), item);
  });
  Object.assign(of, { phase: 'Running', since: at, startedAt: at, fan: { items, open: items.length, failed: 0 } });
  for (const state of [of, ...items]) enqueueStep(run, state, at);
}

/** Ends the step's attempt. A dedicated worker ends with it. */
export function endAttempt(run: Run, state: StepState, at: number): void {
  const { live } = state;
  if (!live) return;
  settleCall(run.ledger, live.reservation, 'lost', at);
  const worker = run.workers.get(live.worker);
  worker?.attempts.delete(live);
  if (worker?.step !== undefined) run.workers.delete(live.worker);
  state.live = undefined;
}

/** Removes the step from every index, and ends its attempt and its wait. */
export function dequeueStep(run: Run, state: StepState, at: number): void {
  endAttempt(run, state, at);
  for (const index of [run.prewarmCandidates, run.running, ...getWaitingSteps(run)]) index.delete(state);
  if (state.wait) state.since = at;
  state.wait = undefined;
}

/** Ends any attempt or wait of the step, and puts it in the index for what it needs next. */
export function enqueueStep(run: Run, state: StepState, at: number): void {
  dequeueStep(run, state, at);
  setActive(run, state, state.fan !== undefined);
  if (state.unmetDependencies > 0) return updatePrewarm(run, state);
  if (state.fan && state.fan.open > 0) return;
  state.readyAt = at;
  if (findPrecondition(run, state)) run.awaitingPrecondition.add(state);
  else run.ready[usesSharedWorker(run, state) ? 'shared' : 'own'].add(state);
}

export function setActive(run: Run, state: StepState, active: boolean): void {
  if (state.active === active) return;
  state.active = active;
  for (const dependant of state.dependants) {
    dependant.inactiveDependencies += active ? -1 : 1;
    updatePrewarm(run, dependant);
  }
}

/** A step with a precondition, which in a rerun is every step, may never need a worker, so none is prewarmed. */
function updatePrewarm(run: Run, state: StepState): void {
  const { step, phase, inactiveDependencies, unmetDependencies, prewarmedWorker } = state;
  const hasPrecondition = step.when || step.forEach || step.approval !== undefined || run.started?.rerun;
  const needsOwnWorker = !hasPrecondition && !(run.started?.policy?.pods === 'Shared' && isShareable(step));
  const isNext = phase === 'Pending' && inactiveDependencies === 0 && unmetDependencies > 0;
  if (needsOwnWorker && isNext && prewarmedWorker === undefined) run.prewarmCandidates.add(state);
  else run.prewarmCandidates.delete(state);
}

export function endStep(run: Run, state: StepState, phase: StepPhase, at: number): void {
  dequeueStep(run, state, at);
  Object.assign(state, { phase, since: at, finishedAt: at, problem: undefined });
  setActive(run, state, false);
  const of = state.item?.of;
  if (!of?.fan) return;
  of.fan.open--;
  if (phase === 'Failed') of.fan.failed++;
  if (phase === 'Failed' && hasTooManyFailures(of)) {
    const unstarted = of.fan.items.filter((item) => !hasStepEnded(item) && !run.running.has(item));
    for (const item of unstarted) endStep(run, item, 'Cancelled', at);
  }
  if (of.fan.open === 0 && !hasStepEnded(of)) enqueueStep(run, of, at);
}

/** Lets the dependants of an ended step proceed. */
export function releaseDependants(run: Run, state: StepState, at: number): void {
  setActive(run, state, true);
  for (const dependant of state.dependants) if (--dependant.unmetDependencies === 0) enqueueStep(run, dependant, at);
}

/** Resets a step's retries. It keeps its checkpoints, and a fan keeps the items that need not run again. */
export function reopenStep(run: Run, state: StepState, at: number): void {
  const { fan } = state;
  const withFailed = state.phase !== 'Cancelled' || hasTooManyFailures(state);
  Object.assign(state, { phase: fan ? 'Running' : 'Pending', since: at, finishedAt: undefined, cause: undefined });
  Object.assign(state, { retryBaseline: state.failures.length, losses: 0, problem: undefined, rejections: undefined });
  // In a rerun, a step that never started is compared again, so that any approval it needs is requested again.
  if (!fan && state.attempts === 0) state.differences = undefined;
  for (const item of fan?.items ?? []) {
    if (!fan || !(item.phase === 'Cancelled' || (item.phase === 'Failed' && withFailed))) continue;
    fan.open++;
    if (item.phase === 'Failed') fan.failed--;
    reopenStep(run, item, at);
  }
  enqueueStep(run, state, at);
}

export const hasStepEnded = ({ phase }: StepState): boolean => phase !== 'Pending' && phase !== 'Running';

/** A step with more input than this would use memory that the many other steps in a shared worker need. */
const SHARED_INPUT_BYTES = 256 * KiB;

/** After a shared worker runs out of memory, the step at fault is unknown, so each gets a dedicated worker. */
export function usesSharedWorker(run: Run, state: StepState): boolean {
  if (run.started?.policy?.pods !== 'Shared' || !isShareable(state.step) || state.cause?.reason === 'OOMKilled')
    return false;
  return getInputSteps(run, state).reduce((sum, { output }) => sum + getPayloadBytes(output), 0) <= SHARED_INPUT_BYTES;
}
