import type { Budget } from '../../core/run/events.ts';
import type { Check } from './step-rules.ts';

interface Cost {
  tokens: number;
  usd?: number;
}

/** Checks that neither the log's reservations nor the model server's bill exceed a run's budget. */
export class BudgetInvariant {
  limit?: Budget;
  readonly #charged = { tokens: 0, usd: 0 };
  readonly #billed = { tokens: 0, usd: 0 };
  readonly #check: Check;

  constructor(check: Check) {
    this.#check = check;
  }

  /** Records a charge in the log. `sign` is -1 when a reservation is released. */
  charge(cost: Cost, sign: 1 | -1) {
    this.#add(this.#charged, cost, sign, 'reservations stay within the budget');
  }

  /** Records what the model server bills. */
  bill(cost: Cost) {
    this.#add(this.#billed, cost, 1, "the model server's bill stays within the budget");
  }

  /** Whether a call of this cost would exceed the budget even if the calls in flight cost nothing. */
  wouldExceed(cost: Cost, inFlight: Cost[]) {
    const spent = (unit: keyof Cost) => inFlight.reduce((sum, each) => sum - (each[unit] ?? 0), this.#charged[unit]);
    return (['tokens', 'usd'] as const).some(
      (unit) => spent(unit) + (cost[unit] ?? 0) > (this.limit?.[unit] ?? Infinity),
    );
  }

  #add(sum: Required<Cost>, { tokens, usd = 0 }: Cost, sign: number, invariant: string) {
    sum.tokens += sign * tokens;
    sum.usd += sign * usd;
    this.#check(sum.tokens <= (this.limit?.tokens ?? Infinity) && sum.usd <= (this.limit?.usd ?? Infinity), invariant);
  }
}
