import { StringDecoder } from 'node:string_decoder';
import { spellingsOf } from './spellings.ts';

export const MASKED = '[masked]';

type Span = [start: number, end: number];

/** Masks bytes that come in pieces. What it gives joins to the mask of the whole text. */
export interface MaskedStream {
  write(bytes: Buffer): string;
  end(): string;
}

/** The secret values that an attempt knows of. Mask a text before cutting it: half a secret is not recognised. */
export class Mask {
  /**
   * Whether the step has been given text in which a mask stands for a secret. Until then `[masked]` is ordinary text.
   * From then on it may not go into a call or a file, and an output that has it counts as masked.
   */
  isInUse = false;
  #spellings = new Set<string>();

  constructor(values: Iterable<string> = []) {
    this.add(values);
  }

  add(values: Iterable<string>): void {
    for (const value of values) for (const spelling of spellingsOf(value)) this.#spellings.add(spelling);
  }

  get spellings(): ReadonlySet<string> {
    return this.#spellings;
  }

  /** The same secrets, also those added later, for text that is only recorded and that the step is not given. */
  forRecords(): Mask {
    const mask = new Mask();
    mask.#spellings = this.#spellings;
    return mask;
  }

  /** Whether the text has a mask that may stand for a secret. */
  isIn(text: string): boolean {
    return this.isInUse && text.includes(MASKED);
  }

  text(text: string): string {
    return render(text, this.#spansIn(text, 0), text.length, false);
  }

  stream(): MaskedStream {
    const decoder = new StringDecoder('utf8');
    // What may be a secret's start, and how much of that a mask already given stands for.
    let held = '';
    let covered = 0;
    const pass = (more: string, isLast: boolean): string => {
      const text = held + more;
      const cut = isLast ? text.length : this.#undecidedFrom(text);
      const spans = this.#spansIn(text, covered);
      const shown = render(text, spans, cut, covered > 0);
      const across = spans.find(([start, end]) => (start < cut || (start === 0 && covered > 0)) && end > cut);
      held = text.slice(cut);
      covered = across ? across[1] - cut : 0;
      return shown;
    };
    return { write: (bytes) => pass(decoder.write(bytes), false), end: () => pass(decoder.end(), true) };
  }

  /** In order, with those that overlap joined. The first `covered` characters count as one. */
  #spansIn(text: string, covered: number): Span[] {
    const found: Span[] = covered > 0 ? [[0, covered]] : [];
    for (const spelling of this.#spellings) {
      for (let at = text.indexOf(spelling); at >= 0; at = text.indexOf(spelling, at + 1)) {
        found.push([at, at + spelling.length]);
      }
    }
    if (found.length > 0) this.isInUse = true;
    const spans: Span[] = [];
    for (const span of found.sort(([a], [b]) => a - b)) {
      const last = spans.at(-1);
      if (last && span[0] < last[1]) last[1] = Math.max(last[1], span[1]);
      else spans.push(span);
    }
    return spans;
  }

  /** Where the longest end of the text begins that more text could make a secret. */
  #undecidedFrom(text: string): number {
    let from = text.length;
    for (const spelling of this.#spellings) {
      const first = spelling.charAt(0);
      let at = text.indexOf(first, text.length - spelling.length + 1);
      while (at >= 0 && at < from && !spelling.startsWith(text.slice(at))) at = text.indexOf(first, at + 1);
      if (at >= 0 && at < from) from = at;
    }
    return from;
  }
}

/** The text up to `cut`. Where it `continues` a secret, that one's mask has been given. */
function render(text: string, spans: readonly Span[], cut: number, continues: boolean): string {
  let shown = '';
  let at = 0;
  for (const [start, end] of spans) {
    if (start >= cut) break;
    shown += text.slice(at, start) + (continues && start === 0 ? '' : MASKED);
    at = end;
  }
  return shown + text.slice(at, cut);
}
