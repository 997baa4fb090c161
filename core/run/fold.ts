import { expands, isTask } from '../workflow/step.ts';
import type { Commit, Entry, EntryOf } from './entry.ts';
import { applyAttempt, launch } from './fold-attempt.ts';
import { applyCommand } from './fold-command.ts';
import { noticeDebt } from './fold-debt.ts';
import { hasTooManyFailures, isApproved, rejectionsOf } from './gates.ts';
import { addSteps, endAttempt, endStep, fanOut, hasEndedStep, offer, release, setUnderWay, withdraw } from './graph.ts';
import { REJECTED, STALLED, STORAGE_UNAVAILABLE } from './report.ts';
import { emptyRun, stepOf } from './run.ts';
import type { Run, StepState, Wait } from './run.ts';

export function fold(commits: Iterable<Commit>, run = emptyRun()): Run {
  for (const { at, entries } of commits) for (const entry of entries) apply(run, entry, at);
  return run;
}

/** Changes the run by one entry. It judges nothing: what the log holds has happened. */
export function apply(run: Run, entry: Entry, at: number): void {
  change(run, entry, at);
  run.latestAt = at;
  noticeDebt(run, entry, at);
  if (!('warnings' in entry)) return;
  // The items of a fan mostly warn of the same, which is kept once.
  const state = 'step' in entry ? stepOf(run, entry.step) : undefined;
  const id = (state?.item?.of ?? state)?.step.spec.id;
  for (const warning of entry.warnings) run.warnings.add(id === undefined ? warning : `step "${id}": ${warning}`);
}

function change(run: Run, entry: Entry, at: number): void {
  switch (entry.kind) {
    case 'Started':
      return start(run, entry, at);
    case 'TookOver':
      return excuseAbsence(run, at);
    case 'Expanded':
      run.unexpanded.delete(stepOf(run, entry.from));
      run.pin = entry.pin ?? run.pin;
      return addSteps(run, entry.steps, at);
    case 'Held':
      return hold(run, entry, at);
    case 'Cleared':
      return offer(run, Object.assign(stepOf(run, entry.step), { cleared: true }), at);
    case 'Compared':
      return offer(run, Object.assign(stepOf(run, entry.step), { differences: entry.differences }), at);
    case 'Skipped':
      return skip(run, entry, at);
    case 'FannedOut':
      return fanOut(run, stepOf(run, entry.step), entry.items, at);
    case 'Hired':
      return hire(run, entry);
    case 'Released':
      run.workers.delete(entry.worker);
      if (entry.gone) run.hiredLostAt = at;
      return;
    case 'Launched':
      return launch(run, entry, at);
    case 'HeldUp':
    case 'Assigned':
    case 'Reserved':
    case 'Noted':
    case 'Checkpointed':
      return applyAttempt(run, entry, at);
    case 'Parked': {
      const { step, reason, message, suggested } = entry;
      return park(run, stepOf(run, step), { reason, message, suggested }, at);
    }
    case 'Succeeded':
      return succeed(run, entry, at);
    case 'Failed':
      return fail(run, entry, at);
    case 'Commanded':
      return applyCommand(run, entry, at);
    case 'Finished':
      return finish(run, entry, at);
  }
}

function start(run: Run, entry: EntryOf<'Started'>, at: number): void {
  const { budget, timeoutMs } = entry.policy ?? {};
  Object.assign(run, { started: { ...entry, at }, pin: entry.pin, budget, deadline: timeoutMs && at + timeoutMs });
  addSteps(run, entry.steps, at);
}

/** The last controller left at some time after the latest entry. A wait that is known already is excused when it ends. */
function excuseAbsence({ running, held, latestAt }: Run, at: number): void {
  for (const { live } of held?.reason === STORAGE_UNAVAILABLE ? [] : running) {
    if (live?.assigned && live.queuedAt === undefined) live.excusedMs += Math.max(0, at - (latestAt ?? at));
  }
}

function hold(run: Run, { cause }: EntryOf<'Held'>, at: number): void {
  for (const { live } of run.held?.reason === STORAGE_UNAVAILABLE ? run.running : []) {
    if (live?.assigned) live.excusedMs += at - Math.max(run.heldSince ?? at, live.assigned.at);
  }
  Object.assign(run, { held: cause, heldSince: at });
}

