import { expands } from '../workflow/step.ts';
import type { Step } from '../workflow/step.ts';
import type { Commit, Entry, EntryOf } from './entry.ts';
import { emptyRun, stepOf } from './run.ts';
import type { Run, StepState } from './run.ts';

export function fold(commits: Iterable<Commit>, run = emptyRun()): Run {
  for (const { at, entries } of commits) for (const entry of entries) apply(run, entry, at);
  return run;
}

/** Changes the run by one entry. It judges nothing: what the log holds has happened. */
export function apply(run: Run, entry: Entry, at: number): void {
  switch (entry.kind) {
    case 'Started':
      run.started = { ...entry, at };
      run.pin = entry.pin;
      addSteps(run, entry.steps, at);
      break;
    case 'Expanded':
      run.unexpanded.delete(stepOf(run, entry.from));
      run.pin = entry.pin ?? run.pin;
      addSteps(run, entry.steps, at);
      break;
    case 'Launched':
      launch(run, entry, at);
      break;
    case 'HeldUp':
    case 'Assigned':
      noteWait(stepOf(run, entry.step), entry, at);
      break;
    case 'Checkpointed':
      checkpoint(run, entry);
      break;
    case 'Succeeded':
      succeed(run, entry, at);
      break;
    case 'Failed':
      fail(run, entry, at);
      break;
    case 'Commanded':
      run.commands.set(entry.id, entry);
      if (entry.action === 'Retry' && entry.refusal === undefined) reopen(run, at);
      break;
    case 'Finished':
      run.finished = { ...entry, at };
      if (entry.phase === 'Cancelled') cancel(run, at);
      break;
    case 'TookOver':
      break;
  }
  if (!('warnings' in entry)) return;
  for (const warning of entry.warnings)
    run.warnings.add('step' in entry ? `step "${entry.step}": ${warning}` : warning);
}

function addSteps(run: Run, steps: readonly Step[], at: number): void {
  const added = steps.map((step): StepState => ({
    step,
    phase: 'Pending',
    dependants: [],
    unmet: 0,
    attempts: 0,
    failures: [],
    forgiven: 0,
    losses: 0,
    checkpoints: [],
    turns: 0,
    usage: { inputTokens: 0, outputTokens: 0 },
  }));
  for (const state of added) run.steps.set(state.step.spec.id, state);
  for (const state of added) {
    for (const id of state.step.dependsOn) {
      const dependency = stepOf(run, id);
      dependency.dependants.push(state.step.spec.id);
      if (dependency.phase !== 'Succeeded') state.unmet++;
    }
    offer(run, state, at);
  }
}

function offer(run: Run, state: StepState, at: number): void {
  if (state.unmet > 0) return;
  state.readyAt = at;
  run.ready.add(state);
}

function launch(run: Run, { step, attempt, worker }: EntryOf<'Launched'>, at: number): void {
  const state = stepOf(run, step);
  state.phase = 'Running';
  state.attempts = attempt;
  state.startedAt ??= at;
  state.live = { step, number: attempt, worker, readyAt: state.readyAt ?? at, waitingSince: at, sequence: 0 };
  run.ready.delete(state);
  run.running.add(state);
  run.live.set(worker, state.live);
  run.workersLaunched = worker;
}

/** The cause for which a wait does not count against the start deadline. */
export const QUOTA = 'QuotaExceeded';

function noteWait({ live }: StepState, entry: EntryOf<'HeldUp' | 'Assigned'>, at: number): void {
  if (!live) return;
  if (live.heldUp?.reason === QUOTA) live.waitingSince = at;
  live.heldUp = entry.kind === 'HeldUp' ? entry.cause : undefined;
  if (entry.kind === 'Assigned') live.assigned = { instance: entry.instance, at };
}

function checkpoint(run: Run, { step, sequence, body, usage }: EntryOf<'Checkpointed'>): void {
  const state = stepOf(run, step);
  if (state.live) state.live.sequence = sequence;
  state.checkpoints.push(body);
  if (!usage) return;
  state.turns++;
  run.models.add(usage.model);
  for (const sum of [state.usage, run.usage]) {
    sum.inputTokens += usage.inputTokens;
    sum.outputTokens += usage.outputTokens;
  }
}

function endAttempt(run: Run, state: StepState): void {
  if (state.live) run.live.delete(state.live.worker);
  state.live = undefined;
}

function endStep(run: Run, state: StepState, phase: StepState['phase'], at: number): void {
  endAttempt(run, state);
  state.phase = phase;
  state.finishedAt = at;
  run.running.delete(state);
  run.ready.delete(state);
}

function succeed(run: Run, { step, output, changes, skills }: EntryOf<'Succeeded'>, at: number): void {
  const state = stepOf(run, step);
  endStep(run, state, 'Succeeded', at);
  Object.assign(state, { output, changes, skills, cause: undefined, checkpoints: [] });
  if (expands(state.step)) run.unexpanded.add(state);
  for (const id of state.dependants) {
    const dependant = stepOf(run, id);
    dependant.unmet--;
    offer(run, dependant, at);
  }
}

function fail(run: Run, { step, failure, lost, retryAt }: EntryOf<'Failed'>, at: number): void {
  const state = stepOf(run, step);
  endAttempt(run, state);
  state.cause = { reason: failure.reason, message: failure.message };
  state.readyAt = retryAt;
  if (lost) state.losses++;
  else state.failures.push(failure);
  if (retryAt !== undefined) return;
  endStep(run, state, 'Failed', at);
  run.failed.add(state);
}

function cancel(run: Run, at: number): void {
  for (const state of run.steps.values()) {
    if (state.phase === 'Pending' || state.phase === 'Running') endStep(run, state, 'Cancelled', at);
  }
}

/** Every step that failed or was cancelled gets its retries back, and keeps its checkpoints. */
function reopen(run: Run, at: number): void {
  run.finished = undefined;
  run.failed.clear();
  for (const state of run.steps.values()) {
    if (state.phase !== 'Failed' && state.phase !== 'Cancelled') continue;
    state.phase = 'Pending';
    Object.assign(state, { forgiven: state.failures.length, losses: 0, cause: undefined, finishedAt: undefined });
    offer(run, state, at);
  }
}
