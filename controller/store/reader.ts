import { setImmediate as nextTurn } from 'node:timers/promises';
import { MiB } from '../../core/limits.ts';
import type { Body, Commit } from '../../core/run/entry.ts';
import { readBody } from './bodies.ts';
import { ARCHIVE, decodeArchive, decodeRecord, sequenceOf } from './record.ts';
import type { Store } from './store.ts';

/** Decoding a record waits for nothing, so after this much text other work gets the event loop. */
const SLICE_CHARS = MiB;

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
    const { commits, texts } = this.#length === 0 ? await this.#all() : { commits: [], texts: await this.#tail() };
    let chars = 0;
    for (const text of texts) {
      if ((chars += text.length) > SLICE_CHARS) chars = await nextTurn(0);
      commits.push(await decodeRecord(text, this.#length + commits.length + 1, this.#store.blobs, this.#signal));
    }
    this.#length += commits.length;
    return commits;
  }

  text(body: Body): Promise<string> {
    return readBody(this.#store.blobs, body, this.#signal);
  }

  /** An archive stands for the records that it has replaced, some of which may not be deleted yet. */
  async #all(): Promise<{ commits: Commit[]; texts: string[] }> {
    const texts = await this.#store.list(this.#signal);
    const [first = ''] = texts;
    if (sequenceOf(first) !== ARCHIVE) return { commits: [], texts };
    const commits = await decodeArchive(first, this.#store.blobs, this.#signal);
    return { commits, texts: texts.filter((text) => (sequenceOf(text) ?? Infinity) > commits.length) };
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
