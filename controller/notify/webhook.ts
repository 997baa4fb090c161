import { backoff, sleep } from '../../core/clock.ts';
import type { Clock } from '../../core/clock.ts';
import { codeOf } from '../../core/input/problem.ts';

export interface WebhookOptions {
  url: string;
  clock: Clock;
  signal: AbortSignal;
  /** Told why a message was given up. The URL is a secret, and is never part of that. */
  onFault: (why: string) => void;
}

export const TRIES = 6;
export const WAITING = 500;
const TIMEOUT_MS = 10_000;
const LONGEST_PAUSE_MS = 60_000;
/** Well within the 30 s that a pod has to stop. */
export const DRAIN_MS = 20_000;

/** Posts messages one at a time, in order. No run waits for it. */
export class Webhook {
  readonly #options: WebhookOptions;
  #last = Promise.resolve();
  #waiting = 0;

  constructor(options: WebhookOptions) {
    this.#options = options;
  }

  post(message: object): void {
    if (this.#waiting >= WAITING) return this.#options.onFault(`${WAITING} messages wait already`);
    this.#waiting++;
    this.#last = this.#last.then(() => this.#deliver(JSON.stringify(message))).finally(() => this.#waiting--);
  }

  /** Resolves once every message so far is delivered or given up. */
  idle(): Promise<void> {
    return this.#last;
  }

  /** Gives the messages that wait a bounded time before the process ends, since no later leader repeats them. */
  async drain(): Promise<void> {
    const { clock, onFault } = this.#options;
    const sent = new AbortController();
    void this.#last.then(() => sent.abort());
    await sleep(clock, DRAIN_MS, sent.signal);
    if (this.#waiting > 0) onFault(`the controller stops with ${this.#waiting} unsent`);
  }

  async #deliver(body: string): Promise<void> {
    const { clock, signal, onFault } = this.#options;
    for (let tries = 1; ; tries++) {
      const fault = await this.#try(body);
      if (!fault) return;
      if (!fault.passing || tries >= TRIES || signal.aborted) return onFault(fault.why);
      const pause = Math.max(fault.afterMs ?? 0, backoff(tries, 1000, LONGEST_PAUSE_MS));
      await sleep(clock, Math.min(pause, LONGEST_PAUSE_MS), signal);
    }
  }

  async #try(body: string): Promise<{ why: string; passing: boolean; afterMs?: number } | undefined> {
    try {
      const response = await fetch(this.#options.url, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body,
        redirect: 'manual',
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      await response.body?.cancel();
      if (response.ok) return undefined;
      const { status, headers } = response;
      const afterMs = Number(headers.get('retry-after')) * 1000 || 0;
      return { why: `it answered ${status}`, passing: status === 408 || status === 429 || status >= 500, afterMs };
    } catch (error) {
      const code = error instanceof Error ? (codeOf(error.cause) ?? error.name) : undefined;
      const kind = typeof code === 'string' ? code : 'no answer';
      return { why: `it can't be reached (${kind})`, passing: true };
    }
  }
}
