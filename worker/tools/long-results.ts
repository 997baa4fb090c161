import { z } from 'zod';
import { formatCount } from '../../core/text.ts';
import { HeadAndTail, safeCutPoint } from './page.ts';
import { defineTool, positiveIntegerInput, type Tool } from './tool.ts';

export const READ_RESULT = 'read_result';

const KEPT_CHARS = 2_000_000;
const KEPT_RESULTS = 8;

/** Builds a tool result from text that is already masked. */
interface ResultBuilder {
  add(text: string): void;
  /** Returns the whole result, or its head and tail with instructions for reading the rest. */
  finish(): string;
}

/** Keeps the latest results that were too long to show, because a command or a call can't safely be repeated. */
export class LongResults {
  /** Shrinks when the server turns out to have a smaller context window. */
  pageChars: number;
  readonly #attempt: number;
  readonly #kept = new Map<string, string>();
  #count = 0;

  /** Ids include the attempt number, so an id from an earlier attempt never names a different result. */
  constructor(pageChars: number, attempt: number) {
    this.pageChars = pageChars;
    this.#attempt = attempt;
  }

  /** `maxChars` limits the result to less than a page. */
  createBuilder(maxChars = Infinity): ResultBuilder {
    const chars = Math.min(maxChars, this.pageChars);
    const head = Math.floor(chars / 3);
    const shown = new HeadAndTail(head, chars - head);
    const kept = new HeadAndTail(KEPT_CHARS / 2, KEPT_CHARS / 2);
    return {
      add(text) {
        shown.add(text);
        kept.add(text);
      },
      finish: () => {
        if (!shown.isCut) return shown.text();
        const id = this.#keep(kept.text(' They were not kept.'));
        return shown.text(` To read on, call ${READ_RESULT} with ${JSON.stringify({ id, from: head + 1 })}.`);
      },
    };
  }

  /** Returns the `read_result` tool, once a result has been kept. */
  tools(): Tool[] {
    if (this.#kept.size === 0) return [];
    const tool = defineTool({
      name: READ_RESULT,
      description: 'Reads on in a result that was cut.',
      input: {
        id: z.string().describe('From the notice of the cut'),
        from: positiveIntegerInput.optional().describe('The first character, from 1'),
      },
      call: async ({ id, from = 1 }) => {
        const text = this.#kept.get(id);
        if (text === undefined) return { text: `The result ${JSON.stringify(id)} is no longer kept.`, isError: true };
        if (from > text.length) return { text: `It has only ${formatCount(text.length, 'character')}.`, isError: true };
        const end = safeCutPoint(text, from - 1 + this.pageChars);
        const continuation = `\n[To read on, call ${READ_RESULT} with ${JSON.stringify({ id, from: end + 1 })}.]`;
        return { text: text.slice(safeCutPoint(text, from - 1), end) + (end < text.length ? continuation : '') };
      },
    });
    return [tool];
  }

  #keep(text: string): string {
    const id = `r${this.#attempt}-${++this.#count}`;
    this.#kept.set(id, text);
    for (const old of [...this.#kept.keys()].slice(0, -KEPT_RESULTS)) this.#kept.delete(old);
    return id;
  }
}
