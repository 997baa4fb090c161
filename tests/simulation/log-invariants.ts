import type { Step } from '../../core/api/step.ts';
import type { EventOfKind, RunEvent } from '../../core/run/events.ts';
import { SHARED_WORKER_CAPACITY } from '../../engine/decide/launch.ts';
import { MAX_CALL_COST } from './agent.ts';
import { BudgetInvariant } from './budget-invariant.ts';
import {
  evaluateWhen,
  failedItems,
  failsRun,
  hasTooManyFailures,
  nextAction,
  unblocksDependents,
  upstreamRejections,
  type ExpectedStep,
} from './step-rules.ts';
import { WorkerInvariant } from './worker-invariant.ts';

export interface Attempt {
  step: string;
  number: number;
  worker: number;
  instance?: string;
  /** How many of its reports the log holds. */
  reports: number;
  open: boolean;
  /** It ended to wait, which must lose nothing. */
  suspended?: boolean;
  /** Whether it has leave for a call that has not ended. */
  reserved?: boolean;
}

export type Check = (holds: unknown, invariant: string) => void;

/** The rules that a log must keep. It shares no code with the product's fold, so that a fault there can't hide. */
export class LogInvariants {
  readonly steps = new Map<string, ExpectedStep>();
  readonly commands = new Set<string>();
  readonly workers: WorkerInvariant;
  readonly budgetInvariant: BudgetInvariant;
  phase?: EventOfKind<'Finished'>['phase'];
  suspended = false;
  #schedulingPaused = false;
  #started?: EventOfKind<'Started'>;
  /** The step that the last entry rejected. */
  #rejected?: string;
  readonly #check: Check;

  constructor(check: Check) {
    this.#check = check;
    this.workers = new WorkerInvariant(check);
    this.budgetInvariant = new BudgetInvariant(check);
  }

  attempt(step: string, number: number) {
    return this.steps.get(step)?.attempts[number - 1];
  }

  some(holds: (state: ExpectedStep) => unknown) {
    return [...this.steps.values()].some(holds);
  }

  get isAwaitingBudget() {
    return this.some(({ wait }) => wait === 'BudgetSpent');
  }

