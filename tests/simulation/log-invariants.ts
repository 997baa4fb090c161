import type { Step } from '../../core/api/step.ts';
import type { EventOfKind, RunEvent } from '../../core/run/events.ts';
import { SHARED_WORKER_CAPACITY } from '../../engine/decide/launch.ts';
import { BudgetInvariant } from './budget-invariant.ts';
import { MAX_CALL_COST } from './scenario.ts';
import {
  evaluateWhen,
  listFailedItems,
  failsRun,
  hasTooManyFailures,
  getNextAction,
  unblocksDependents,
  listUpstreamRejections,
  type Check,
  type ExpectedAttempt,
  type ExpectedStep,
} from './step-rules.ts';
import { WorkerInvariant } from './worker-invariant.ts';

/** Checks each event of a log. It shares no code with the product's replay, so that a bug there can't hide itself. */
export class LogInvariants {
  readonly steps = new Map<string, ExpectedStep>();
  /** Has every logged command by id, with the reason if it was refused. */
  readonly commandRefusals = new Map<string, string | undefined>();
  readonly workers: WorkerInvariant;
  readonly budget: BudgetInvariant;
  phase?: EventOfKind<'Finished'>['phase'];
  suspended = false;
  #schedulingPaused = false;
  #started?: EventOfKind<'Started'>;
  /** The step that the last event rejected. */
  #rejected?: string;
  readonly #check: Check;

  constructor(check: Check) {
    this.#check = check;
    this.workers = new WorkerInvariant(check);
    this.budget = new BudgetInvariant(check);
  }

  getAttempt(step: string, number: number) {
    return this.steps.get(step)?.attempts[number - 1];
  }

  someStep(holds: (state: ExpectedStep) => unknown) {
    return [...this.steps.values()].some(holds);
  }

  get isAwaitingBudget() {
    return this.someStep(({ wait }) => wait === 'BudgetSpent');
  }

