import type { Logger } from 'pino';
import { backoff, sleep, type Clock } from '../../core/clock.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import type { RunEvent } from '../../core/run/events.ts';
import { checkpointSchema, type Checkpoint } from '../../core/run/transcript.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import { redactUrlUserInfo } from '../../core/text.ts';
import { LogReader } from '../../engine/log/log.ts';
import { PermanentStoreError, type Store } from '../../engine/store.ts';
import type { ControllerMetrics } from '../metrics/metrics.ts';
import { toTraceId, type TraceSpan } from './span.ts';
import { RunTrace } from './trace.ts';

interface LogTailerOptions extends BatchExporterOptions {
  run: RunRef;
  store: Store;
  content: boolean;
  /** The number of commits whose spans the receiver already has. */
  exported: number;
}

/** Tails one run's log, independently of its writer, and exports its spans. It is unusable after it has thrown. */
export class LogTailer {
  readonly run: RunRef;
  readonly #options: LogTailerOptions;
  readonly #reader: LogReader;
  readonly #trace: RunTrace;
  readonly #exporter: BatchExporter;
  #commits = 0;

  constructor(options: LogTailerOptions) {
    this.run = options.run;
    this.#options = options;
    this.#reader = new LogReader(options.store, options.signal);
    this.#trace = new RunTrace(options.run, options.content);
    this.#exporter = new BatchExporter(options, toTraceId(options.run.uid));
  }

  /** True if it has read part of the log, but not the run's end. */
  get isMidway(): boolean {
    return this.#commits > 0 && !this.#trace.isFinished;
  }

  /** Exports the new commits. Returns the total number of exported commits, and the number of spans just sent. */
  async catchUp(): Promise<{ commits: number; spans: number }> {
    const { exported, clock } = this.#options;
    let spans = 0;
    for (const { at, events } of await this.#reader.readNew()) {
      const isNew = ++this.#commits > exported;
      for (const event of events) {
        const ended = this.#trace.add(event, at, await this.#readCheckpoint(event));
        if (!isNew) continue;
        spans += ended.length;
        await this.#exporter.add(ended);
      }
      // Yield, so that a long log doesn't delay workers' reports.
      if (this.#commits % 64 === 0) await clock.yield();
    }
    await this.#exporter.flush();
    return { commits: Math.max(exported, this.#commits), spans };
  }

  /** Ends the trace of a run whose log was deleted. */
  async abandon(): Promise<void> {
    await this.#exporter.add(this.#trace.abandon(this.#options.clock.now()));
    await this.#exporter.flush();
  }

  /** A damaged checkpoint loses only its text, not the whole trace. */
  async #readCheckpoint(event: RunEvent): Promise<Checkpoint | undefined> {
    if (!this.#options.content || event.kind !== 'Checkpointed') return undefined;
    try {
      return checkpointSchema.safeParse(JSON.parse(await this.#reader.readPayload(event.payload))).data;
    } catch (error) {
      if (error instanceof PermanentStoreError || error instanceof SyntaxError) return undefined;
      throw error;
    }
  }
}

/** Resolves once the spans are accepted. On failure, the error's `code` is the HTTP status, if there was one. */
export type SpanReceiver = (traceId: string, spans: readonly TraceSpan[]) => Promise<void>;

export interface BatchExporterOptions {
  receiver: SpanReceiver;
  metrics: Pick<ControllerMetrics, 'exported'>;
  logger: Logger;
  clock: Clock;
  signal: AbortSignal;
}

const BATCH_SPANS = 256;
const BATCH_CHARS = 1_000_000;
const MAX_BACKOFF_MS = 30_000;

/** Exports one trace's spans in batches. It buffers one batch, and blocks while the receiver is unavailable. */
class BatchExporter {
  readonly #options: BatchExporterOptions;
  readonly #traceId: string;
  readonly #batch: TraceSpan[] = [];
  #chars = 0;

  constructor(options: BatchExporterOptions, traceId: string) {
    this.#options = options;
    this.#traceId = traceId;
  }

  async add(spans: readonly TraceSpan[]): Promise<void> {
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

  async #send(spans: readonly TraceSpan[]): Promise<void> {
    const { receiver, metrics, logger, clock, signal } = this.#options;
    for (let failures = 1; ; failures++) {
      signal.throwIfAborted();
      try {
        await receiver(this.#traceId, spans);
        return metrics.exported('Sent', spans.length);
      } catch (error) {
        const { code } = error as { code?: unknown };
        if (code === 413 && spans.length > 1) return this.#sendInHalves(spans);
        // Only 400 and 413 are about the spans. Any other error, even a wrong key or path, is fixable without loss.
        const refused = code === 400 || code === 413;
        metrics.exported(refused ? 'Refused' : 'Deferred', spans.length);
        const message = redactUrlUserInfo(getErrorMessage(error));
        const fields = { trace: this.#traceId, spans: spans.length, code, error: message };
        logger.warn(fields, refused ? 'the OTLP receiver permanently rejected spans' : "can't export spans yet");
        if (refused) return;
        await sleep(clock, backoff(failures, 1000, MAX_BACKOFF_MS), signal);
      }
    }
  }

  async #sendInHalves(spans: readonly TraceSpan[]): Promise<void> {
    const half = Math.ceil(spans.length / 2);
    await this.#send(spans.slice(0, half));
    await this.#send(spans.slice(half));
  }
}
