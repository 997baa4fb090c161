// How a step moves between the run's indexes. Only the fold moves one.
import { KiB } from '../limits.ts';
import { isShareable, isTask, itemId } from '../workflow/step.ts';
import type { Step } from '../workflow/step.ts';
import { sizeOf } from './blob.ts';
import { gateOf, hasTooManyFailures } from './gates.ts';
import { shownTo } from './lineage.ts';
import { stepOf } from './run.ts';
import type { Run, StepPhase, StepState } from './run.ts';
import { nothingSpent, settle } from './spending.ts';

export const hasEndedStep = ({ phase }: StepState): boolean => phase !== 'Pending' && phase !== 'Running';

function addStep(run: Run, step: Step, at: number): StepState {
  const state: StepState = {
    step,
    phase: 'Pending',
    since: at,
    dependants: [],
    unmet: 0,
    idle: 0,
    underWay: false,
    cleared: false,
    attempts: 0,
    waitCount: 0,
    decisions: [],
    replies: [],
    failures: [],
    forgiven: 0,
    losses: 0,
    checkpoints: [],
    turns: 0,
    usage: nothingSpent(),
  };
  run.steps.set(step.spec.id, state);
  if (isTask(step)) run.tasks++;
  return state;
}

export function addSteps(run: Run, steps: readonly Step[], at: number): void {
  for (const state of steps.map((step) => addStep(run, step, at))) {
    for (const dependency of state.step.dependsOn.map((id) => stepOf(run, id))) {
      dependency.dependants.push(state);
      if (dependency.phase !== 'Succeeded') state.unmet++;
      if (!dependency.underWay) state.idle++;
    }
    offer(run, state, at);
  }
}

/** What an item has from its fan. */
export function itemOf(of: StepState, value: string, index: number): Pick<StepState, 'step' | 'item' | 'replies'> {
  const { when: _when, approval: _approval, forEach: _forEach, onFailure: _onFailure, ...step } = of.step;
  const spec = { ...step.spec, id: itemId(step.spec.id, index) };
  return { step: { ...step, spec }, item: { of, value }, replies: [...of.replies] };
}

export function fanOut(run: Run, of: StepState, values: readonly string[], at: number): void {
  const items = values.map((value, index) => {
    const item = itemOf(of, value, index);
    return Object.assign(addStep(run, item.step, at), item);
  });
  Object.assign(of, { phase: 'Running', since: at, startedAt: at, fan: { items, open: items.length, failed: 0 } });
  for (const state of [of, ...items]) offer(run, state, at);
}

/** A step that is shown more than this would take the memory of the many others in a shared worker. */
const SHARED_INPUT_BYTES = 256 * KiB;

/** Nobody knows which step ran a shared worker out of memory, so each of them goes on in a worker of its own. */
export function isShared(run: Run, state: StepState): boolean {
  if (run.started?.policy?.pods !== 'Shared' || !isShareable(state.step) || state.cause?.reason === 'OOMKilled')
    return false;
  return shownTo(run, state).reduce((sum, { output }) => sum + sizeOf(output), 0) <= SHARED_INPUT_BYTES;
}

/** Ends the step's attempt. A worker of its own ends with it. */
export function endAttempt(run: Run, state: StepState, at: number): void {
  const { live } = state;
  if (!live) return;
  settle(run.ledger, live.reservation, 'lost', at);
  const worker = run.workers.get(live.worker);
  worker?.attempts.delete(live);
  if (worker?.step !== undefined) run.workers.delete(live.worker);
  state.live = undefined;
}

/** Takes the step out of every index, and ends its attempt and its wait. */
export function withdraw(run: Run, state: StepState, at: number): void {
  endAttempt(run, state, at);
  const { next, gated, ready, running, asking, unfunded } = run;
  for (const index of [next, gated, ready.own, ready.shared, running, asking, unfunded]) index.delete(state);
  if (state.wait) state.since = at;
  state.wait = undefined;
}

/** Puts a step that has no attempt and no wait in the index for what it needs next. */
export function offer(run: Run, state: StepState, at: number): void {
  withdraw(run, state, at);
  setUnderWay(run, state, state.fan !== undefined);
  if (state.unmet > 0) return foresee(run, state);
  if (state.fan && state.fan.open > 0) return;
  state.readyAt = at;
  if (gateOf(run, state)) run.gated.add(state);
  else run.ready[isShared(run, state) ? 'shared' : 'own'].add(state);
}

export function setUnderWay(run: Run, state: StepState, underWay: boolean): void {
  if (state.underWay === underWay) return;
  state.underWay = underWay;
  for (const dependant of state.dependants) {
    dependant.idle += underWay ? -1 : 1;
    foresee(run, dependant);
  }
}

/** A step with a gate may never need a worker, so none is started early for it. In a rerun every step has one. */
function foresee(run: Run, state: StepState): void {
  const { step, phase, idle, unmet, hired } = state;
  const gated = step.when || step.forEach || step.approval !== undefined || run.started?.rerun;
  const plain = !gated && !(run.started?.policy?.pods === 'Shared' && isShareable(step));
  if (plain && phase === 'Pending' && idle === 0 && unmet > 0 && hired === undefined) run.next.add(state);
  else run.next.delete(state);
}

export function endStep(run: Run, state: StepState, phase: StepPhase, at: number): void {
  withdraw(run, state, at);
  Object.assign(state, { phase, since: at, finishedAt: at, trouble: undefined });
  setUnderWay(run, state, false);
  const of = state.item?.of;
  if (!of?.fan) return;
  of.fan.open--;
  if (phase === 'Failed') of.fan.failed++;
  if (phase === 'Failed' && hasTooManyFailures(of)) {
    const unstarted = of.fan.items.filter((item) => !hasEndedStep(item) && !run.running.has(item));
    for (const item of unstarted) endStep(run, item, 'Cancelled', at);
  }
  if (of.fan.open === 0 && !hasEndedStep(of)) offer(run, of, at);
}

/** Lets the dependants of an ended step go on. */
export function release(run: Run, state: StepState, at: number): void {
  setUnderWay(run, state, true);
  for (const dependant of state.dependants) if (--dependant.unmet === 0) offer(run, dependant, at);
}

/** Gives a step its retries back. It keeps its checkpoints, and a fan keeps the items that it can. */
export function reopen(run: Run, state: StepState, at: number): void {
  const { fan } = state;
  const withFailed = state.phase !== 'Cancelled' || hasTooManyFailures(state);
  Object.assign(state, { phase: fan ? 'Running' : 'Pending', since: at, finishedAt: undefined, cause: undefined });
  Object.assign(state, { forgiven: state.failures.length, losses: 0, trouble: undefined, rejections: undefined });
  // A rerun's step that never began is compared anew, so that whoever had to agree to it is asked again.
  if (!fan && state.attempts === 0) state.differences = undefined;
  for (const item of fan?.items ?? []) {
    if (!fan || !(item.phase === 'Cancelled' || (item.phase === 'Failed' && withFailed))) continue;
    fan.open++;
    if (item.phase === 'Failed') fan.failed--;
    reopen(run, item, at);
  }
  offer(run, state, at);
}