  get #isPaused() {
    return this.suspended || this.#schedulingPaused || this.isAwaitingBudget;
  }

  get #slots() {
    return [...this.steps.values()].filter(({ holdsSlot }) => holdsSlot).length;
  }

  apply(event: RunEvent) {
    const check = this.#check;
    check(!this.phase || event.kind === 'CommandReceived', 'only a command follows the end of a run');
    if (event.kind === 'Started') this.budget.limit = (this.#started = event).policy?.budget;
    if (event.kind === 'Expanded') check(this.steps.get(event.from)?.output, 'a plan is committed before its steps');
    if ('steps' in event) this.#addSteps(event.steps);
    else if (event.kind === 'SchedulingPaused') this.#schedulingPaused = event.cause !== undefined;
    else if (event.kind === 'WorkerRequested') this.#requestWorker(event);
    else if (event.kind === 'WorkerReleased') this.workers.release(event.worker);
    else if (event.kind === 'CommandReceived') this.#applyCommand(event);
    else if (event.kind === 'Finished') this.#finish(event);
    else if (event.kind === 'Launched') this.#launch(event);
    else if (event.kind !== 'LeaderChanged') {
      const state = this.steps.get(event.step)!;
      const attempt = 'attempt' in event && this.getAttempt(event.step, event.attempt);
      if (attempt && attempt.open) this.#applyToAttempt(state, attempt, event);
      else this.#applyToIdleStep(state, event);
      if (state.wait?.startsWith('Awaiting')) state.waitCount = (state.waitCount ?? 0) + 1;
    }
  }

  /** Checks what must hold after each commit, but need not between the events of one. */
  checkBetweenCommits() {
    if (this.phase) return;
    const isScheduling = !this.#isPaused && !this.someStep(failsRun);
    const due = [...this.steps.values()].map(getNextAction).filter((each) => each === 'gather' || isScheduling);
    const hasFreeSlot = this.#slots < Math.min(this.#started?.parallelism ?? 0, SHARED_WORKER_CAPACITY);
    this.#check(!(hasFreeSlot && due.includes('launch')), 'a ready step starts as soon as a slot is free');
    this.#check(
      !due.some((each) => each && /^(skip|approv)/.test(each)),
      'a step that needs no worker is decided in the same commit',
    );
    const isWorking = this.someStep(({ attempts }) => attempts.at(-1)?.open) || (isScheduling && this.#slots > 0);
    this.#check(
      isWorking || due.some(Boolean) || this.workers.active.length === 0,
      'a run that only waits holds no worker',
    );
    const prewarmed = this.workers.active.filter(({ step, attempts }) => step !== undefined && attempts.length === 0);
    this.#check(prewarmed.length <= 4, 'at most four workers are prewarmed');
  }

  #addSteps(steps: Step[], fanStep?: ExpectedStep) {
    const added = steps.map((step): ExpectedStep => {
      this.#check(!this.steps.has(step.spec.id), 'a step is added to the graph once');
      return { step, fanStep, dependencies: [], attempts: [], turns: 0, retriesUsed: 0, holdsSlot: false };
    });
    for (const state of added) this.steps.set(state.step.spec.id, state);
    for (const state of added) state.dependencies = state.step.dependsOn.map((id) => this.steps.get(id)!);
    return added;
  }

  #requestWorker({ worker, step }: EventOfKind<'WorkerRequested'>) {
    this.workers.request(worker, step);
    const { dependencies = [] } = this.steps.get(step ?? '') ?? {};
    const areStarted = dependencies.every((each) => unblocksDependents(each) || each.holdsSlot || each.items);
    this.#check(areStarted, "a worker is prewarmed only once its step's dependencies have started");
  }

  #launch({ step, attempt, worker }: EventOfKind<'Launched'>) {
    const check = this.#check;
    const state = this.steps.get(step)!;
    check(!state.attempts.at(-1)?.open && attempt === state.attempts.length + 1, 'a step has one attempt at a time');
    check(
      state.holdsSlot || getNextAction(state) === 'launch',
      'a step starts only once its dependencies, condition and approval allow',
    );
    check(state.holdsSlot || !this.someStep(failsRun), 'no step starts after a failure');
    check(!this.#isPaused, 'no attempt starts while the run is suspended, paused or out of budget');
    state.holdsSlot = true;
    check(this.#slots <= this.#started!.parallelism, 'running steps stay within the parallelism limit');
    const launched = { step, number: attempt, worker, reports: 0, open: true };
    state.attempts.push(launched);
    this.workers.launch(launched, this.#started?.policy?.pods !== undefined && !state.step.toolContainer);
  }

  #applyToAttempt(state: ExpectedStep, attempt: ExpectedAttempt, event: RunEvent) {
    if (event.kind === 'Assigned') this.workers.assign(attempt, event.instance);
    if ('sequence' in event && event.sequence !== undefined) {
      this.#check(event.sequence === ++attempt.reports, 'each report is committed once, in order');
    }
    this.#applySpending(attempt, event);
    if (event.kind === 'Checkpointed') state.turns++;
    if (event.kind !== 'Succeeded' && event.kind !== 'Failed' && event.kind !== 'StepSuspended') return;
    if (event.kind === 'StepSuspended' && event.reason === 'BudgetSpent') {
      const inFlight = [...this.steps.values()]
        .filter(({ attempts }) => attempts.at(-1)?.reserved)
        .map(() => MAX_CALL_COST);
      this.#check(
        this.budget.wouldExceed(MAX_CALL_COST, inFlight),
        'a step is out of budget only if its next call could never fit',
      );
    }
    Object.assign(attempt, {
      open: false,
      reserved: false,
      suspended: event.kind === 'StepSuspended',
      reports: attempt.reports + 1,
    });
    state.holdsSlot = false;
    if (event.kind === 'StepSuspended' && state.fanStep && hasTooManyFailures(state.fanStep)) this.#cancel(state);
    else if (event.kind === 'StepSuspended') state.wait = event.reason === 'Suspended' ? undefined : event.reason;
    else if (event.kind === 'Succeeded') this.#succeed(state, event);
    else {
      const isRetried = event.lost || (++state.retriesUsed <= state.step.retries && event.failure.retryable);
      this.#check(isRetried === (event.retryAt !== undefined), 'a step gets exactly its retries');
      state.holdsSlot = isRetried;
      if (!isRetried) this.#fail(state, true);
    }
  }

  #applySpending(attempt: ExpectedAttempt, event: RunEvent) {
    const usage = event.kind === 'Checkpointed' ? event.usage : undefined;
    const settled = event.kind === 'AttemptUpdated' ? event.settled : undefined;
    if (event.kind === 'ModelCallReserved') this.budget.charge(event.call, 1);
    if (attempt.reserved && (usage || settled === 'unspent')) this.budget.charge(MAX_CALL_COST, -1);
    if (usage) this.budget.charge({ tokens: usage.inputTokens + usage.outputTokens, usd: usage.usd }, 1);
    if (event.kind === 'ModelCallReserved' || usage || settled) attempt.reserved = event.kind === 'ModelCallReserved';
  }

  /** Applies an event for a step that has no open attempt. */
  #applyToIdleStep(state: ExpectedStep, event: RunEvent) {
    const due = getNextAction(state);
    const allow = (holds: unknown) => this.#check(holds, 'no event is accepted from an attempt that has ended');
    if (event.kind === 'ConditionMet') {
      allow(due === 'when' && evaluateWhen(state));
      state.conditionMet = true;
    } else if (event.kind === 'Skipped') {
      this.#check(
        due === 'skip' || (due === 'when' && evaluateWhen(state) === false),
        'a step is skipped only for its condition or its dependencies',
      );
      Object.assign(state, { end: 'Skipped', rejections: listUpstreamRejections(state) });
    } else if (event.kind === 'FannedOut') {
      allow(due === 'fan out');
      const { step } = state;
      const item = (index: number) => ({
        ...step,
        onFailure: undefined,
        spec: { ...step.spec, id: `${step.spec.id}:${index}` },
      });
      state.items = this.#addSteps([...event.items.keys()].map(item), state);
    } else if (event.kind === 'StepSuspended') {
      allow(due === 'approval');
      state.wait = event.reason;
    } else if (event.kind === 'Succeeded') {
      allow(due === 'approved' || (due === 'gather' && !hasTooManyFailures(state)));
      this.#succeed(state, event);
    } else {
      const rejected = this.#rejected === state.step.spec.id;
      const cannotRun =
        due === 'when' ? evaluateWhen(state) === undefined : due === 'gather' && hasTooManyFailures(state);
      allow(event.kind === 'Failed' && (rejected || cannotRun));
      this.#rejected = state.wait = undefined;
      this.#fail(state, !rejected);
    }
  }

  #succeed(state: ExpectedStep, { output }: EventOfKind<'Succeeded'>) {
    this.#check(state.output === undefined, 'a step succeeds once');
    Object.assign(state, { end: 'Succeeded', output: 'text' in output ? output.text : output.blob });
    const outputs = state.items?.map((item) => item.output ?? null);
    this.#check(
      !outputs || state.output === JSON.stringify(outputs),
      "a fan's output lists its items' outputs in order",
    );
  }

  #fail(state: ExpectedStep, mayAsk: boolean) {
    if (mayAsk && state.step.onFailure === 'Ask') state.wait = 'AwaitingDecision';
    else state.end = 'Failed';
    const unapproved = !state.fanStep && state.step.approval !== undefined && !state.approved;
    if (state.end && (!mayAsk || unapproved || state.items?.some(({ rejections }) => rejections)))
      state.rejections = [state];
    if (state.end && !state.fanStep && state.step.when && !state.conditionMet)
      state.rejections = [...(state.rejections ?? []), ...listUpstreamRejections(state)];
    if (!state.fanStep || !hasTooManyFailures(state.fanStep)) return;
    for (const item of state.fanStep.items!) if (!item.end && !item.holdsSlot) this.#cancel(item);
  }

  #cancel(state: ExpectedStep) {
    Object.assign(state, { end: 'Cancelled', holdsSlot: false, wait: undefined });
    Object.assign(state.attempts.at(-1) ?? {}, { open: false, reserved: false });
  }

  #reopen(state: ExpectedStep) {
    const failed = state.end === 'Cancelled' && !hasTooManyFailures(state) ? [] : listFailedItems(state);
    for (const item of state.items ?? []) if (item.end === 'Cancelled' || failed.includes(item)) this.#reopen(item);
    Object.assign(state, { end: undefined, wait: undefined, rejections: undefined, retriesUsed: 0 });
  }

  #applyCommand({ id, action, step = '', wait, budget, refusal }: EventOfKind<'CommandReceived'>) {
    this.#check(!this.commandRefusals.has(id), 'a command takes effect once');
    this.commandRefusals.set(id, refusal);
    if (refusal !== undefined || action === 'Cancel') return;
    if (action === 'Retry') return this.#retry();
    if (action === 'Suspend' || action === 'Resume') {
      this.suspended = action === 'Suspend';
      this.budget.limit = budget ?? this.budget.limit;
      for (const each of budget ? this.steps.values() : []) if (each.wait === 'BudgetSpent') each.wait = undefined;
      return;
    }
    const state = this.steps.get(step)!;
    const matchingWaits =
      action === 'Reject' ? /Awaiting/ : action === 'Approve' ? /Approval|Decision/ : /Answer|Decision/;
    this.#check(matchingWaits.test(state.wait ?? ''), 'a reply reaches only a step that waits for it');
    this.#check((wait ?? state.waitCount) === state.waitCount, 'a reply reaches only the wait that it names');
    if (action === 'Reject') this.#rejected = step;
    else if (state.wait === 'AwaitingDecision') this.#reopen(state);
    else Object.assign(state, { wait: undefined, approved: state.approved || action === 'Approve' });
  }

  #retry() {
    this.#check(this.phase !== 'Succeeded', 'a run that has succeeded is never retried');
    this.phase = undefined;
    for (const state of this.steps.values()) {
      const isRetried = failsRun(state) || state.end === 'Cancelled' || state.wait === 'AwaitingDecision';
      if (isRetried && !state.fanStep) this.#reopen(state);
    }
  }

  #finish({ phase, cause }: EventOfKind<'Finished'>) {
    const check = this.#check;
    const overdue = cause.reason === 'DeadlineExceeded';
    const unfinished = (state: ExpectedStep) => (state.fanStep ? !state.end : !unblocksDependents(state));
    if (phase === 'Succeeded') check(!this.someStep(unfinished), 'a run succeeds only if every required step ran');
    if (overdue)
      check(
        this.#started?.policy?.timeoutMs && !this.suspended,
        'only an unsuspended run with a timeout exceeds its deadline',
      );
    else if (phase === 'Failed') check(this.someStep(failsRun), 'a run fails only if a step failed');
    if (phase !== 'Cancelled' && !overdue) check(this.#slots === 0, 'a run ends only after its running steps');
    for (const state of this.steps.values()) if (!state.end) this.#cancel(state);
    this.workers.releaseAll();
    this.phase = phase;
    this.suspended = this.#schedulingPaused = false;
  }
}
