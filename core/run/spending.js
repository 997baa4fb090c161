/** A minute, and a second for a request that was on its way when its attempt was ended. */
export const RATE_WINDOW_MS = 61000;
export const createEmptyUsage = () => ({ inputTokens: 0, outputTokens: 0, usd: 0 });
export const createEmptyLedger = () => ({
    charged: { tokens: 0, usd: 0 },
    open: new Set(),
    rateLimited: [],
});
export function addUsage(sum, { inputTokens, outputTokens, usd }) {
    sum.inputTokens += inputTokens;
    sum.outputTokens += outputTokens;
    sum.usd = sum.usd === null || usd === undefined ? null : sum.usd + usd;
}
export function reserveCall(ledger, { tokens, usd = 0, limit }, at) {
    const reservation = { tokens, usd, key: limit?.key };
    ledger.open.add(reservation);
    while ((ledger.rateLimited[0]?.endedAt ?? Infinity) + RATE_WINDOW_MS <= at)
        ledger.rateLimited.shift();
    if (limit)
        ledger.rateLimited.push(reservation);
    return reservation;
}
/** Ends a request: with its usage, as one that cost nothing, or as one whose cost will never be known. */
export function settleCall(ledger, reservation, outcome, at) {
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
export function formatUsd(usd) {
    const places = usd > 0 && usd < 1 ? Math.min(20, 2 - Math.floor(Math.log10(usd))) : 2;
    return usd.toLocaleString('en-US', { style: 'currency', currency: 'USD', maximumFractionDigits: places });
}
/** As `--budget` takes it. */
export function formatBudgetFlag({ usd, tokens }) {
    const dollars = usd?.toLocaleString('en-US', { useGrouping: false, maximumFractionDigits: 12 });
    return [dollars && `usd=${dollars}`, tokens && `tokens=${tokens}`].filter(Boolean).join(',');
}
