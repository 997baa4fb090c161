import type { Channel } from '../runner/protocol.ts';
import { Ends, pageChars } from '../tools/page.ts';

/** What a command printed, for a model to read: both streams as they came, less the middle where that is too long. */
export class Printed {
  readonly #chars: number;
  readonly #ends: Ends;
  /** A program writes to a pipe in blocks, so the other stream waits for a line's end. */
  readonly #openLines: Record<Channel, string> = { stdout: '', stderr: '' };

  constructor(contextWindow?: number) {
    this.#chars = pageChars(contextWindow);
    this.#ends = new Ends(Math.floor(this.#chars / 3), Math.floor((2 * this.#chars) / 3));
  }

  add(text: string, channel: Channel = 'stdout'): void {
    const waiting = this.#openLines[channel] + text;
    const cut = waiting.length > this.#chars ? waiting.length : waiting.lastIndexOf('\n') + 1;
    this.#ends.add(waiting.slice(0, cut));
    this.#openLines[channel] = waiting.slice(cut);
  }

  /** Call it once the command has ended. */
  text(): string {
    const { stdout, stderr } = this.#openLines;
    this.#ends.add([stdout, stderr].filter(Boolean).join('\n'));
    this.#openLines.stdout = this.#openLines.stderr = '';
    return this.#ends.text();
  }
}
