import { z } from 'zod';

const dollars = z.number().min(0, 'give dollars a million tokens, from 0');

const rates = {
  input: dollars.describe('Dollars a million tokens sent.'),
  output: dollars.describe('Dollars a million tokens written, reasoning included.'),
  cachedInput: dollars.optional().describe("For tokens read from the provider's cache. The default is input."),
  cacheWrite: dollars.optional().describe("For tokens written to the provider's cache. The default is input."),
};

export const priceSchema = z.strictObject({
  ...rates,
  tiers: z
    .array(z.strictObject({ above: z.int().positive().describe('The input tokens that a call must pass.'), ...rates }))
    .optional()
    .describe('Other rates for the whole of a call with a long prompt.'),
});

export type Price = z.infer<typeof priceSchema>;
type Rates = Omit<Price, 'tiers'>;

/** One call's counts. `input` is all that was sent, so it includes `cachedInput` and `cacheWrite`. */
export interface Tokens {
  input: number;
  output: number;
  cachedInput?: number;
  cacheWrite?: number;
}

export const FREE: Price = { input: 0, output: 0 };

const MILLION = 1_000_000;

/** What one call cost, in dollars. */
export function costOf(price: Price, { input, output, cachedInput = 0, cacheWrite = 0 }: Tokens): number {
  const rate = ratesUpTo(price, input).at(-1) ?? price;
  const fresh = Math.max(0, input - cachedInput - cacheWrite);
  const cached = cachedInput * (rate.cachedInput ?? rate.input) + cacheWrite * (rate.cacheWrite ?? rate.input);
  return (fresh * rate.input + cached + output * rate.output) / MILLION;
}

/** The most that a call with at most these counts can cost, whatever the provider's cache does. */
export function greatestCostOf(price: Price, inputTokens: number, outputTokens: number): number {
  const costs = ratesUpTo(price, inputTokens).map(
    ({ input, output, cachedInput = 0, cacheWrite = 0 }) =>
      inputTokens * Math.max(input, cachedInput, cacheWrite) + outputTokens * output,
  );
  return Math.max(...costs) / MILLION;
}

/** The base rates, then those of each tier that so many input tokens pass. */
function ratesUpTo(price: Price, inputTokens: number): Rates[] {
  const passed = (price.tiers ?? []).filter(({ above }) => inputTokens > above);
  return [price, ...passed.toSorted((a, b) => a.above - b.above)];
}
