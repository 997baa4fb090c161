import type { Budget } from './events.ts';
import type { PlannedCall } from './report.ts';
import type { ModelUsage } from './transcript.ts';

/** One minute, plus a second for a request that was in transit when its attempt ended. */
export const RATE_WINDOW_MS = 61_000;

export interface UsageTotal {
  inputTokens: number;
  outputTokens: number;
  /** Null once the cost of any call is unknown. */
  usd: number | null;
}

/** The units that a budget counts. */
export interface BudgetAmount {
  tokens: number;
  usd: number;
}

/** A model call. It counts at its maximum cost until it ends with a known cost. */
export interface CallReservation extends BudgetAmount {
  /** The rate limit that it counts against. */
  key?: string;
  endedAt?: number;
}

/** A run's model calls, as counted by its budget and by rate limits. */
export interface CallLedger {
  /** The cost of the calls that have ended. A call whose usage is unknown counts at its maximum cost. */
  charged: BudgetAmount;
  open: Set<CallReservation>;
  /** The calls under a rate limit, oldest first, covering at least the last window. */
  rateLimited: CallReservation[];
}

export const createEmptyUsage = (): UsageTotal => ({ inputTokens: 0, outputTokens: 0, usd: 0 });

export function createEmptyLedger(): CallLedger {
  return { charged: { tokens: 0, usd: 0 }, open: new Set(), rateLimited: [] };
}

export function addUsage(sum: UsageTotal, { inputTokens, outputTokens, usd }: ModelUsage | UsageTotal): void {
  sum.inputTokens += inputTokens;
  sum.outputTokens += outputTokens;
  sum.usd = sum.usd === null || typeof usd !== 'number' ? null : sum.usd + usd;
}

/** Skips undefined totals. The cost is unknown if that of any total is. */
export function sumUsage(totals: readonly (UsageTotal | undefined)[]): UsageTotal {
  const sum = createEmptyUsage();
  for (const total of totals) if (total) addUsage(sum, total);
  return sum;
}

export function reserveCall(ledger: CallLedger, { tokens, usd = 0, limit }: PlannedCall, at: number): CallReservation {
  const reservation = { tokens, usd, key: limit?.key };
  ledger.open.add(reservation);
  while ((ledger.rateLimited[0]?.endedAt ?? Infinity) + RATE_WINDOW_MS <= at) ledger.rateLimited.shift();
  if (limit) ledger.rateLimited.push(reservation);
  return reservation;
}

/** A call ends with its usage, at no cost (`unspent`), or at an unknown cost (`lost`). */
type CallEnd = ModelUsage | 'unspent' | 'lost';

export function settleCall(ledger: CallLedger, call: CallReservation | undefined, outcome: CallEnd, at: number): void {
  const known = typeof outcome === 'object' && !outcome.unknown;
  const used = known ? { tokens: outcome.inputTokens + outcome.outputTokens, usd: outcome.usd ?? 0 } : undefined;
  if (call) {
    ledger.open.delete(call);
    Object.assign(call, used, { endedAt: at });
  }
  const cost = outcome === 'unspent' ? undefined : (used ?? call);
  ledger.charged.tokens += cost?.tokens ?? 0;
  ledger.charged.usd += cost?.usd ?? 0;
}

/** Formats dollars, with as many decimal places as a small amount needs. */
export function formatUsd(usd: number): string {
  const places = usd > 0 && usd < 1 ? Math.min(20, 2 - Math.floor(Math.log10(usd))) : 2;
  return usd.toLocaleString('en-US', { style: 'currency', currency: 'USD', maximumFractionDigits: places });
}

/** Formats a budget as the value of `--budget`. */
export function formatBudgetFlag({ usd, tokens }: Budget): string {
  const dollars = usd?.toLocaleString('en-US', { useGrouping: false, maximumFractionDigits: 12 });
  return [dollars && `usd=${dollars}`, tokens && `tokens=${tokens}`].filter(Boolean).join(',');
}
