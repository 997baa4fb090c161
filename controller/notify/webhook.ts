import { backoff, sleep } from '../../core/clock.ts';
import type { Clock } from '../../core/clock.ts';
import { codeOf } from '../../core/input/problem.ts';

export interface WebhookOptions {
  url: string;
  clock: Clock;
  /** Told why a message was given up. The URL is a secret, and is never part of that. */
  onFault: (why: string) => void;
}

/** About an hour of them. */
export const TRIES = 60;
export const WAITING = 10_000;
const TIMEOUT_MS = 10_000;
const LONGEST_PAUSE_MS = 60_000;

/** Posts messages one at a time, in order. No run waits for it. */
export class Webhook {
  readonly #options: WebhookOptions;
  #last = Promise.resolve();
  #waiting = 0;

  constructor(options: WebhookOptions) {
    this.#options = options;
  }

  /**
   * `settled` is called once all of them are delivered or given up. Those that wait when `signal` ends are left to the
   * next leader, and it is then not called.
   */
  post(messages: object[], signal: AbortSignal, settled: () => Promise<void>): void {
    if (this.#waiting >= WAITING) return this.#options.onFault(`${WAITING} messages wait already`);
    const send = async (): Promise<void> => {
      for (const message of messages) if (!(await this.#deliver(JSON.stringify(message), signal))) return;
      await settled();
    };
    this.#waiting++;
    this.#last = this.#last.then(send).finally(() => this.#waiting--);
  }

  /** Resolves once every message so far is delivered or given up. */
  idle(): Promise<void> {
    return this.#last;
  }

  /** False where the signal ended first. */
  async #deliver(body: string, signal: AbortSignal): Promise<boolean> {
    const { clock, onFault } = this.#options;
    for (let tries = 1; !signal.aborted; tries++) {
      const fault = await this.#try(body);
      if (!fault) return true;
      if (!fault.passing || tries >= TRIES) return (onFault(fault.why), true);
      const pause = Math.max(fault.afterMs ?? 0, backoff(tries, 1000, LONGEST_PAUSE_MS));
      await sleep(clock, Math.min(pause, LONGEST_PAUSE_MS), signal);
    }
    return false;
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