function hire(run: Run, { worker, step }: EntryOf<'Hired'>): void {
  run.workers.set(worker, { number: worker, step, attempts: new Set() });
  run.workersLaunched = worker;
  if (step !== undefined) run.next.delete(Object.assign(stepOf(run, step), { hired: worker }));
}

function skip(run: Run, { step, cause }: EntryOf<'Skipped'>, at: number): void {
  const state = stepOf(run, step);
  endStep(run, state, 'Skipped', at);
  state.cause = cause;
  addRejections(state, rejectionsOf(run, state.step.dependsOn));
  release(run, state, at);
}

function addRejections(state: StepState, ids: readonly string[]): void {
  if (ids.length > 0) state.rejections = new Set([...(state.rejections ?? []), ...ids]);
}

/** A suspended step is ready again at once: the suspension is the run's, and may be over already. */
function park(run: Run, state: StepState, wait: Wait, at: number): void {
  // Its fan fails whatever it does, so nobody is kept waiting for it.
  if (state.item && hasTooManyFailures(state.item.of)) return endStep(run, state, 'Cancelled', at);
  state.trouble = undefined;
  if (wait.reason === 'Suspended') return offer(run, state, at);
  withdraw(run, state, at);
  setUnderWay(run, state, false);
  const asks = wait.reason !== 'BudgetSpent';
  Object.assign(state, { wait: asks ? { ...wait, number: ++state.waitCount } : wait, since: at });
  run[asks ? 'asking' : 'unfunded'].add(state);
}

function succeed(run: Run, entry: EntryOf<'Succeeded'>, at: number): void {
  const { step, output, masked, changes, snapshot, services, skills, concern, reused } = entry;
  const state = stepOf(run, step);
  endStep(run, state, 'Succeeded', at);
  const trouble = concern && { health: 'Concern', ...concern };
  Object.assign(state, { output, masked, changes, snapshot, services, skills, reused, trouble });
  Object.assign(state, { cause: undefined, checkpoints: [] });
  if (expands(state.step)) run.unexpanded.add(state);
  release(run, state, at);
}

function fail(run: Run, { step, failure, lost, retryAt }: EntryOf<'Failed'>, at: number): void {
  const state = stepOf(run, step);
  const cause = { reason: failure.reason, message: failure.message };
  endAttempt(run, state, at);
  Object.assign(state, { cause, readyAt: retryAt });
  if (lost) state.losses++;
  else state.failures.push(failure);
  if (retryAt !== undefined) {
    const trouble = failure.reason === STALLED ? ({ health: 'Stalled', ...cause } as const) : undefined;
    if (state.trouble?.health !== trouble?.health) state.since = at;
    state.trouble = trouble;
    return;
  }
  const { onFailure } = state.step;
  if (onFailure === 'Ask' && failure.reason !== REJECTED) {
    return park(run, state, { reason: 'AwaitingDecision', message: failure.message }, at);
  }
  endStep(run, state, 'Failed', at);
  // An approval that nobody gave, as when its step's condition failed, guards as a rejected one does.
  const unapproved = state.step.approval !== undefined && !isApproved(state);
  if (failure.reason === REJECTED || unapproved || state.fan?.items.some(({ rejections }) => rejections)) {
    addRejections(state, [step]);
  }
  // Only a condition that held overrules a rejection for the steps further down.
  if (state.step.when && !state.cleared) addRejections(state, rejectionsOf(run, state.step.dependsOn));
  if (onFailure === 'Continue' && isTask(state.step)) release(run, state, at);
  else if (!state.item) run.failed.add(state);
}

/** After a step's failure, those that never started stay pending. Any other end cancels them too. */
function finish(run: Run, entry: EntryOf<'Finished'>, at: number): void {
  const keepsPending = entry.phase === 'Failed' && run.failed.size > 0;
  Object.assign(run, { finished: { ...entry, at }, suspended: undefined, held: undefined });
  for (const state of run.steps.values()) {
    if (hasEndedStep(state) || (keepsPending && state.phase === 'Pending' && !state.wait && !state.item)) continue;
    endStep(run, state, 'Cancelled', at);
  }
  run.workers.clear();
}
