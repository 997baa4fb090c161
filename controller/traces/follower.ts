import type { Entry } from '../../core/run/entry.ts';
import { checkpointSchema } from '../../core/run/transcript.ts';
import type { Checkpoint } from '../../core/run/transcript.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import { LogReader } from '../store/reader.ts';
import { LastingStoreError } from '../store/store.ts';
import type { Store } from '../store/store.ts';
import { Sender } from './sender.ts';
import type { SenderOptions } from './sender.ts';
import { traceIdOf } from './span.ts';
import { Trace } from './trace.ts';

export interface FollowerOptions extends SenderOptions {
  run: RunRef;
  store: Store;
  content: boolean;
  /** How many commits' spans the receiver already has. */
  exported: number;
}

/** Reads one run's log, apart from whoever writes it, and sends its spans. After it has thrown it is of no more use. */
export class Follower {
  readonly run: RunRef;
  readonly #options: FollowerOptions;
  readonly #reader: LogReader;
  readonly #trace: Trace;
  readonly #sender: Sender;
  #commits = 0;

  constructor(options: FollowerOptions) {
    this.run = options.run;
    this.#options = options;
    this.#reader = new LogReader(options.store, options.signal);
    this.#trace = new Trace(options.run, options.content);
    this.#sender = new Sender(options, traceIdOf(options.run.uid));
  }

  /** Whether it has read some of the log, and not the run's end. */
  get isMidway(): boolean {
    return this.#commits > 0 && !this.#trace.isFinished;
  }

  /** Sends what the log has gained. Gives how many commits are now exported, and how many spans that took. */
  async catchUp(): Promise<{ commits: number; spans: number }> {
    const { exported, clock } = this.#options;
    let spans = 0;
    for (const { at, entries } of await this.#reader.readOn()) {
      const isNew = ++this.#commits > exported;
      for (const entry of entries) {
        const ended = this.#trace.add(entry, at, await this.#checkpointOf(entry));
        if (!isNew) continue;
        spans += ended.length;
        await this.#sender.add(ended);
      }
      // A long log must not keep the workers' reports waiting.
      if (this.#commits % 64 === 0) await clock.yield();
    }
    await this.#sender.flush();
    return { commits: Math.max(exported, this.#commits), spans };
  }

  /** Ends the trace of a run whose log is gone. */
  async abandon(): Promise<void> {
    await this.#sender.add(this.#trace.abandon(this.#options.clock.now()));
    await this.#sender.flush();
  }

  /** A checkpoint that is damaged costs its texts, and not the trace. */
  async #checkpointOf(entry: Entry): Promise<Checkpoint | undefined> {
    if (!this.#options.content || entry.kind !== 'Checkpointed') return undefined;
    try {
      return checkpointSchema.safeParse(JSON.parse(await this.#reader.text(entry.body))).data;
    } catch (error) {
      if (error instanceof LastingStoreError || error instanceof SyntaxError) return undefined;
      throw error;
    }
  }
}
