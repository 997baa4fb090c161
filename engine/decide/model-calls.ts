import type { Budget, RunEvent } from '../../core/run/events.ts';
import type { PlannedCall } from '../../core/run/report.ts';
import type { LiveAttempt, Run } from '../../core/run/run.ts';
import { formatUsd, RATE_WINDOW_MS, type BudgetAmount } from '../../core/run/spending.ts';
import type { CallRequest, DecisionContext } from './context.ts';

/** A wait this long is recorded in the log, so that users can see it. */
const REPORT_WAIT_AFTER_MS = 5000;
/** How often a waiting call is rechecked, since another run's call may end with fewer tokens than it reserved. */
const RECHECK_MS = 1000;

/** Grants permits for the model calls that fit the budget and their rate limits, oldest first. */
export function grantModelCalls(context: DecisionContext): RunEvent[] {
  const { run, observed, now, wake } = context;
  if (observed.requests.size === 0) return [];
  const { charged, open } = run.ledger;
  let committed = [...open].reduce(addCall, charged);
  const windows = new Map<string, RateWindow>();
  const events: RunEvent[] = [];
  for (const request of observed.requests.values()) {
    const live = findRequester(run, request);
    if (!live) continue;
    const { step, attempt, sequence, call, since } = request;
    const suspendCause = run.suspended ? suspension : overBudget(run.budget, charged, call);
    if (suspendCause) {
      events.push({ kind: 'StepSuspended', step, attempt, ...suspendCause, warnings: [] });
      continue;
    }
    const key = call.limit?.key ?? '';
    const window = call.limit && (windows.get(key) ?? new RateWindow(key, context));
    if (window) windows.set(key, window);
    const fitsBudget = !findExceededUnit(addCall(committed, call), run.budget);
    if (fitsBudget && (window?.admit(call) ?? true)) {
      committed = addCall(committed, call);
      events.push({ kind: 'ModelCallReserved', step, attempt, sequence, call });
      continue;
    }
    const activity = `waiting for ${fitsBudget ? `the rate limit of ${key}` : "other calls' share of the budget"}`;
    if (now < since + REPORT_WAIT_AFTER_MS) wake(since + REPORT_WAIT_AFTER_MS);
    else if (live.queuedAt === undefined) events.push({ kind: 'AttemptUpdated', step, attempt, activity });
  }
  return events;
}

/** Returns the attempt that made this request, unless the attempt has ended or the request is already granted. */
export function findRequester(run: Run, { step, attempt, sequence }: CallRequest): LiveAttempt | undefined {
  const live = run.steps.get(step)?.live;
  return live?.number === attempt && live.sequence < sequence ? live : undefined;
}

const suspension = { reason: 'Suspended', message: 'the run is suspended' } as const;

function addCall(sum: BudgetAmount, { tokens, usd = 0 }: PlannedCall): BudgetAmount {
  return { tokens: sum.tokens + tokens, usd: sum.usd + usd };
}

function findExceededUnit({ tokens, usd }: BudgetAmount, budget: Budget = {}): 'usd' | 'tokens' | undefined {
  if (usd > (budget.usd ?? Infinity)) return 'usd';
  return tokens > (budget.tokens ?? Infinity) ? 'tokens' : undefined;
}

type BudgetWait = { reason: 'BudgetSpent'; message: string; suggested: Budget };

/** Returns a cause if the call would exceed the budget even if every call in flight cost nothing. */
function overBudget(budget: Budget | undefined, charged: BudgetAmount, call: PlannedCall): BudgetWait | undefined {
  const unit = findExceededUnit(addCall(charged, call), budget);
  if (!unit) return undefined;
  const format = (amount = 0): string =>
    unit === 'usd' ? formatUsd(amount) : `${amount.toLocaleString('en-US')} tokens`;
  const message = `its next model call may cost up to ${format(call[unit])}, and ${format(charged[unit])} of the budget of ${format(budget?.[unit])} is spent. Resume the run with a larger budget.`;
  const total = 2 * Math.max(budget?.[unit] ?? 0, charged[unit], call[unit] ?? 0);
  return { reason: 'BudgetSpent', message, suggested: { [unit]: unit === 'usd' ? roundUp(total) : Math.ceil(total) } };
}

/** Rounds up to three significant digits. */
function roundUp(usd: number): number {
  const near = Number(usd.toPrecision(3));
  return near >= usd ? near : Number((near + 10 ** (Math.floor(Math.log10(usd)) - 2)).toPrecision(3));
}

/**
 * The calls that currently count against one rate limit. A call reaches its server at some time between its permit and
 * its end, so counting it until a minute after its end respects the limit in every minute that the server can measure.
 */
class RateWindow {
  #requests = 0;
  #tokens = 0;
  /** Once one call has to wait, all later calls wait too. Otherwise a large call could starve. */
  #closed: boolean;
  #freedAt: number;
  readonly #wake: DecisionContext['wake'];

  constructor(key: string, { run, observed, now, wake }: DecisionContext) {
    const others = observed.getOtherRunsCalls(key);
    this.#wake = wake;
    this.#closed = others === undefined;
    this.#freedAt = now + RECHECK_MS;
    for (const call of [...run.ledger.rateLimited, ...(others ?? [])]) {
      const until = (call.endedAt ?? Infinity) + RATE_WINDOW_MS;
      if (call.key !== key || until <= now) continue;
      this.#requests++;
      this.#tokens += call.tokens;
      this.#freedAt = Math.min(this.#freedAt, until);
    }
  }

  /** A call that is larger than the whole limit is admitted when the window is empty. */
  admit({ tokens, limit }: PlannedCall): boolean {
    const { requestsPerMinute = Infinity, tokensPerMinute = Infinity } = limit ?? {};
    const fits = this.#requests < requestsPerMinute && this.#tokens + tokens <= tokensPerMinute;
    this.#closed ||= !fits && this.#requests > 0;
    if (this.#closed) {
      this.#wake(this.#freedAt);
      return false;
    }
    this.#requests++;
    this.#tokens += tokens;
    return true;
  }
}
