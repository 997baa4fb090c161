// Finds the JSON in a model's reply. All code that reads structured data from model text uses this.
import { isRecord, parseStrictJson } from './json.ts';
import { REASONING_TAGS } from './reasoning.ts';

/** A part of a reply that is JSON, or a malformed attempt at JSON. */
interface JsonCandidate {
  text: string;
  /** Prose surrounds it or follows it on the same line, so it may be only a remark. */
  isInline: boolean;
  /** The preceding words introduce it as an example. */
  isExample?: boolean;
  end: number;
}

const FENCE = '^[ \\t]*(?:```|~~~)';
/** Matches an object's first key, even if it is wrongly quoted, unquoted, preceded by a comment or truncated. */
const OBJECT_START =
  /\{\s*(?:["'“][^"'”\n]{0,200}[\p{L}\d][^"'”\n]{0,200}(?:["'”]|$)|"[^"\n]{0,200}"\s*:|[\w$]{1,200}\s*:|"\w+\r?\n|\/[/*])/uy;
const LIST_START = /\[\s*(?:\{\s*["'“\w]|["'“][\p{L}\d]|\[\s*[\d"{[-])/uy;
/** Matches `{}` or a short list such as `[]` or `[1, 2]`. These also occur in prose. */
const SHORT_VALUE = /\{\s*\}|\[[\w\s,.+-]*\]/y;
const SCALAR = /^(?:true|false|null|-?\d[\d.eE+-]*|".*")$/;
const MEMBER_BEFORE = /["'”]\s*:\s*$/;
const MEMBER_AFTER = /\s*(?:,\s*)?"[^"\n]{1,200}"\s*:/y;
const EXAMPLE = new RegExp(
  [
    String.raw`\bexample\b(?![.-]\w)|\be\.g\.|\bfor instance\b|\bsample (?:answer|output|reply|response)\b`,
    String.raw`\bwould (?:be|look|say)\b`,
    // The lookbehind excludes "The result in the requested format is", which introduces the real answer.
    String.raw`(?<!\bin (?:\w+ ){0,3})\b(?:format|form|template|shape) is\b`,
    String.raw`\b(?:exemple|ejemplo|exemplo|esempio|beispiel|voorbeeld|przykład)\b|пример(?!\p{L})|例えば|例如|示例|예시|예를 들`,
  ].join('|'),
  'iu',
);
/** Matches a line that gives a key a one-word value: `status: fail`, but not `status: tells whether…`. */
const KEY_AND_WORD =
  /^[ \t*"'`-]{0,20}(\w+)[*"'`]{0,3} ?[:=][ *"'`]{0,5}([\w.-]*\w)(?![\w-]|\.\w| (?!because|since|due)\p{L})/gmu;
const NEARBY_CHARS = 200;

/**
 * Returns the top-level JSON values of a reply, in order, ignoring reasoning tags. Runs in linear time.
 *
 * Malformed values are included, and are not searched for valid JSON inside. Otherwise a typo in the real answer could
 * turn an example or a fragment into the answer.
 */
export function findJsonCandidates(reply: string): JsonCandidate[] {
  const whole = reply.trim();
  if ('value' in parseStrictJson(whole)) return [{ text: whole, isInline: false, end: reply.length }];
  return new CandidateScanner(reply).scan();
}

/** The last candidate, or `ambiguous` if it may only comment on an earlier one or precede an answer in prose. */
export function pickJsonAnswer(found: JsonCandidate[], reply: string): JsonCandidate | 'ambiguous' | undefined {
  const last = found.at(-1);
  if (!last) return undefined;
  const compact = ({ text }: JsonCandidate): string => text.replaceAll(/\s+/g, '');
  if (last.isInline || last.isExample) {
    const wanted = compact(last);
    if (found.some((other) => !other.isExample && compact(other) !== wanted)) return 'ambiguous';
  }
  return isContinued(last, reply.slice(last.end)) ? 'ambiguous' : last;
}

/** Whether the text after a value may hold another answer that is not JSON. */
function isContinued({ text, isExample }: JsonCandidate, after: string): boolean {
  if (!/[\p{L}\d]/u.test(after)) return false;
  if (isExample) return true;
  if (!/^[{[]/.test(text)) return /[\d"]|\b(?:true|false|null)\b/i.test(after);
  const parsed = parseStrictJson(text);
  const value = 'value' in parsed && isRecord(parsed.value) ? parsed.value : {};
  // Detects a contradiction: `status: fail` after `{"status": "pass"}`. Skips longer values, which may be paraphrased.
  return [...after.matchAll(KEY_AND_WORD)].some(([, key = '', word]) => {
    const given = value[key] ?? value[key.toLowerCase()];
    const written = ['string', 'number', 'boolean'].includes(typeof given) ? String(given) : '';
    return /^[\w.-]{1,100}$/.test(written) && written.toLowerCase() !== word?.toLowerCase();
  });
}

class CandidateScanner {
  readonly #reply: string;
  readonly #contentEnd: number;
  readonly #delimiter = new RegExp(`<(/?)(?:${REASONING_TAGS})>|[{[]|${FENCE}[\`~]*([\\w+-]*)[ \\t]*$`, 'gim');
  #found: JsonCandidate[] = [];
  /** Short values inside prose that may be citations or placeholders. They are used only if nothing else is found. */
  #doubtful: JsonCandidate[] = [];
  #fence?: { label: string; start: number; candidates: number };
  #mayCloseTag = true;
  #triedUpTo = 0;

  constructor(reply: string) {
    this.#reply = reply;
    this.#contentEnd = reply.trimEnd().length;
  }

  scan(): JsonCandidate[] {
    const reply = this.#reply;
    for (let mark = this.#delimiter.exec(reply); mark; mark = this.#delimiter.exec(reply)) {
      const [, slash, label] = mark;
      if (label !== undefined) this.#onFence(mark.index, label.toLowerCase());
      else if (slash === undefined) this.#onBracket(mark.index);
      else if (slash === '') this.#skipReasoning(mark.index);
      // Some chat templates emit the opening tag themselves, so everything before a closing tag was reasoning.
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
    // A tag that is only mentioned in prose, and never closed, hides nothing.
    if (this.#mayCloseTag) this.#delimiter.lastIndex = closing.lastIndex;
    else if (isFirstWord) this.#delimiter.lastIndex = this.#reply.length;
  }

  /** A code block that is labelled as data, or looks like data, is a candidate even if it holds no object or list. */
  #onFence(at: number, label: string): void {
    const fence = this.#fence;
    this.#fence = fence ? undefined : { label, start: this.#delimiter.lastIndex, candidates: this.#found.length };
    if (!fence || this.#found.length > fence.candidates) return;
    const text = this.#reply.slice(fence.start, at).trim();
    const isData = fence.label ? /^(json|ya?ml)/.test(fence.label) : SCALAR.test(text) || /^"?\w+"?: /.test(text);
    if (isData && text !== '') this.#found.push({ text, isInline: false, end: at });
  }

  #onBracket(start: number): void {
    const reply = this.#reply;
    const before = reply.slice(Math.max(0, start - NEARBY_CHARS), start);
    // Skip an index expression such as `rows["id"]`.
    if (reply[start] === '[' && /[\w\])]/.test(reply[start - 1] ?? '')) return;
    const startsLine = before.slice(before.lastIndexOf('\n') + 1).trim() === '';
    const isClear = this.#matches(OBJECT_START, start) || this.#matches(LIST_START, start);
    if (!isClear && !this.#matches(SHORT_VALUE, start)) return this.#onUnusual(start, startsLine);
    const end = findValueEnd(reply, start);
    this.#delimiter.lastIndex = end;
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

  /** After an extra `}`, the rest of an object looks like separate values. They become one malformed candidate. */
  #addClear(candidate: JsonCandidate, start: number, before: string): void {
    const isFragment = MEMBER_BEFORE.test(before) || this.#matches(MEMBER_AFTER, candidate.end);
    const prose = before.trimEnd().replace(/```\w*$/, '');
    const sentences = prose.trimEnd().split(/\n|[.!?] (?=[A-Z])|[}\]]/);
    if (!isFragment) return void this.#found.push({ ...candidate, isExample: EXAMPLE.test(sentences.at(-1) ?? '') });
    const text = this.#reply.slice(Math.max(0, start - NEARBY_CHARS), candidate.end + NEARBY_CHARS);
    this.#found.push({ ...candidate, text, isInline: false });
  }

  /** Any other bracket counts if it starts a line and is valid JSON, as `["", {}]`, or assigns, as `{a = 1}`. */
  #onUnusual(start: number, startsLine: boolean): void {
    if (!startsLine || start < this.#triedUpTo) return;
    const end = (this.#triedUpTo = findValueEnd(this.#reply, start));
    const text = this.#reply.slice(start, end);
    if (!/^\{\s*\w+\s*=/.test(text) && 'error' in parseStrictJson(text)) return;
    this.#delimiter.lastIndex = end;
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

/** The offset after the matching bracket. An unclosed value ends at the next code fence, which JSON never has. */
function findValueEnd(text: string, start: number): number {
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
