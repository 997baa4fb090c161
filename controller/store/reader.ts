import type { Body, Commit } from '../../core/run/entry.ts';
import { readBody } from './bodies.ts';
import { decodeRecord } from './record.ts';
import type { Store } from './store.ts';

/** Reads a run's log, and goes on from where it stopped. */
export class LogReader {
  readonly #store: Store;
  readonly #signal: AbortSignal;
  #length = 0;

  constructor(store: Store, signal: AbortSignal) {
    this.#store = store;
    this.#signal = signal;
  }

  /** The commits that this reader has not returned yet. */
  async readOn(): Promise<Commit[]> {
    const texts = this.#length === 0 ? await this.#store.list(this.#signal) : await this.#tail();
    const commits: Commit[] = [];
    for (const text of texts) {
      commits.push(await decodeRecord(text, this.#length + commits.length + 1, this.#store.blobs, this.#signal));
    }
    this.#length += commits.length;
    return commits;
  }

  text(body: Body): Promise<string> {
    return readBody(this.#store.blobs, body, this.#signal);
  }

  async #tail(): Promise<string[]> {
    const texts: string[] = [];
    for (;;) {
      const text = await this.#store.read(this.#length + texts.length + 1, this.#signal);
      if (text === undefined) return texts;
      texts.push(text);
    }
  }
}
