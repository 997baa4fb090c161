import { backoff } from '../../core/clock.ts';
import { formatBytes, KiB, MiB } from '../../core/limits.ts';
import { checkpointInPassing, type Attempt } from '../attempt.ts';
import { cutPoint, Ends } from '../tools/page.ts';

const STREAMED_CHARS = MiB;
const LAST_CHARS = 64 * KiB;

/**
 * Streams what a command prints into the transcript. Each piece is a write to the store, so they come ever less often,
 * and past the first MiB only the end is kept.
 */
export class CommandLog {
  readonly #attempt: Attempt;
  readonly #overflow = new Ends(0, LAST_CHARS);
  #room = STREAMED_CHARS;
  #waiting = '';
  #writes = 0;
  #timer?: NodeJS.Timeout;

  constructor(attempt: Attempt) {
    this.#attempt = attempt;
  }

  add(text: string): void {
    const cut = cutPoint(text, this.#room);
    this.#waiting += text.slice(0, cut);
    this.#overflow.add(text.slice(cut));
    this.#room = cut < text.length ? 0 : this.#room - text.length;
    if (this.#waiting === '') return;
    this.#timer ??= setTimeout(() => this.#write(), backoff(1 + Math.floor(this.#writes / 10), 1000, 16_000));
  }

  close(): void {
    if (this.#overflow.isCut) {
      const step = this.#attempt.assignment.step.spec.id;
      const kept = `the first ${formatBytes(STREAMED_CHARS)} and the last ${formatBytes(LAST_CHARS)}`;
      this.#attempt.warn(`The transcript of step "${step}" keeps only ${kept} of what its command printed.`);
      this.#waiting += '\n';
    }
    this.#waiting += this.#overflow.text();
    this.#write();
  }

  #write(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#waiting === '') return;
    checkpointInPassing(this.#attempt, { messages: [{ role: 'log', text: this.#waiting }] });
    this.#waiting = '';
    this.#writes++;
  }
}
