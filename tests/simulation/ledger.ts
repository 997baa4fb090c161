import { SHARED_CAPACITY } from '../../controller/engine/launch.ts';
import type { Entry, EntryOf } from '../../core/run/entry.ts';
import type { Step } from '../../core/workflow/step.ts';
import { dueOf, failedItems, failsRun, hasTooManyFailures, letsGoOn, truthOf, vetoesBefore } from './accounts.ts';
import type { Account } from './accounts.ts';
import { Purse } from './purse.ts';
import { Roster } from './roster.ts';
import { GREATEST } from './work.ts';

export interface Attempt {
  step: string;
  number: number;
  worker: number;
  instance?: string;
  /** How many of its reports the log holds. */
  reports: number;
  open: boolean;
  /** It ended to wait, which must lose nothing. */
  parked?: boolean;
  /** Whether it has leave for a call that has not ended. */
  reserved?: boolean;
}

export type Check = (holds: unknown, promise: string) => void;

/** The rules that a log must keep. It shares no code with the product's fold, so that a fault there can't hide. */
export class Ledger {
  readonly steps = new Map<string, Account>();
  readonly commands = new Set<string>();
  readonly crew: Roster;
  readonly purse: Purse;
  phase?: EntryOf<'Finished'>['phase'];
  suspended = false;
  #held = false;
  #started?: EntryOf<'Started'>;
  /** The step that the last entry rejected. */
  #rejected?: string;
  readonly #check: Check;

  constructor(check: Check) {
    this.#check = check;
    this.crew = new Roster(check);
    this.purse = new Purse(check);
  }

  attempt(step: string, number: number) {
    return this.steps.get(step)?.attempts[number - 1];
  }

  some(holds: (account: Account) => unknown) {
    return [...this.steps.values()].some(holds);
  }

  get isUnfunded() {
    return this.some(({ wait }) => wait === 'BudgetSpent');
  }

