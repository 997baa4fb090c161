import type { RunEvent } from '../../core/run/events.ts';
import { isPaused, type Run, type StepState, type WorkerState } from '../../core/run/run.ts';
import { usesSharedWorker } from '../../core/run/transitions.ts';
import type { DecisionContext } from './context.ts';

/** How many attempts a shared worker runs at once. They spend most of their time waiting for a model. */
export const SHARED_WORKER_CAPACITY = 250;

/** Launches attempts. Steps that are due for a retry go first, since they already hold a slot. */
export function launchAttempts(context: DecisionContext): RunEvent[] {
  const { run, now, wake } = context;
  if (isPaused(run)) return [];
  const placement = new Placement(context);
  for (const state of run.running) {
    if (state.live) continue;
    const { readyAt = now } = state;
    if (readyAt <= now) placement.place(state);
    else wake(readyAt);
  }
  let free = countFreeSlots(run);
  for (const queue of [run.ready.own, run.ready.shared]) {
    for (const state of queue) {
      if (free <= 0 || !placement.place(state)) break;
      free--;
    }
  }
  return placement.events;
}

/** Chooses a worker for each attempt. */
class Placement {
  readonly events: RunEvent[] = [];
  readonly #context: DecisionContext;
  #workers: number;
  #capacity?: { worker: number; free: number }[];

  constructor(context: DecisionContext) {
    this.#context = context;
    this.#workers = context.run.workersLaunched;
  }

  /** Returns false if the shared workers are full. */
  place(state: StepState): boolean {
    const { run } = this.#context;
    const worker = usesSharedWorker(run, state) ? this.#pickSharedWorker() : this.#pickOwnWorker(state);
    if (worker === undefined) return false;
    this.events.push({ kind: 'Launched', step: state.step.spec.id, attempt: state.attempts + 1, worker });
    return true;
  }

  #pickOwnWorker({ prewarmedWorker }: StepState): number {
    const isPrewarmed = prewarmedWorker !== undefined && this.#context.run.workers.has(prewarmedWorker);
    return isPrewarmed ? prewarmedWorker : ++this.#workers;
  }

  #pickSharedWorker(): number | undefined {
    const capacity = (this.#capacity ??= this.#findCapacity()).find(({ free }) => free > 0);
    if (capacity) capacity.free--;
    return capacity?.worker;
  }

  /** Prefers connected workers. If there are none, the first gets the attempts, subject to their start timeout. */
  #findCapacity(): { worker: number; free: number }[] {
    const { run, observed } = this.#context;
    const all = getSharedWorkers(run);
    if (all.length === 0) {
      this.events.push({ kind: 'WorkerRequested', worker: ++this.#workers });
      return [{ worker: this.#workers, free: SHARED_WORKER_CAPACITY }];
    }
    const connected = all.filter(({ number }) => observed.workers.get(number)?.instance !== undefined);
    const chosen = connected.length > 0 ? connected : all.slice(0, 1);
    return chosen.map(({ number, attempts }) => ({ worker: number, free: SHARED_WORKER_CAPACITY - attempts.size }));
  }
}

/** Assigns each attempt to the connected pod of its worker, so that a second pod of the same Job gets no work. */
export function assignAttempts({ run, observed }: DecisionContext): RunEvent[] {
  const events: RunEvent[] = [];
  for (const { number, attempts } of run.workers.values()) {
    const instance = observed.workers.get(number)?.instance;
    if (instance === undefined) continue;
    for (const { step, number: attempt, assigned } of attempts) {
      if (!assigned) events.push({ kind: 'Assigned', step, attempt, instance });
    }
  }
  return events;
}

export const getSharedWorkers = (run: Run): WorkerState[] =>
  run.started?.policy?.pods ? [...run.workers.values()].filter(({ step }) => step === undefined) : [];

/** Once a step has failed, no other step gets a slot. */
export const countFreeSlots = (run: Run): number =>
  run.failed.size > 0 ? 0 : (run.started?.parallelism ?? 0) - run.running.size;
