import { formatUsd, type UsageTotal } from '../../../core/run/spending.ts';
import type { StepNode } from '../../api/responses.ts';

export { formatCount as count } from '../../../core/text.ts';

const numbers = new Intl.NumberFormat('en-US');

export const formatNumber = (amount: number): string => numbers.format(amount);

export const toCssPercent = (part: number, whole: number): string => `${whole > 0 ? (100 * part) / whole : 0}%`;

export const formatTimeOfDay = (at: number): string => new Date(at).toLocaleTimeString([], { hour12: false });

export function formatTimeSpan(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  if (seconds < 1) return `${Math.max(0, Math.round(ms))} ms`;
  if (seconds < 60) return `${seconds < 10 ? (ms / 1000).toFixed(1) : seconds} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min ${seconds % 60} s`;
  const hours = Math.floor(minutes / 60);
  return hours < 48 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} days`;
}

/** Shows only the largest unit. */
export function formatTimeAgo(at: number): string {
  const ms = Date.now() - at;
  return ms < 60_000 ? 'just now' : `${formatTimeSpan(ms).split(' ', 2).join(' ')} ago`;
}

export const sumTokens = (usage: Partial<UsageTotal> | undefined): number =>
  (usage?.inputTokens ?? 0) + (usage?.outputTokens ?? 0);

export const formatDollars = (usd: number | null | undefined): string =>
  typeof usd === 'number' ? formatUsd(usd) : 'Unknown';

/** The cost in dollars if it is known. Otherwise "Unknown", with the tokens that were counted. */
export function formatCost(usage: Partial<UsageTotal> | undefined): string {
  if (usage?.usd) return formatUsd(usage.usd);
  const tokens = sumTokens(usage) > 0 && `${formatNumber(sumTokens(usage))} tokens`;
  if (usage?.usd === null) return tokens ? `Unknown (${tokens})` : 'Unknown';
  return tokens || '–';
}

export const hasSpent = (usage: Partial<UsageTotal> | undefined): boolean =>
  usage?.usd === null || (usage?.usd ?? 0) + sumTokens(usage) > 0;

/** A string item without its quotes and escapes. Any other JSON value stays as written. */
export const formatItemValue = (json = ''): string => (json.startsWith('"') ? (JSON.parse(json) as string) : json);

export const toSentenceCase = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export const matchesSearch = (search: string, ...texts: (string | undefined)[]): boolean => {
  const all = texts.join(' ').toLowerCase();
  return search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => all.includes(word));
};

export const describeReuseMiss = ({ differences = [] }: StepNode): string =>
  differences.length > 0 ? `Not reused: ${differences.map(({ message }) => message).join('; ')}` : '';

/** Searches a step's id, reason, message and agent, and an item's value with its strings unescaped. */
export function matchesStep(search: string, { id, reason, message, agent, item = '' }: StepNode): boolean {
  if (!search) return true;
  const strings = item.includes('\\') ? (item.match(/"[^"\\]*(?:\\.[^"\\]*)*"/g) ?? []).map(formatItemValue) : [];
  return matchesSearch(search, id, reason, message, agent, item, strings.join(' '));
}
