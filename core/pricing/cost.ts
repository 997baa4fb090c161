import type { Price } from '../catalog/agent.ts';

type Rates = Omit<Price, 'tiers'>;

/** The token counts of one call. `input` is the total sent, so it includes `cachedInput` and `cacheWrite`. */
interface BilledTokens {
  input: number;
  output: number;
  cachedInput?: number;
  cacheWrite?: number;
}

export const FREE_PRICE: Price = { input: 0, output: 0 };

const MILLION = 1_000_000;

/** Returns the cost of one call, in dollars. */
export function computeCost(price: Price, { input, output, cachedInput = 0, cacheWrite = 0 }: BilledTokens): number {
  const rate = listApplicableRates(price, input).at(-1) ?? price;
  const fresh = Math.max(0, input - cachedInput - cacheWrite);
  const cached = cachedInput * (rate.cachedInput ?? rate.input) + cacheWrite * (rate.cacheWrite ?? rate.input);
  return (fresh * rate.input + cached + output * rate.output) / MILLION;
}

/** Returns an upper bound on the cost of a call with at most these counts, whatever the provider caches. */
export function computeMaxCost(price: Price, inputTokens: number, outputTokens: number): number {
  const costs = listApplicableRates(price, inputTokens).map(
    ({ input, output, cachedInput = 0, cacheWrite = 0 }) =>
      inputTokens * Math.max(input, cachedInput, cacheWrite) + outputTokens * output,
  );
  return Math.max(...costs) / MILLION;
}

/** Returns the base rates, followed by those of each tier that `inputTokens` exceeds. */
function listApplicableRates(price: Price, inputTokens: number): Rates[] {
  const passed = (price.tiers ?? []).filter(({ above }) => inputTokens > above);
  return [price, ...passed.toSorted((a, b) => a.above - b.above)];
}
