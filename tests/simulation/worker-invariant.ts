import type { Attempt, Check } from './log-invariants.ts';

interface Worker {
  /** Absent for a shared one. */
  step?: string;
  instance?: string;
  attempts: Attempt[];
  released: boolean;
}

/** The rules of a run's workers. */
export class WorkerInvariant {
  readonly workers = new Map<number, Worker>();
  readonly #check: Check;

  constructor(check: Check) {
    this.#check = check;
  }

  /** Those that the log still calls for. */
  get wanted() {
    return [...this.workers.values()].filter(
      ({ step, attempts, released }) => !released && (step === undefined || attempts.every(({ open }) => open)),
    );
  }

  findOwner(worker: number) {
    return this.workers.get(worker)?.instance;
  }

  request(number: number, step: string | undefined) {
    this.#check(!this.workers.has(number), "a worker's number is used once");
    this.workers.set(number, { step, attempts: [], released: false });
  }

  release(number: number) {
    const worker = this.workers.get(number)!;
    this.#check(!worker.attempts.some(({ open }) => open), 'a worker with work is not let go');
    worker.released = true;
  }

  launch(attempt: Attempt, mayShare: boolean) {
    if (!this.workers.has(attempt.worker)) this.request(attempt.worker, attempt.step);
    const { step, attempts, released } = this.workers.get(attempt.worker)!;
    this.#check(!released, 'a worker that was let go gets no work');
    if (step === undefined) this.#check(mayShare, 'only a step without a tool container shares a pod');
    else this.#check(step === attempt.step && attempts.length === 0, 'a worker of its own serves one attempt');
    attempts.push(attempt);
  }

  assign(attempt: Attempt, instance: string) {
    const worker = this.workers.get(attempt.worker)!;
    this.#check(attempt.instance === undefined, 'an attempt is assigned once');
    this.#check((worker.instance ??= instance) === instance, "all of a worker's attempts go to one pod");
    attempt.instance = instance;
  }

  releaseAll() {
    for (const worker of this.workers.values()) worker.released = true;
  }
}
