import type { Entry, EntryOf } from '../../core/run/entry.ts';
import type { Step } from '../../core/workflow/step.ts';

export interface Attempt {
  step: string;
  number: number;
  worker: number;
  instance?: string;
  /** How many of its reports the log holds. */
  reports: number;
  open: boolean;
}

export interface Account {
  step: Step;
  attempts: Attempt[];
  turns: number;
  spent: number;
  output?: string;
  holdsSlot: boolean;
  failed: boolean;
}

export type Check = (holds: unknown, promise: string) => void;

/** The rules that a log must keep. It shares no code with the product's fold, so that a fault there can't hide. */
export class Ledger {
  readonly steps = new Map<string, Account>();
  readonly workers = new Map<number, Attempt>();
  readonly commands = new Set<string>();
  phase?: EntryOf<'Finished'>['phase'];
  #parallelism = 0;
  readonly #check: Check;

  constructor(check: Check) {
    this.#check = check;
  }

  attempt(step: string, number: number) {
    return this.steps.get(step)?.attempts[number - 1];
  }

  take(entry: Entry) {
    this.#check(!this.phase || entry.kind === 'Commanded', 'only a command follows the end of a run');
    if (entry.kind === 'Started') this.#parallelism = entry.parallelism;
    if (entry.kind === 'Expanded') this.#check(this.steps.get(entry.from)?.output, 'a plan is committed first');
    if ('steps' in entry) for (const step of entry.steps) this.#add(step);
    else if (entry.kind === 'Launched') this.#launch(entry);
    else if ('step' in entry) this.#note(entry);
    else if (entry.kind === 'Commanded') this.#command(entry);
    else if (entry.kind === 'Finished') this.#finish(entry);
  }

  #count(holds: (account: Account) => unknown) {
    return [...this.steps.values()].filter(holds).length;
  }

  #add(step: Step) {
    this.#check(!this.steps.has(step.spec.id), 'a step joins the graph once');
    this.steps.set(step.spec.id, { step, attempts: [], turns: 0, spent: 0, holdsSlot: false, failed: false });
  }

  #launch({ step, attempt, worker }: EntryOf<'Launched'>) {
    const check = this.#check;
    const account = this.steps.get(step)!;
    check(account.output === undefined, 'a step that succeeded never runs again');
    check(!account.attempts.at(-1)?.open && attempt === account.attempts.length + 1, 'one attempt at a time');
    check(!this.workers.has(worker), 'a worker serves one attempt');
    for (const id of account.step.dependsOn) check(this.steps.get(id)?.output, 'dependencies come first');
    check(account.holdsSlot || this.#count(({ failed }) => failed) === 0, 'no step starts after a failure');
    account.holdsSlot = true;
    check(this.#count(({ holdsSlot }) => holdsSlot) <= this.#parallelism, 'parallelism holds');
    const begun = { step, number: attempt, worker, reports: 0, open: true };
    account.attempts.push(begun);
    this.workers.set(worker, begun);
  }

  #note(entry: Extract<Entry, { step: string }>) {
    const check = this.#check;
    const account = this.steps.get(entry.step)!;
    const attempt = this.attempt(entry.step, entry.attempt)!;
    check(attempt.open, 'nothing is accepted from an attempt that has ended');
    if (entry.kind === 'Assigned') {
      check(attempt.instance === undefined, 'an attempt is assigned once');
      attempt.instance = entry.instance;
    }
    if (entry.kind === 'Checkpointed') {
      check(entry.sequence === ++attempt.reports, 'each report is committed once, in order');
      account.turns++;
    }
    if (entry.kind !== 'Succeeded' && entry.kind !== 'Failed') return;
    attempt.open = false;
    attempt.reports++;
    if (entry.kind === 'Succeeded') {
      check(account.output === undefined, 'one accepted result a step');
      account.output = 'text' in entry.output ? entry.output.text : entry.output.blob;
      account.holdsSlot = false;
      return;
    }
    const deserved = entry.lost || (++account.spent <= account.step.retries && entry.failure.retryable);
    check(deserved === (entry.retryAt !== undefined), 'a step gets its retries, and no more');
    account.failed = !deserved;
    account.holdsSlot = deserved;
  }

  #command({ id, action, refusal }: EntryOf<'Commanded'>) {
    this.#check(!this.commands.has(id), 'a command takes effect once');
    this.commands.add(id);
    if (action !== 'Retry' || refusal !== undefined) return;
    this.#check(this.phase !== 'Succeeded', 'a run that succeeded stays so');
    this.phase = undefined;
    for (const account of this.steps.values())
      if (!account.holdsSlot) Object.assign(account, { failed: false, spent: 0 });
  }

  #finish({ phase }: EntryOf<'Finished'>) {
    const check = this.#check;
    this.phase = phase;
    if (phase === 'Succeeded') check(this.#count(({ output }) => !output) === 0, 'Succeeded means that every step ran');
    if (phase === 'Failed') check(this.#count(({ failed }) => failed) > 0, 'Failed means that a step failed');
    if (phase !== 'Cancelled') check(this.#count(({ holdsSlot }) => holdsSlot) === 0, 'running steps finish first');
    for (const account of this.steps.values()) account.holdsSlot = false;
    for (const attempt of this.workers.values()) attempt.open = false;
  }

  /** Whether a step waits though it could start, as it would if a slot had not come back. */
  get idles() {
    const isReady = ({ step, holdsSlot, output }: Account) =>
      !holdsSlot && !output && step.dependsOn.every((id) => this.steps.get(id)?.output);
    const hasRoom = this.#count(({ holdsSlot }) => holdsSlot) < this.#parallelism;
    return !this.phase && hasRoom && this.#count(({ failed }) => failed) === 0 && this.#count(isReady) > 0;
  }
}
