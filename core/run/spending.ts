import type { Budget } from './events.ts';
import type { PlannedCall } from './report.ts';
import type { ModelUsage } from './transcript.ts';

/** A minute, and a second for a request that was on its way when its attempt was ended. */
export const RATE_WINDOW_MS = 61_000;

export interface UsageTotal {
  inputTokens: number;
  outputTokens: number;
  /** Null once the cost of any call is unknown. */
  usd: number | null;
}

/** What a budget counts. */
export interface BudgetAmount {
  tokens: number;
  usd: number;
}

/** A model request, at its greatest cost until it has ended with a known one. */
export interface CallReservation extends BudgetAmount {
  /** The rate limit that counts it. */
  key?: string;
  endedAt?: number;
}

/** A run's model requests, as its budget and the rate limits count them. */
export interface CallLedger {
  /** By the requests that have ended. One whose usage was never learnt counts at its greatest cost. */
  charged: BudgetAmount;
  open: Set<CallReservation>;
  /** Those under a rate limit, oldest first, back to at least a window ago. */
  rateLimited: CallReservation[];
}

export const createEmptyUsage = (): UsageTotal => ({ inputTokens: 0, outputTokens: 0, usd: 0 });

export const createEmptyLedger = (): CallLedger => ({
  charged: { tokens: 0, usd: 0 },
  open: new Set(),
  rateLimited: [],
});

export function addUsage(sum: UsageTotal, { inputTokens, outputTokens, usd }: ModelUsage): void {
  sum.inputTokens += inputTokens;
  sum.outputTokens += outputTokens;
  sum.usd = sum.usd === null || usd === undefined ? null : sum.usd + usd;
}

export function reserveCall(ledger: CallLedger, { tokens, usd = 0, limit }: PlannedCall, at: number): CallReservation {
  const reservation = { tokens, usd, key: limit?.key };
  ledger.open.add(reservation);
  while ((ledger.rateLimited[0]?.endedAt ?? Infinity) + RATE_WINDOW_MS <= at) ledger.rateLimited.shift();
  if (limit) ledger.rateLimited.push(reservation);
  return reservation;
}

/** Ends a request: with its usage, as one that cost nothing, or as one whose cost will never be known. */
export function settleCall(
  ledger: CallLedger,
  reservation: CallReservation | undefined,
  outcome: ModelUsage | 'unspent' | 'lost',
  at: number,
): void {
  const known = typeof outcome === 'object' && !outcome.unknown;
  const used = known ? { tokens: outcome.inputTokens + outcome.outputTokens, usd: outcome.usd ?? 0 } : undefined;
  if (reservation) {
    ledger.open.delete(reservation);
    Object.assign(reservation, used, { endedAt: at });
  }
  const cost = outcome === 'unspent' ? undefined : (used ?? reservation);
  ledger.charged.tokens += cost?.tokens ?? 0;
  ledger.charged.usd += cost?.usd ?? 0;
}

/** Dollars, to as many places as a small amount needs. */
export function formatUsd(usd: number): string {
  const places = usd > 0 && usd < 1 ? Math.min(20, 2 - Math.floor(Math.log10(usd))) : 2;
  return usd.toLocaleString('en-US', { style: 'currency', currency: 'USD', maximumFractionDigits: places });
}

/** As `--budget` takes it. */
export function formatBudgetFlag({ usd, tokens }: Budget): string {
  const dollars = usd?.toLocaleString('en-US', { useGrouping: false, maximumFractionDigits: 12 });
  return [dollars && `usd=${dollars}`, tokens && `tokens=${tokens}`].filter(Boolean).join(',');
}
