import type { EntryOf } from './entry.ts';
import { setUnderWay, withdraw } from './graph.ts';
import { QUOTA } from './report.ts';
import { stepOf } from './run.ts';
import type { LiveAttempt, Run, StepState } from './run.ts';
import { addUsage, reserve, settle } from './spending.ts';

export function launch(run: Run, { step, attempt, worker }: EntryOf<'Launched'>, at: number): void {
  const state = stepOf(run, step);
  if (!run.running.has(state)) state.since = at;
  withdraw(run, state, at);
  const live = { step, number: attempt, worker, readyAt: state.readyAt ?? at, waitingSince: at };
  state.live = { ...live, sequence: 0, excusedMs: 0 };
  state.phase = 'Running';
  state.attempts = attempt;
  state.startedAt ??= at;
  run.running.add(state);
  setUnderWay(run, state, true);
  if (!run.workers.has(worker)) {
    run.workers.set(worker, { number: worker, step, attempts: new Set() });
    run.workersLaunched = worker;
  }
  run.workers.get(worker)?.attempts.add(state.live);
}

/** The entries that change an attempt and leave it under way. */
export function applyAttempt(
  run: Run,
  entry: EntryOf<'HeldUp' | 'Assigned' | 'Reserved' | 'Noted' | 'Checkpointed'>,
  at: number,
): void {
  const state = stepOf(run, entry.step);
  const { live } = state;
  if (!live) throw new Error(`the run's log has a ${entry.kind} entry for step "${entry.step}", which has no attempt`);
  if ('sequence' in entry) live.sequence = entry.sequence ?? live.sequence;
  switch (entry.kind) {
    case 'HeldUp':
    case 'Assigned':
      return noteStart(run, state, live, entry, at);
    case 'Reserved':
      live.reservation = reserve(run.ledger, entry.call, at);
      live.excusedMs += at - (live.queuedAt ?? at);
      live.activity = live.queuedAt = undefined;
      return;
    case 'Noted':
      return note(run, state, live, entry, at);
    case 'Checkpointed':
      return checkpoint(run, state, live, entry, at);
  }
}

function noteStart(
  run: Run,
  state: StepState,
  live: LiveAttempt,
  entry: EntryOf<'HeldUp' | 'Assigned'>,
  at: number,
): void {
  const heldUp = entry.kind === 'HeldUp' ? entry.cause : undefined;
  if (live.heldUp?.reason === QUOTA) live.waitingSince = at;
  if (!live.heldUp !== !heldUp) state.since = at;
  live.heldUp = heldUp;
  if (entry.kind !== 'Assigned') return;
  live.assigned = { instance: entry.instance, at };
  const worker = run.workers.get(live.worker);
  if (worker) worker.instance = entry.instance;
}

function note(run: Run, state: StepState, live: LiveAttempt, entry: EntryOf<'Noted'>, at: number): void {
  live.activity = entry.activity ?? live.activity;
  if (entry.activity !== undefined && entry.sequence === undefined) live.queuedAt ??= at;
  if (entry.settled) {
    settle(run.ledger, live.reservation, entry.settled, at);
    live.reservation = undefined;
  }
  if (entry.trouble === undefined) return;
  if (state.trouble?.health !== entry.trouble?.health) state.since = at;
  state.trouble = entry.trouble ?? undefined;
}

function checkpoint(run: Run, state: StepState, live: LiveAttempt, entry: EntryOf<'Checkpointed'>, at: number): void {
  const { body, unstored, usage, vitals } = entry;
  live.activity = undefined;
  if (unstored) live.unstored = true;
  else state.checkpoints.push(body);
  if (vitals) state.vitals = { ...state.vitals, ...vitals };
  if (!usage) return;
  live.answeredAt = entry.sequence;
  settle(run.ledger, live.reservation, usage, at);
  live.reservation = undefined;
  addUsage(run.usage, usage);
  run.models.add(usage.model);
  for (const each of state.item ? [state, state.item.of] : [state]) {
    each.turns++;
    addUsage(each.usage, usage);
  }
}
