import type { Logger } from 'pino';
import { backoff, sleep } from '../../core/clock.ts';
import type { Clock } from '../../core/clock.ts';
import { messageOf } from '../../core/input/problem.ts';
import type { Metrics } from '../metrics/metrics.ts';
import type { Span } from './span.ts';

/** Resolves once the spans are accepted. Its error's `code` is the HTTP status, where there was one. */
export type Receiver = (traceId: string, spans: readonly Span[]) => Promise<void>;

export interface SenderOptions {
  receiver: Receiver;
  metrics: Pick<Metrics, 'exported'>;
  logger: Logger;
  clock: Clock;
  signal: AbortSignal;
}

const BATCH_SPANS = 256;
const BATCH_CHARS = 1_000_000;
const LONGEST_PAUSE_MS = 30_000;

/** Sends one trace's spans in batches. It holds one batch, and makes its caller wait while the receiver is away. */
export class Sender {
  readonly #options: SenderOptions;
  readonly #traceId: string;
  readonly #batch: Span[] = [];
  #chars = 0;

  constructor(options: SenderOptions, traceId: string) {
    this.#options = options;
    this.#traceId = traceId;
  }

  async add(spans: readonly Span[]): Promise<void> {
    for (const span of spans) {
      this.#batch.push(span);
      this.#chars += JSON.stringify(span).length;
      if (this.#batch.length >= BATCH_SPANS || this.#chars >= BATCH_CHARS) await this.flush();
    }
  }

  async flush(): Promise<void> {
    this.#chars = 0;
    if (this.#batch.length > 0) await this.#send(this.#batch.splice(0));
  }

  async #send(spans: readonly Span[]): Promise<void> {
    const { receiver, metrics, logger, clock, signal } = this.#options;
    for (let failures = 1; ; failures++) {
      signal.throwIfAborted();
      try {
        await receiver(this.#traceId, spans);
        return metrics.exported('Sent', spans.length);
      } catch (error) {
        const { code } = error as { code?: unknown };
        if (code === 413 && spans.length > 1) return this.#sendInHalves(spans);
        // These two are about the spans. Any other fault, a wrong key or path too, can be mended, and loses nothing.
        const refused = code === 400 || code === 413;
        metrics.exported(refused ? 'Refused' : 'Deferred', spans.length);
        const fields = { trace: this.#traceId, spans: spans.length, code, error: messageOf(error) };
        logger.warn(fields, refused ? 'the OTLP receiver refused spans for good' : "can't export spans yet");
        if (refused) return;
        await sleep(clock, backoff(failures, 1000, LONGEST_PAUSE_MS), signal);
      }
    }
  }

  async #sendInHalves(spans: readonly Span[]): Promise<void> {
    const half = Math.ceil(spans.length / 2);
    await this.#send(spans.slice(0, half));
    await this.#send(spans.slice(half));
  }
}
