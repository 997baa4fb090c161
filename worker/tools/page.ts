import { formatCount } from '../../core/text.ts';

const PAGE_CHARS = 24_000;

/** The size limit of a tool result: about a quarter of a small context window, at four characters per token. */
export function pageChars(contextWindow = Infinity): number {
  return Math.min(PAGE_CHARS, contextWindow);
}

/** Both fields count from 1. */
export interface TextPosition {
  line: number;
  column: number;
}

/** Moves a cut back so that it does not split a surrogate pair, which providers reject. */
export function safeCutPoint(text: string, at: number): number {
  return /^[\udc00-\udfff]/.test(text.slice(at, at + 1)) && at > 0 ? at - 1 : at;
}

/** Extracts one page from streamed text, without buffering the rest. */
export class PageReader {
  readonly #from: TextPosition;
  readonly #limits: { chars: number; lines: number; lineChars: number };
  readonly #at: TextPosition = { line: 1, column: 1 };
  #text = '';
  /** Where the current line starts in the page's text. */
  #lineStart = 0;
  #next?: TextPosition;

  /** A line is truncated at `lineChars`. Without that limit, a line longer than a page continues on the next page. */
  constructor(from: TextPosition, limits: { chars: number; lines?: number; lineChars?: number }) {
    this.#from = from;
    this.#limits = { chars: limits.chars, lines: limits.lines ?? Infinity, lineChars: limits.lineChars ?? Infinity };
  }

  get text(): string {
    return this.#text.toWellFormed();
  }

  /** Where the next page starts, once there is known to be one. */
  get next(): TextPosition | undefined {
    return this.#next;
  }

  /** The number of lines seen so far. */
  get lines(): number {
    return this.#at.line - (this.#at.column === 1 ? 1 : 0);
  }

  add(text: string): void {
    for (let start = 0; start < text.length && !this.#next;) {
      const end = text.indexOf('\n', start) + 1 || text.length;
      if (this.#at.line >= this.#from.line) this.#take(text.slice(start, end));
      if (text[end - 1] === '\n') {
        [this.#at.line, this.#at.column, this.#lineStart] = [this.#at.line + 1, 1, this.#text.length];
      } else this.#at.column += end - start;
      start = end;
    }
  }

  /** Adds a piece of the current line to the page. */
  #take(whole: string): void {
    const { line, column } = this.#at;
    if (line >= this.#from.line + this.#limits.lines) {
      this.#next = { line, column: 1 };
      return;
    }
    const skipped = line === this.#from.line ? Math.max(0, this.#from.column - column) : 0;
    const piece = this.#shortened(whole.slice(skipped));
    const room = this.#limits.chars - this.#text.length;
    if (piece.length <= room) this.#text += piece;
    else if (this.#lineStart > 0) {
      this.#text = this.#text.slice(0, this.#lineStart);
      this.#next = { line, column: 1 };
    } else {
      const cut = safeCutPoint(piece, room);
      this.#text += piece.slice(0, cut);
      this.#next = { line, column: column + skipped + cut };
    }
  }

  #shortened(piece: string): string {
    const room = this.#limits.lineChars - (this.#text.length - this.#lineStart);
    const ending = piece.endsWith('\n') ? '\n' : '';
    if (piece.length - ending.length <= room) return piece;
    return `${room >= 0 ? `${piece.slice(0, safeCutPoint(piece, room))} [line cut]` : ''}${ending}`;
  }
}

/** Keeps the start and the end of a text of any length. */
export class HeadAndTail {
  readonly #headChars: number;
  readonly #tailChars: number;
  #head = '';
  #tail = '';
  #length = 0;

  constructor(headChars: number, tailChars: number) {
    this.#headChars = headChars;
    this.#tailChars = tailChars;
  }

  add(text: string): void {
    const room = this.#headChars - this.#head.length;
    this.#head += text.slice(0, room);
    this.#tail += text.slice(room);
    if (this.#tail.length > 2 * this.#tailChars) this.#tail = this.#tail.slice(-this.#tailChars);
    this.#length += text.length;
  }

  get isCut(): boolean {
    return this.#length > this.#headChars + this.#tailChars;
  }

  /** Returns the whole text if it fits, or else its head and tail around a notice. `more` is appended to the notice. */
  text(more = ''): string {
    if (!this.isCut) return this.#head + this.#tail;
    const notice = `[Cut: ${formatCount(this.#length - this.#headChars - this.#tailChars, 'character')} left out here.${more}]`;
    return [this.#head, notice, this.#tail.slice(-this.#tailChars)].filter(Boolean).join('\n').toWellFormed();
  }
}
