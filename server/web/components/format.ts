import { sumTokens, type UsageView } from '../../../client/runs/view.ts';
import { formatUsd } from '../../../core/run/spending.ts';

const numbers = new Intl.NumberFormat('en-US');

export const formatNumber = (amount: number): string => numbers.format(amount);

export const toCssPercent = (part: number, whole: number): string => `${whole > 0 ? (100 * part) / whole : 0}%`;

export const formatDateTime = (at: number): string => new Date(at).toLocaleString();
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

/** The cost in dollars if it is known. Otherwise "Unknown", with the tokens that were counted. */
export function formatCost(usage: UsageView | undefined): string {
  if (usage?.usd) return formatUsd(usage.usd);
  const tokens = sumTokens(usage) > 0 && `${formatNumber(sumTokens(usage))} tokens`;
  if (usage?.usd === null) return tokens ? `Unknown (${tokens})` : 'Unknown';
  return tokens || '–';
}

export const toSentenceCase = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export function matchesSearch(search: string, ...texts: (string | undefined)[]): boolean {
  const all = texts.join(' ').toLowerCase();
  const words = search.toLowerCase().split(/\s+/);
  return words.every((word) => all.includes(word));
}

/** Joins the facts that are present. */
export const joinFacts = (...facts: unknown[]): string => facts.filter(Boolean).join(' · ');
