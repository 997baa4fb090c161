import type { Entry } from '../../core/run/entry.ts';
import { isShared } from '../../core/run/graph.ts';
import { isPaused } from '../../core/run/run.ts';
import type { Run, StepState, WorkerState } from '../../core/run/run.ts';
import type { Moment } from './decision.ts';

/** How many attempts a shared worker has at once. They mostly wait for a model. */
export const SHARED_CAPACITY = 250;

export const sharedWorkers = (run: Run): WorkerState[] =>
  run.started?.policy?.pods ? [...run.workers.values()].filter(({ step }) => step === undefined) : [];

/** After a failure, no other step gets a slot. */
export const freeSlots = (run: Run): number =>
  run.failed.size > 0 ? 0 : (run.started?.parallelism ?? 0) - run.running.size;

/** Begins attempts: first for the steps that are due for a retry, which have their slots already. */
export function launchAttempts(moment: Moment): Entry[] {
  const { run, now, wake } = moment;
  if (isPaused(run)) return [];
  const placement = new Placement(moment);
  for (const state of run.running) {
    if (state.live) continue;
    const { readyAt = now } = state;
    if (readyAt <= now) placement.place(state);
    else wake(readyAt);
  }
  let free = freeSlots(run);
  for (const queue of [run.ready.own, run.ready.shared]) {
    for (const state of queue) {
      if (free <= 0 || !placement.place(state)) break;
      free--;
    }
  }
  return placement.entries;
}

/** Finds each attempt a worker. */
class Placement {
  readonly entries: Entry[] = [];
  readonly #moment: Moment;
  #workers: number;
  #room?: { worker: number; free: number }[];

  constructor(moment: Moment) {
    this.#moment = moment;
    this.#workers = moment.run.workersLaunched;
  }

  /** False where the shared workers are full. */
  place(state: StepState): boolean {
    const { run } = this.#moment;
    const worker = isShared(run, state) ? this.#shared() : this.#own(state);
    if (worker === undefined) return false;
    this.entries.push({ kind: 'Launched', step: state.step.spec.id, attempt: state.attempts + 1, worker });
    return true;
  }

  #own({ hired }: StepState): number {
    return hired !== undefined && this.#moment.run.workers.has(hired) ? hired : ++this.#workers;
  }

  #shared(): number | undefined {
    const room = (this.#room ??= this.#findRoom()).find(({ free }) => free > 0);
    if (room) room.free--;
    return room?.worker;
  }

  /** Work waits for no pod while another is there. With none there, the first gets it, and its start is judged by that. */
  #findRoom(): { worker: number; free: number }[] {
    const { run, facts } = this.#moment;
    const all = sharedWorkers(run);
    if (all.length === 0) {
      this.entries.push({ kind: 'Hired', worker: ++this.#workers });
      return [{ worker: this.#workers, free: SHARED_CAPACITY }];
    }
    const present = all.filter(({ number }) => facts.workers.get(number)?.instance !== undefined);
    const chosen = present.length > 0 ? present : all.slice(0, 1);
    return chosen.map(({ number, attempts }) => ({ worker: number, free: SHARED_CAPACITY - attempts.size }));
  }
}

/** An attempt goes to the pod that is there for its worker, so a second pod of the same Job gets nothing. */
export function assignAttempts({ run, facts }: Moment): Entry[] {
  const entries: Entry[] = [];
  for (const { number, attempts } of run.workers.values()) {
    const instance = facts.workers.get(number)?.instance;
    if (instance === undefined) continue;
    for (const { step, number: attempt, assigned } of attempts) {
      if (!assigned) entries.push({ kind: 'Assigned', step, attempt, instance });
    }
  }
  return entries;
}
