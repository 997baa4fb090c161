import type { Check, ExpectedAttempt } from './step-rules.ts';

interface ExpectedWorker {
  /** Absent for a shared worker. */
  step?: string;
  instance?: string;
  attempts: ExpectedAttempt[];
  released: boolean;
}

/** A dedicated worker ends with its attempt. */
const isActive = ({ step, attempts, released }: ExpectedWorker) =>
  !released && (step === undefined || attempts.every(({ open }) => open));

/** Checks how a run's log uses its workers. */
export class WorkerInvariant {
  readonly #workers = new Map<number, ExpectedWorker>();
  readonly #check: Check;

  constructor(check: Check) {
    this.#check = check;
  }

  /** The workers that the log still needs. */
  get active() {
    return [...this.#workers.values()].filter(isActive);
  }

  isActive(number: number) {
    return this.#workers.has(number) && isActive(this.#workers.get(number)!);
  }

  /** Whether the log has this worker, for this step or as a shared one. */
  isCommitted(number: number, step: string | undefined) {
    return this.#workers.has(number) && this.#workers.get(number)!.step === step;
  }

  hasAttempts(number: number) {
    return Boolean(this.#workers.get(number)?.attempts.length);
  }

  request(number: number, step: string | undefined) {
    this.#check(!this.#workers.has(number), "a worker's number is used once");
    this.#workers.set(number, { step, attempts: [], released: false });
  }

  release(number: number) {
    const worker = this.#workers.get(number)!;
    this.#check(!worker.attempts.some(({ open }) => open), 'a worker with an open attempt is not released');
    worker.released = true;
  }

  launch(attempt: ExpectedAttempt, mayShare: boolean) {
    if (!this.#workers.has(attempt.worker)) this.request(attempt.worker, attempt.step);
    const { step, attempts, released } = this.#workers.get(attempt.worker)!;
    this.#check(!released, 'a released worker gets no attempt');
    if (step === undefined) this.#check(mayShare, 'only a step without a tool container shares a pod');
    else this.#check(step === attempt.step && attempts.length === 0, 'a dedicated worker serves one attempt');
    attempts.push(attempt);
  }

  assign(attempt: ExpectedAttempt, instance: string) {
    const worker = this.#workers.get(attempt.worker)!;
    this.#check(attempt.instance === undefined, 'an attempt is assigned once');
    this.#check((worker.instance ??= instance) === instance, "all of a worker's attempts go to one pod");
    attempt.instance = instance;
  }

  releaseAll() {
    for (const worker of this.#workers.values()) worker.released = true;
  }
}
