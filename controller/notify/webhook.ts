import { backoff, sleep, type Clock } from '../../core/clock.ts';
import { getErrorCode } from '../../core/parse/diagnostics.ts';

interface WebhookSenderOptions {
  url: string;
  clock: Clock;
  /** Called with the reason when a message is dropped. The reason never contains the URL, which is a secret. */
  onDropped: (reason: string) => void;
}

/** About an hour of retries. */
export const WEBHOOK_MAX_TRIES = 60;
export const WEBHOOK_MAX_QUEUED = 10_000;
const TIMEOUT_MS = 10_000;
const MAX_BACKOFF_MS = 60_000;

/** Posts messages one at a time, in order. Runs never wait for it. */
export class WebhookSender {
  readonly #options: WebhookSenderOptions;
  #last = Promise.resolve();
  #queued = 0;

  constructor(options: WebhookSenderOptions) {
    this.#options = options;
  }

  /** Calls `onSettled` once all are delivered or dropped. If `signal` aborts first, the next leader sends the rest. */
  post(messages: object[], signal: AbortSignal, onSettled: () => Promise<void>): void {
    if (this.#queued >= WEBHOOK_MAX_QUEUED)
      return this.#options.onDropped(`${WEBHOOK_MAX_QUEUED} messages wait already`);
    const send = async (): Promise<void> => {
      for (const message of messages) if (!(await this.#deliver(JSON.stringify(message), signal))) return;
      await onSettled();
    };
    this.#queued++;
    this.#last = this.#last.then(send).finally(() => this.#queued--);
  }

  /** Resolves once every queued message is delivered or dropped. */
  idle(): Promise<void> {
    return this.#last;
  }

  /** Returns false if the signal aborted first. */
  async #deliver(body: string, signal: AbortSignal): Promise<boolean> {
    const { clock, onDropped } = this.#options;
    for (let tries = 1; !signal.aborted; tries++) {
      const failure = await this.#try(body);
      if (!failure) return true;
      if (!failure.retryable || tries >= WEBHOOK_MAX_TRIES) {
        onDropped(failure.reason);
        return true;
      }
      const pause = Math.max(failure.afterMs ?? 0, backoff(tries, 1000, MAX_BACKOFF_MS));
      await sleep(clock, Math.min(pause, MAX_BACKOFF_MS), signal);
    }
    return false;
  }

  async #try(body: string): Promise<{ reason: string; retryable: boolean; afterMs?: number } | undefined> {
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
      return { reason: `it answered ${status}`, retryable: status === 408 || status === 429 || status >= 500, afterMs };
    } catch (error) {
      const code = error instanceof Error ? (getErrorCode(error.cause) ?? error.name) : undefined;
      const kind = typeof code === 'string' ? code : 'no answer';
      return { reason: `it can't be reached (${kind})`, retryable: true };
    }
  }
}
