import { formatUsd } from '../../../core/run/spending.ts';
export { formatCount as count } from '../../../core/text.ts';
const numbers = new Intl.NumberFormat('en-US');
export const formatNumber = (amount) => numbers.format(amount);
export const toCssPercent = (part, whole) => `${whole > 0 ? (100 * part) / whole : 0}%`;
export const formatTimeOfDay = (at) => new Date(at).toLocaleTimeString([], { hour12: false });
export function formatTimeSpan(ms) {
    const seconds = Math.floor(ms / 1000);
    if (seconds < 1)
        return `${Math.max(0, Math.round(ms))} ms`;
    if (seconds < 60)
        return `${seconds < 10 ? (ms / 1000).toFixed(1) : seconds} s`;
    const minutes = Math.floor(seconds / 60);
    if (minutes < 60)
        return `${minutes} min ${seconds % 60} s`;
    const hours = Math.floor(minutes / 60);
    return hours < 48 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} days`;
}
/** To the largest unit alone. */
export function formatTimeAgo(at) {
    const ms = Date.now() - at;
    return ms < 60000 ? 'just now' : `${formatTimeSpan(ms).split(' ', 2).join(' ')} ago`;
}
export const sumTokens = (usage) => (usage?.inputTokens ?? 0) + (usage?.outputTokens ?? 0);
export const formatDollars = (usd) => typeof usd === 'number' ? formatUsd(usd) : 'Unknown';
/** Dollars where they are known. Otherwise it says so, with the tokens that were counted. */
export function formatCost(usage) {
    if (usage?.usd)
        return formatUsd(usage.usd);
    const tokens = sumTokens(usage) > 0 && `${formatNumber(sumTokens(usage))} tokens`;
    if (usage?.usd === null)
        return tokens ? `Unknown (${tokens})` : 'Unknown';
    return tokens || '–';
}
export const hasSpent = (usage) => usage?.usd === null || (usage?.usd ?? 0) + sumTokens(usage) > 0;
/** An item's value as it is read: a string without its quotes and escapes, and anything else as it was written. */
export const formatItemValue = (json = '') => (json.startsWith('"') ? JSON.parse(json) : json);
export const toSentenceCase = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const matchesSearch = (search, ...texts) => {
    const all = texts.join(' ').toLowerCase();
    return search
        .toLowerCase()
        .split(/\s+/)
        .every((word) => all.includes(word));
};
export const describeReuseMiss = ({ differences = [] }) => differences.length > 0 ? `Not reused: ${differences.map(({ message }) => message).join('; ')}` : '';
/** Whether the search is in a step's id, reason or agent, or in an item's value, whose strings are also unescaped. */
export function matchesStep(search, { id, reason, message, agent, item = '' }) {
    if (!search)
        return true;
    const strings = item.includes('\\') ? (item.match(/"[^"\\]*(?:\\.[^"\\]*)*"/g) ?? []).map(formatItemValue) : [];
    return matchesSearch(search, id, reason, message, agent, item, strings.join(' '));
}