  get #isPaused() {
    return this.suspended || this.#schedulingPaused || this.isAwaitingBudget;
  }

  get #slots() {
    return [...this.steps.values()].filter(({ holdsSlot }) => holdsSlot).length;
  }

  apply(entry: RunEvent) {
    const check = this.#check;
    check(!this.phase || entry.kind === 'CommandReceived', 'only a command follows the end of a run');
    if (entry.kind === 'Started') this.budgetInvariant.limit = (this.#started = entry).policy?.budget;
    if (entry.kind === 'Expanded') check(this.steps.get(entry.from)?.output, 'a plan is committed first');
    if ('steps' in entry) this.#add(entry.steps);
    else if (entry.kind === 'SchedulingPaused') this.#schedulingPaused = entry.cause !== undefined;
    else if (entry.kind === 'WorkerRequested') this.#requestWorker(entry);
    else if (entry.kind === 'WorkerReleased') this.workers.release(entry.worker);
    else if (entry.kind === 'CommandReceived') this.#command(entry);
    else if (entry.kind === 'Finished') this.#finish(entry);
    else if (entry.kind === 'Launched') this.#launch(entry);
    else if (entry.kind !== 'LeaderChanged') {
      const state = this.steps.get(entry.step)!;
      const attempt = 'attempt' in entry && this.attempt(entry.step, entry.attempt);
      if (attempt && attempt.open) this.#report(state, attempt, entry);
      else this.#gate(state, entry);
      if (state.wait?.startsWith('Awaiting')) state.waitCount = (state.waitCount ?? 0) + 1;
    }
  }

  /** What must hold between two commits. */
  checkBetweenCommits() {
    if (this.phase) return;
    const moving = !this.#isPaused && !this.some(failsRun);
    const due = [...this.steps.values()].map(nextAction).filter((each) => each === 'gather' || moving);
    const hasFreeSlot = this.#slots < Math.min(this.#started?.parallelism ?? 0, SHARED_WORKER_CAPACITY);
    this.#check(!(hasFreeSlot && due.includes('launch')), 'every slot comes back');
    this.#check(!due.some((each) => each && /^(skip|approv)/.test(each)), 'what needs nothing is settled at once');
    const working = this.some(({ attempts }) => attempts.at(-1)?.open) || (moving && this.#slots > 0);
    this.#check(working || due.some(Boolean) || this.workers.wanted.length === 0, 'waiting holds no pod');
    const prewarmed = this.workers.wanted.filter(({ step, attempts }) => step !== undefined && attempts.length === 0);
    this.#check(prewarmed.length <= 4, 'early workers are few');
  }

  #add(steps: Step[], of?: ExpectedStep) {
    const added = steps.map((step): ExpectedStep => {
      this.#check(!this.steps.has(step.spec.id), 'a step joins the graph once');
      return { step, fanStep: of, dependencies: [], attempts: [], turns: 0, retriesUsed: 0, holdsSlot: false };
    });
    for (const state of added) this.steps.set(state.step.spec.id, state);
    for (const state of added) state.dependencies = state.step.dependsOn.map((id) => this.steps.get(id)!);
    return added;
  }

  #requestWorker({ worker, step }: EventOfKind<'WorkerRequested'>) {
    this.workers.request(worker, step);
    const { dependencies = [] } = this.steps.get(step ?? '') ?? {};
    const underWay = dependencies.every((each) => unblocksDependents(each) || each.holdsSlot || each.items);
    this.#check(underWay, 'a worker starts early only once the dependencies are running');
  }

  #launch({ step, attempt, worker }: EventOfKind<'Launched'>) {
    const check = this.#check;
    const state = this.steps.get(step)!;
    check(!state.attempts.at(-1)?.open && attempt === state.attempts.length + 1, 'one attempt at a time');
    check(state.holdsSlot || nextAction(state) === 'launch', 'a step starts once its dependencies and gates allow');
    check(state.holdsSlot || !this.some(failsRun), 'no step starts after a failure');
    check(!this.#isPaused, 'no attempt starts while the run is suspended, held or out of budget');
    state.holdsSlot = true;
    check(this.#slots <= this.#started!.parallelism, 'parallelism holds');
    const begun = { step, number: attempt, worker, reports: 0, open: true };
    state.attempts.push(begun);
    this.workers.launch(begun, this.#started?.policy?.pods !== undefined && !state.step.toolContainer);
  }

  #report(state: ExpectedStep, attempt: Attempt, entry: RunEvent) {
    if (entry.kind === 'Assigned') this.workers.assign(attempt, entry.instance);
    if ('sequence' in entry && entry.sequence !== undefined) {
      this.#check(entry.sequence === ++attempt.reports, 'each report is committed once, in order');
    }
    this.#spend(attempt, entry);
    if (entry.kind === 'Checkpointed') state.turns++;
    if (entry.kind !== 'Succeeded' && entry.kind !== 'Failed' && entry.kind !== 'StepSuspended') return;
    if (entry.kind === 'StepSuspended' && entry.reason === 'BudgetSpent') {
      const inFlight = [...this.steps.values()]
        .filter(({ attempts }) => attempts.at(-1)?.reserved)
        .map(() => MAX_CALL_COST);
      this.#check(
        this.budgetInvariant.wouldExceed(MAX_CALL_COST, inFlight),
        'a step is out of budget only where its call could never fit',
      );
    }
    Object.assign(attempt, {
      open: false,
      reserved: false,
      suspended: entry.kind === 'StepSuspended',
      reports: attempt.reports + 1,
    });
    state.holdsSlot = false;
    if (entry.kind === 'StepSuspended' && state.fanStep && hasTooManyFailures(state.fanStep)) this.#cancel(state);
    else if (entry.kind === 'StepSuspended') state.wait = entry.reason === 'Suspended' ? undefined : entry.reason;
    else if (entry.kind === 'Succeeded') this.#succeed(state, entry);
    else {
      const deserved = entry.lost || (++state.retriesUsed <= state.step.retries && entry.failure.retryable);
      this.#check(deserved === (entry.retryAt !== undefined), 'a step gets its retries, and no more');
      state.holdsSlot = deserved;
      if (!deserved) this.#fail(state, true);
    }
  }

  #spend(attempt: Attempt, entry: RunEvent) {
    const usage = entry.kind === 'Checkpointed' ? entry.usage : undefined;
    const settled = entry.kind === 'AttemptUpdated' ? entry.settled : undefined;
    if (entry.kind === 'ModelCallReserved') this.budgetInvariant.charge(entry.call, 1);
    if (attempt.reserved && (usage || settled === 'unspent')) this.budgetInvariant.charge(MAX_CALL_COST, -1);
    if (usage) this.budgetInvariant.charge({ tokens: usage.inputTokens + usage.outputTokens, usd: usage.usd }, 1);
    if (entry.kind === 'ModelCallReserved' || usage || settled) attempt.reserved = entry.kind === 'ModelCallReserved';
  }

  /** An entry for a step that has no attempt under way. */
  #gate(state: ExpectedStep, entry: RunEvent) {
    const due = nextAction(state);
    const allow = (holds: unknown) => this.#check(holds, 'nothing is accepted from an attempt that has ended');
    if (entry.kind === 'ConditionMet') state.conditionMet = (allow(due === 'when' && evaluateWhen(state)), true);
    else if (entry.kind === 'Skipped') {
      this.#check(
        due === 'skip' || (due === 'when' && evaluateWhen(state) === false),
        'a step is skipped only by rule',
      );
      Object.assign(state, { end: 'Skipped', rejections: upstreamRejections(state) });
    } else if (entry.kind === 'FannedOut') {
      allow(due === 'fan out');
      const { step } = state;
      const item = (index: number) => ({
        ...step,
        onFailure: undefined,
        spec: { ...step.spec, id: `${step.spec.id}:${index}` },
      });
      state.items = this.#add([...entry.items.keys()].map(item), state);
    } else if (entry.kind === 'StepSuspended') {
      allow(due === 'approval');
      state.wait = entry.reason;
    } else if (entry.kind === 'Succeeded') {
      allow(due === 'approved' || (due === 'gather' && !hasTooManyFailures(state)));
      this.#succeed(state, entry);
    } else {
      const rejected = this.#rejected === state.step.spec.id;
      const cannotRun =
        due === 'when' ? evaluateWhen(state) === undefined : due === 'gather' && hasTooManyFailures(state);
      allow(entry.kind === 'Failed' && (rejected || cannotRun));
      this.#rejected = state.wait = undefined;
      this.#fail(state, !rejected);
    }
  }

  #succeed(state: ExpectedStep, { output }: EventOfKind<'Succeeded'>) {
    this.#check(state.output === undefined, 'one accepted result a step');
    Object.assign(state, { end: 'Succeeded', output: 'text' in output ? output.text : output.blob });
    const outputs = state.items?.map((item) => item.output ?? null);
    this.#check(!outputs || state.output === JSON.stringify(outputs), "a fan's output is its items', in order");
  }

  #fail(state: ExpectedStep, mayAsk: boolean) {
    if (mayAsk && state.step.onFailure === 'Ask') state.wait = 'AwaitingDecision';
    else state.end = 'Failed';
    const unapproved = !state.fanStep && state.step.approval !== undefined && !state.approved;
    if (state.end && (!mayAsk || unapproved || state.items?.some(({ rejections }) => rejections)))
      state.rejections = [state];
    if (state.end && !state.fanStep && state.step.when && !state.conditionMet)
      state.rejections = [...(state.rejections ?? []), ...upstreamRejections(state)];
    if (!state.fanStep || !hasTooManyFailures(state.fanStep)) return;
    for (const item of state.fanStep.items!) if (!item.end && !item.holdsSlot) this.#cancel(item);
  }

  #cancel(state: ExpectedStep) {
    Object.assign(state, { end: 'Cancelled', holdsSlot: false, wait: undefined });
    Object.assign(state.attempts.at(-1) ?? {}, { open: false, reserved: false });
  }

  #reopen(state: ExpectedStep) {
    const failed = state.end === 'Cancelled' && !hasTooManyFailures(state) ? [] : failedItems(state);
    for (const item of state.items ?? []) if (item.end === 'Cancelled' || failed.includes(item)) this.#reopen(item);
    Object.assign(state, { end: undefined, wait: undefined, rejections: undefined, retriesUsed: 0 });
  }

  #command({ id, action, step = '', wait, budget, refusal }: EventOfKind<'CommandReceived'>) {
    this.#check(!this.commands.has(id), 'a command takes effect once');
    this.commands.add(id);
    if (refusal !== undefined || action === 'Cancel') return;
    if (action === 'Retry') return this.#retry();
    if (action === 'Suspend' || action === 'Resume') {
      this.suspended = action === 'Suspend';
      this.budgetInvariant.limit = budget ?? this.budgetInvariant.limit;
      for (const each of budget ? this.steps.values() : []) if (each.wait === 'BudgetSpent') each.wait = undefined;
      return;
    }
    const state = this.steps.get(step)!;
    const fitting = action === 'Reject' ? /Awaiting/ : action === 'Approve' ? /Approval|Decision/ : /Answer|Decision/;
    this.#check(fitting.test(state.wait ?? ''), 'a reply reaches only a step that waits for it');
    this.#check((wait ?? state.waitCount) === state.waitCount, 'a reply reaches only the wait that it names');
    if (action === 'Reject') this.#rejected = step;
    else if (state.wait === 'AwaitingDecision') this.#reopen(state);
    else Object.assign(state, { wait: undefined, approved: state.approved || action === 'Approve' });
  }

  #retry() {
    this.#check(this.phase !== 'Succeeded', 'a run that succeeded stays so');
    this.phase = undefined;
    for (const state of this.steps.values()) {
      const again = failsRun(state) || state.end === 'Cancelled' || state.wait === 'AwaitingDecision';
      if (again && !state.fanStep) this.#reopen(state);
    }
  }

  #finish({ phase, cause }: EventOfKind<'Finished'>) {
    const check = this.#check;
    const overdue = cause.reason === 'DeadlineExceeded';
    const unfinished = (state: ExpectedStep) => (state.fanStep ? !state.end : !unblocksDependents(state));
    if (phase === 'Succeeded') check(!this.some(unfinished), 'Succeeded means that every required step ran');
    if (overdue) check(this.#started?.policy?.timeoutMs && !this.suspended, 'only a run with a timeout is overdue');
    else if (phase === 'Failed') check(this.some(failsRun), 'Failed means that a step failed');
    if (phase !== 'Cancelled' && !overdue) check(this.#slots === 0, 'running steps finish first');
    for (const state of this.steps.values()) if (!state.end) this.#cancel(state);
    this.workers.releaseAll();
    this.phase = phase;
    this.suspended = this.#schedulingPaused = false;
  }
}