  get #isPaused() {
    return this.suspended || this.#held || this.isUnfunded;
  }

  get #slots() {
    return [...this.steps.values()].filter(({ holdsSlot }) => holdsSlot).length;
  }

  take(entry: Entry) {
    const check = this.#check;
    check(!this.phase || entry.kind === 'Commanded', 'only a command follows the end of a run');
    if (entry.kind === 'Started') this.purse.limit = (this.#started = entry).policy?.budget;
    if (entry.kind === 'Expanded') check(this.steps.get(entry.from)?.output, 'a plan is committed first');
    if ('steps' in entry) this.#add(entry.steps);
    else if (entry.kind === 'Held') this.#held = entry.cause !== undefined;
    else if (entry.kind === 'Hired') this.#hire(entry);
    else if (entry.kind === 'Released') this.crew.release(entry.worker);
    else if (entry.kind === 'Commanded') this.#command(entry);
    else if (entry.kind === 'Finished') this.#finish(entry);
    else if (entry.kind === 'Launched') this.#launch(entry);
    else if (entry.kind !== 'TookOver') {
      const account = this.steps.get(entry.step)!;
      const attempt = 'attempt' in entry && this.attempt(entry.step, entry.attempt);
      if (attempt && attempt.open) this.#report(account, attempt, entry);
      else this.#gate(account, entry);
      if (account.wait?.startsWith('Awaiting')) account.asked = (account.asked ?? 0) + 1;
    }
  }

  /** What must hold between two commits. */
  atRest() {
    if (this.phase) return;
    const moving = !this.#isPaused && !this.some(failsRun);
    const due = [...this.steps.values()].map(dueOf).filter((each) => each === 'gather' || moving);
    const hasRoom = this.#slots < Math.min(this.#started?.parallelism ?? 0, SHARED_CAPACITY);
    this.#check(!(hasRoom && due.includes('launch')), 'every slot comes back');
    this.#check(!due.some((each) => each && /^(skip|approv)/.test(each)), 'what needs nothing is settled at once');
    const working = this.some(({ attempts }) => attempts.at(-1)?.open) || (moving && this.#slots > 0);
    this.#check(working || due.some(Boolean) || this.crew.wanted.length === 0, 'waiting holds no pod');
    const early = this.crew.wanted.filter(({ step, attempts }) => step !== undefined && attempts.length === 0);
    this.#check(early.length <= 4, 'early workers are few');
  }

  #add(steps: Step[], of?: Account) {
    const added = steps.map((step): Account => {
      this.#check(!this.steps.has(step.spec.id), 'a step joins the graph once');
      return { step, of, dependencies: [], attempts: [], turns: 0, spent: 0, holdsSlot: false };
    });
    for (const account of added) this.steps.set(account.step.spec.id, account);
    for (const account of added) account.dependencies = account.step.dependsOn.map((id) => this.steps.get(id)!);
    return added;
  }

  #hire({ worker, step }: EntryOf<'Hired'>) {
    this.crew.hire(worker, step);
    const { dependencies = [] } = this.steps.get(step ?? '') ?? {};
    const underWay = dependencies.every((each) => letsGoOn(each) || each.holdsSlot || each.items);
    this.#check(underWay, 'a worker starts early only once the dependencies are running');
  }

  #launch({ step, attempt, worker }: EntryOf<'Launched'>) {
    const check = this.#check;
    const account = this.steps.get(step)!;
    check(!account.attempts.at(-1)?.open && attempt === account.attempts.length + 1, 'one attempt at a time');
    check(account.holdsSlot || dueOf(account) === 'launch', 'a step starts once its dependencies and gates allow');
    check(account.holdsSlot || !this.some(failsRun), 'no step starts after a failure');
    check(!this.#isPaused, 'no attempt starts while the run is suspended, held or out of budget');
    account.holdsSlot = true;
    check(this.#slots <= this.#started!.parallelism, 'parallelism holds');
    const begun = { step, number: attempt, worker, reports: 0, open: true };
    account.attempts.push(begun);
    this.crew.give(begun, this.#started?.policy?.pods !== undefined && !account.step.toolContainer);
  }

  #report(account: Account, attempt: Attempt, entry: Entry) {
    if (entry.kind === 'Assigned') this.crew.assign(attempt, entry.instance);
    if ('sequence' in entry && entry.sequence !== undefined) {
      this.#check(entry.sequence === ++attempt.reports, 'each report is committed once, in order');
    }
    this.#spend(attempt, entry);
    if (entry.kind === 'Checkpointed') account.turns++;
    if (entry.kind !== 'Succeeded' && entry.kind !== 'Failed' && entry.kind !== 'Parked') return;
    if (entry.kind === 'Parked' && entry.reason === 'BudgetSpent') {
      const inFlight = [...this.steps.values()].filter(({ attempts }) => attempts.at(-1)?.reserved).map(() => GREATEST);
      this.#check(this.purse.lacks(GREATEST, inFlight), 'a step is out of budget only where its call could never fit');
    }
    Object.assign(attempt, {
      open: false,
      reserved: false,
      parked: entry.kind === 'Parked',
      reports: attempt.reports + 1,
    });
    account.holdsSlot = false;
    if (entry.kind === 'Parked' && account.of && hasTooManyFailures(account.of)) this.#cancel(account);
    else if (entry.kind === 'Parked') account.wait = entry.reason === 'Suspended' ? undefined : entry.reason;
    else if (entry.kind === 'Succeeded') this.#succeed(account, entry);
    else {
      const deserved = entry.lost || (++account.spent <= account.step.retries && entry.failure.retryable);
      this.#check(deserved === (entry.retryAt !== undefined), 'a step gets its retries, and no more');
      account.holdsSlot = deserved;
      if (!deserved) this.#fail(account, true);
    }
  }

  #spend(attempt: Attempt, entry: Entry) {
    const usage = entry.kind === 'Checkpointed' ? entry.usage : undefined;
    const settled = entry.kind === 'Noted' ? entry.settled : undefined;
    if (entry.kind === 'Reserved') this.purse.charge(entry.call, 1);
    if (attempt.reserved && (usage || settled === 'unspent')) this.purse.charge(GREATEST, -1);
    if (usage) this.purse.charge({ tokens: usage.inputTokens + usage.outputTokens, usd: usage.usd }, 1);
    if (entry.kind === 'Reserved' || usage || settled) attempt.reserved = entry.kind === 'Reserved';
  }

  /** An entry for a step that has no attempt under way. */
  #gate(account: Account, entry: Entry) {
    const due = dueOf(account);
    const allow = (holds: unknown) => this.#check(holds, 'nothing is accepted from an attempt that has ended');
    if (entry.kind === 'Cleared') account.cleared = (allow(due === 'when' && truthOf(account)), true);
    else if (entry.kind === 'Skipped') {
      this.#check(due === 'skip' || (due === 'when' && truthOf(account) === false), 'a step is skipped only by rule');
      Object.assign(account, { end: 'Skipped', vetoes: vetoesBefore(account) });
    } else if (entry.kind === 'FannedOut') {
      allow(due === 'fan out');
      const { step } = account;
      const item = (index: number) => ({
        ...step,
        onFailure: undefined,
        spec: { ...step.spec, id: `${step.spec.id}:${index}` },
      });
      account.items = this.#add([...entry.items.keys()].map(item), account);
    } else if (entry.kind === 'Parked') {
      allow(due === 'approval');
      account.wait = entry.reason;
    } else if (entry.kind === 'Succeeded') {
      allow(due === 'approved' || (due === 'gather' && !hasTooManyFailures(account)));
      this.#succeed(account, entry);
    } else {
      const rejected = this.#rejected === account.step.spec.id;
      const unworkable =
        due === 'when' ? truthOf(account) === undefined : due === 'gather' && hasTooManyFailures(account);
      allow(entry.kind === 'Failed' && (rejected || unworkable));
      this.#rejected = account.wait = undefined;
      this.#fail(account, !rejected);
    }
  }

  #succeed(account: Account, { output }: EntryOf<'Succeeded'>) {
    this.#check(account.output === undefined, 'one accepted result a step');
    Object.assign(account, { end: 'Succeeded', output: 'text' in output ? output.text : output.blob });
    const outputs = account.items?.map((item) => item.output ?? null);
    this.#check(!outputs || account.output === JSON.stringify(outputs), "a fan's output is its items', in order");
  }

  #fail(account: Account, mayAsk: boolean) {
    if (mayAsk && account.step.onFailure === 'Ask') account.wait = 'AwaitingDecision';
    else account.end = 'Failed';
    const unapproved = !account.of && account.step.approval !== undefined && !account.approved;
    if (account.end && (!mayAsk || unapproved || account.items?.some(({ vetoes }) => vetoes)))
      account.vetoes = [account];
    if (account.end && !account.of && account.step.when && !account.cleared)
      account.vetoes = [...(account.vetoes ?? []), ...vetoesBefore(account)];
    if (!account.of || !hasTooManyFailures(account.of)) return;
    for (const item of account.of.items!) if (!item.end && !item.holdsSlot) this.#cancel(item);
  }

  #cancel(account: Account) {
    Object.assign(account, { end: 'Cancelled', holdsSlot: false, wait: undefined });
    Object.assign(account.attempts.at(-1) ?? {}, { open: false, reserved: false });
  }

  #reopen(account: Account) {
    const failed = account.end === 'Cancelled' && !hasTooManyFailures(account) ? [] : failedItems(account);
    for (const item of account.items ?? []) if (item.end === 'Cancelled' || failed.includes(item)) this.#reopen(item);
    Object.assign(account, { end: undefined, wait: undefined, vetoes: undefined, spent: 0 });
  }

  #command({ id, action, step = '', wait, budget, refusal }: EntryOf<'Commanded'>) {
    this.#check(!this.commands.has(id), 'a command takes effect once');
    this.commands.add(id);
    if (refusal !== undefined || action === 'Cancel') return;
    if (action === 'Retry') return this.#retry();
    if (action === 'Suspend' || action === 'Resume') {
      this.suspended = action === 'Suspend';
      this.purse.limit = budget ?? this.purse.limit;
      for (const each of budget ? this.steps.values() : []) if (each.wait === 'BudgetSpent') each.wait = undefined;
      return;
    }
    const account = this.steps.get(step)!;
    const fitting = action === 'Reject' ? /Awaiting/ : action === 'Approve' ? /Approval|Decision/ : /Answer|Decision/;
    this.#check(fitting.test(account.wait ?? ''), 'a reply reaches only a step that waits for it');
    this.#check((wait ?? account.asked) === account.asked, 'a reply reaches only the wait that it names');
    if (action === 'Reject') this.#rejected = step;
    else if (account.wait === 'AwaitingDecision') this.#reopen(account);
    else Object.assign(account, { wait: undefined, approved: account.approved || action === 'Approve' });
  }

  #retry() {
    this.#check(this.phase !== 'Succeeded', 'a run that succeeded stays so');
    this.phase = undefined;
    for (const account of this.steps.values()) {
      const again = failsRun(account) || account.end === 'Cancelled' || account.wait === 'AwaitingDecision';
      if (again && !account.of) this.#reopen(account);
    }
  }

  #finish({ phase, cause }: EntryOf<'Finished'>) {
    const check = this.#check;
    const overdue = cause.reason === 'DeadlineExceeded';
    const unfinished = (account: Account) => (account.of ? !account.end : !letsGoOn(account));
    if (phase === 'Succeeded') check(!this.some(unfinished), 'Succeeded means that every required step ran');
    if (overdue) check(this.#started?.policy?.timeoutMs && !this.suspended, 'only a run with a timeout is overdue');
    else if (phase === 'Failed') check(this.some(failsRun), 'Failed means that a step failed');
    if (phase !== 'Cancelled' && !overdue) check(this.#slots === 0, 'running steps finish first');
    for (const account of this.steps.values()) if (!account.end) this.#cancel(account);
    this.crew.releaseAll();
    this.phase = phase;
    this.suspended = this.#held = false;
  }
}
