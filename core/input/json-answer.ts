// Finds the JSON in a model's reply, for every place that takes structure from a model's text.
import { parseStrictly } from './json-source.ts';
import { REASONING_TAGS } from './reasoning.ts';

/** A part of a reply that is JSON, or was meant to be. */
export interface Candidate {
  text: string;
  /** Prose follows it on its line, or surrounds it, so it may be a remark. */
  isInline: boolean;
  end: number;
}

const FENCE = '^[ \\t]*(?:```|~~~)';
/** An object's first key, also in the wrong quotes, in none, after a comment, or cut off by the reply's end. */
const OBJECT_START =
  /\{\s*(?:["'“][^"'”\n]{0,200}[\p{L}\d][^"'”\n]{0,200}(?:["'”]|$)|"[^"\n]{0,200}"\s*:|[\w$]{1,200}\s*:|"\w+\r?\n|\/[/*])/uy;
const LIST_START = /\[\s*(?:\{\s*["'“\w]|["'“][\p{L}\d]|\[\s*[\d"{[-])/uy;
/** `{}`, or a list such as `[]` and `[1, 2]`. Prose has these too. */
const SHORT_VALUE = /\{\s*\}|\[[\w\s,.+-]*\]/y;
const SCALAR = /^(?:true|false|null|-?\d[\d.eE+-]*|".*")$/;
const MEMBER_BEFORE = /["'”]\s*:\s*$/;
const MEMBER_AFTER = /\s*,?\s*"[^"\n]{1,200}"\s*:/y;
const NEARBY_CHARS = 200;

/**
 * The outermost JSON values of a reply in order, outside reasoning tags. Malformed ones are among them, and are not
 * searched for a valid one inside: a mistake in the real answer must not make an example or a fragment the answer.
 * It takes time in proportion to the reply's length.
 */
export function findCandidates(reply: string): Candidate[] {
  const whole = reply.trim();
  if ('value' in parseStrictly(whole)) return [{ text: whole, isInline: false, end: reply.length }];
  return new Scanner(reply).scan();
}

/**
 * The last candidate, which is the model's answer. A value inside a sentence may as well be a remark on an earlier
 * answer, so then there is no telling, and the result is `ambiguous`.
 */
export function lastAnswer(candidates: readonly Candidate[]): Candidate | 'ambiguous' | undefined {
  const last = candidates.at(-1);
  const compact = ({ text }: Candidate): string => text.replaceAll(/\s+/g, '');
  if (!last?.isInline) return last;
  const wanted = compact(last);
  return candidates.every((each) => compact(each) === wanted) ? last : 'ambiguous';
}

class Scanner {
  readonly #reply: string;
  readonly #contentEnd: number;
  readonly #landmark = new RegExp(`<(/?)(?:${REASONING_TAGS})>|[{[]|${FENCE}[\`~]*([\\w+-]*)[ \\t]*$`, 'gim');
  #found: Candidate[] = [];
  /** Short values inside prose that may be citations or placeholders. They count only where nothing else does. */
  #doubtful: Candidate[] = [];
  #fence?: { label: string; start: number; candidates: number };
  #mayCloseTag = true;
  #triedUpTo = 0;

  constructor(reply: string) {
    this.#reply = reply;
    this.#contentEnd = reply.trimEnd().length;
  }

  scan(): Candidate[] {
    const reply = this.#reply;
    for (let mark = this.#landmark.exec(reply); mark; mark = this.#landmark.exec(reply)) {
      const [, slash, label] = mark;
      if (label !== undefined) this.#onFence(mark.index, label.toLowerCase());
      else if (slash === undefined) this.#onBracket(mark.index);
      else if (slash === '') this.#skipReasoning(mark.index);
      // Some chat templates open the tag themselves, so all that came before was reasoning.
      else [this.#found, this.#doubtful, this.#fence] = [[], [], undefined];
    }
    if (this.#fence) this.#onFence(reply.length, '');
    const lineStart = reply.lastIndexOf('\n', this.#contentEnd - 1) + 1;
    const lastLine = reply.slice(lineStart).trim();
    if (SCALAR.test(lastLine) && (this.#found.at(-1)?.end ?? 0) <= lineStart) {
      this.#found.push({ text: lastLine, isInline: false, end: reply.length });
    }
    return this.#found.length > 0 ? this.#found : this.#doubtful;
  }

  #skipReasoning(at: number): void {
    const closing = new RegExp(`</(?:${REASONING_TAGS})>`, 'gi');
    closing.lastIndex = at;
    const isFirstWord = this.#mayCloseTag && at === this.#reply.search(/\S/);
    this.#mayCloseTag &&= closing.test(this.#reply);
    // A tag that prose mentions and never closes hides nothing.
    if (this.#mayCloseTag) this.#landmark.lastIndex = closing.lastIndex;
    else if (isFirstWord) this.#landmark.lastIndex = this.#reply.length;
  }

  /** A block that is labelled as data, or looks like it, is an answer even if it holds no object or list. */
  #onFence(at: number, label: string): void {
    const fence = this.#fence;
    this.#fence = fence ? undefined : { label, start: this.#landmark.lastIndex, candidates: this.#found.length };
    if (!fence || this.#found.length > fence.candidates) return;
    const text = this.#reply.slice(fence.start, at).trim();
    const isData = fence.label ? /^(json|ya?ml)/.test(fence.label) : SCALAR.test(text) || /^"?\w+"?: /.test(text);
    if (isData && text !== '') this.#found.push({ text, isInline: false, end: at });
  }

  #onBracket(start: number): void {
    const reply = this.#reply;
    const before = reply.slice(Math.max(0, start - NEARBY_CHARS), start);
    // An index, as in `rows["id"]`.
    if (reply[start] === '[' && /[\w\])]/.test(reply[start - 1] ?? '')) return;
    const startsLine = before.slice(before.lastIndexOf('\n') + 1).trim() === '';
    const isClear = this.#matches(OBJECT_START, start) || this.#matches(LIST_START, start);
    if (!isClear && !this.#matches(SHORT_VALUE, start)) return this.#onUnusual(start, startsLine);
    const end = endOfValue(reply, start);
    this.#landmark.lastIndex = end;
    const isInline = end < this.#contentEnd && !(startsLine && this.#endsLine(end));
    const candidate = { text: reply.slice(start, end), isInline, end };
    if (isClear) return this.#addClear(candidate, start, before);
    const followsList = reply[start] === '[' && this.#found.at(-1)?.text[0] === '[';
    const isPlaceholder = /^\[\s*(?!true|false|null)[a-z.]/i.test(candidate.text);
    const isCitation = /^\[\d+\]$/.test(candidate.text) && !startsLine;
    const endsReply = this.#contentEnd - end <= 2;
    const standsAlone = startsLine && !isInline;
    if (isPlaceholder && !(standsAlone && followsList)) return;
    if (standsAlone || followsList || (endsReply && !isCitation)) this.#found.push(candidate);
    else this.#doubtful.push(candidate);
  }

  /** After a brace too many, the rest of an object looks like separate values. They make one malformed candidate. */
  #addClear(candidate: Candidate, start: number, before: string): void {
    const isFragment = MEMBER_BEFORE.test(before) || this.#matches(MEMBER_AFTER, candidate.end);
    if (!isFragment) return void this.#found.push(candidate);
    const text = this.#reply.slice(Math.max(0, start - NEARBY_CHARS), candidate.end + NEARBY_CHARS);
    this.#found.push({ ...candidate, text, isInline: false });
  }

  /** Anything else counts where it starts a line and is valid, as `["", {}]` is, or assigns a value, as `{a = 1}` does. */
  #onUnusual(start: number, startsLine: boolean): void {
    if (!startsLine || start < this.#triedUpTo) return;
    const end = (this.#triedUpTo = endOfValue(this.#reply, start));
    const text = this.#reply.slice(start, end);
    if (!/^\{\s*\w+\s*=/.test(text) && 'fault' in parseStrictly(text)) return;
    this.#landmark.lastIndex = end;
    this.#found.push({ text, isInline: !this.#endsLine(end), end });
  }

  #endsLine(at: number): boolean {
    return this.#matches(/[ \t\r]*(?:\n|$)/y, at);
  }

  #matches(sticky: RegExp, at: number): boolean {
    sticky.lastIndex = at;
    return sticky.test(this.#reply);
  }
}

const FENCE_LINE = new RegExp(FENCE, 'my');

/** Where the bracket at `start` is closed. One that is not runs to the next fence, which valid JSON never holds. */
function endOfValue(text: string, start: number): number {
  let depth = 0;
  let inString = false;
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    FENCE_LINE.lastIndex = at + 1;
    if (character === '\n' && FENCE_LINE.test(text)) return at;
    if (character === '"') inString = !inString;
    else if (inString) at += character === '\\' ? 1 : 0;
    else if (character === '{' || character === '[') depth++;
    else if ((character === '}' || character === ']') && --depth === 0) return at + 1;
  }
  return text.length;
}
