import { setTimeout as sleep } from 'node:timers/promises';
import { backoff } from '../../core/clock.ts';

/** How a model's client waits. Tests pass their own. */
export interface Pace {
  sleep(ms: number, signal: AbortSignal): Promise<void>;
  random(): number;
}

export const usualPace: Readonly<Pace> = {
  sleep: (ms, signal) => sleep(ms, undefined, { signal }).catch(() => signal.throwIfAborted()),
  random: Math.random,
};

/** A server that asks for a longer wait fails the step, which would otherwise hold a pod to do nothing. */
export const LONGEST_RETRY_AFTER_MS = 300_000;

const FIRST_MS = 500;
const LONGEST_MS = 32_000;

/** The wait after so many failed requests. Jitter only ever adds to what a server asked for. */
export function delayMs(failed: number, askedMs: number | undefined, random: number): number {
  const own = backoff(failed, FIRST_MS, LONGEST_MS);
  if (askedMs === undefined) return own * (0.75 + random / 2);
  return askedMs + Math.max(askedMs / 5, FIRST_MS / 2) * random + 10;
}

/** The wait that a response asks for, in seconds, in milliseconds or as a date. */
export function retryAfterMs(headers: Record<string, string>, now: number): number | undefined {
  const number = /^\d+(\.\d+)?$/;
  const { 'retry-after-ms': ms = '', 'retry-after': after = '', date = '' } = headers;
  if (number.test(ms)) return Number(ms);
  if (number.test(after)) return Number(after) * 1000;
  if (!/[a-z]{3}/i.test(after) || Number.isNaN(Date.parse(after))) return undefined;
  // By the server's own clock where it shows one, since ours may differ.
  return Math.max(0, Date.parse(after) - (Date.parse(date) || now));
}
