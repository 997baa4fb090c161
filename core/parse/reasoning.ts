// Separates a model's reasoning from its answer, for servers that return both in one text.
import { parseStrictJson } from './json.ts';

/** The tag names, as a regular expression fragment. */
export const REASONING_TAGS = 'think|thinking|thought|reasoning|scratchpad|seed:think';

const OPENING = new RegExp(
  String.raw`\s*(?:<(${REASONING_TAGS})>|(\[THINK\]|◁think▷|<\|channel>thought|<\|channel\|>analysis<\|message\|>))`,
  'iy',
);

/** The closing tags of Mistral's, Kimi's, Gemma's and OpenAI's open models, by opening tag. */
const OTHER_CLOSINGS: Readonly<Record<string, string>> = {
  '[think]': String.raw`\[/THINK\]`,
  '◁think▷': '◁/think▷',
  '<|channel>thought': String.raw`<channel\|>`,
  '<|channel|>analysis<|message|>': String.raw`(?:<\|end\|><\|start\|>assistant)?<\|channel\|>final<\|message\|>`,
};

/** Closing tags that can appear alone, because the chat template emits the opening tag. */
const LONE_CLOSING = String.raw`</(?:think|thinking|seed:think)>|\[/THINK\]|◁/think▷`;

/** Concatenating the four fields in this order gives the original text. */
type ReasoningSplit = { open: string; reasoning: string; close: string; answer: string };
type TextSpan = { start: number; end: number };

/** Splits leading reasoning, if there is any, from the answer. An unclosed tag gives an empty answer. */
export function splitReasoning(text: string): ReasoningSplit | undefined {
  let open: string | undefined;
  let closing: TextSpan = { start: 0, end: 0 };
  for (;;) {
    OPENING.lastIndex = closing.end;
    const [opening, name, other = ''] = OPENING.exec(text) ?? [];
    if (opening === undefined) break;
    open ??= opening;
    const pattern = name ? `</${name}>` : (OTHER_CLOSINGS[other.toLowerCase()] ?? '');
    closing = findClosing(text, pattern, OPENING.lastIndex) ?? { start: text.length, end: text.length };
  }
  const lone = findLoneClosing(text, closing.end);
  if (open === undefined && !lone) return undefined;
  const { start, end } = lone ?? closing;
  const answer = text.slice(end).trimStart();
  const close = text.slice(start, text.length - answer.length);
  return { open: open ?? '', reasoning: text.slice(open?.length, start), close, answer };
}

/** Skips quoted tags, because reasoning may quote its own closing tag. */
function findClosing(text: string, pattern: string, from: number): TextSpan | undefined {
  const closing = new RegExp(pattern, 'gi');
  closing.lastIndex = from;
  for (let match = closing.exec(text); match; match = closing.exec(text)) {
    const span = { start: match.index, end: closing.lastIndex };
    if (!isQuoted(text, span)) return span;
  }
  return undefined;
}

/** Finds the last closing tag that has no opening tag, ignoring those in code, JSON, quotes or mid-sentence. */
function findLoneClosing(text: string, from: number): TextSpan | undefined {
  const delimiter = new RegExp(`(${LONE_CLOSING})|^ *(\`\`\`)|<(?:${REASONING_TAGS})>|\\[THINK\\]|◁think▷`, 'gim');
  delimiter.lastIndex = from;
  const closings: TextSpan[] = [];
  let inCodeBlock = false;
  for (let match = delimiter.exec(text); match; match = delimiter.exec(text)) {
    const span = { start: match.index, end: delimiter.lastIndex };
    if (match[2]) inCodeBlock = !inCodeBlock;
    else if (inCodeBlock || isQuoted(text, span)) continue;
    else if (!match[1]) break;
    else if (!isInSentence(text, span)) closings.push(span);
  }
  const found = closings.findLast((span) => !isInLiteral(text, span));
  // If the text is valid JSON, the tag is inside a string, however long that string is.
  return found && 'error' in parseStrictJson(text.slice(from)) ? found : undefined;
}

/** Only models' special tokens. Tags such as `<thinking>` also appear in prompts, which an answer may contain. */
const LATER_CLOSINGS: Readonly<Record<string, string>> = {
  '<think>': '</think>',
  '<seed:think>': '</seed:think>',
  '[THINK]': String.raw`\[/THINK\]`,
  '◁think▷': '◁/think▷',
};

/** Extracts closed reasoning blocks that start a line or follow a sentence, except inside code or JSON. */
export function extractLaterReasoning(text: string): { blocks: string[]; answer: string } {
  const delimiter = /^ *(```|~~~)|(?<=^|[.!?] ?)(?:<think>|<seed:think>|\[THINK\]|◁think▷)/gm;
  const blocks: string[] = [];
  const kept: string[] = [];
  let copied = 0;
  let inCodeBlock = false;
  for (let match = delimiter.exec(text); match; match = delimiter.exec(text)) {
    const opening = { start: match.index, end: delimiter.lastIndex };
    if (match[1]) inCodeBlock = !inCodeBlock;
    if (match[1] || inCodeBlock || isInLiteral(text, opening)) continue;
    const closing = findClosing(text, LATER_CLOSINGS[match[0]] ?? '', opening.end);
    if (!closing) break;
    delimiter.lastIndex = closing.end;
    // Skip a mention such as "<think>…</think> tags hold the reasoning."
    if (/^(?: [a-z]|[.,;:)])/.test(text.slice(closing.end, closing.end + 2))) continue;
    blocks.push(text.slice(opening.end, closing.start));
    kept.push(text.slice(copied, opening.start));
    const space = /\s*/y;
    space.lastIndex = closing.end;
    const followsSpace = /\s/.test(text[opening.start - 1] ?? ' ');
    copied = followsSpace && space.test(text) ? space.lastIndex : closing.end;
  }
  if (blocks.length === 0 || 'value' in parseStrictJson(text)) return { blocks: [], answer: text };
  return { blocks, answer: (kept.join('') + text.slice(copied)).trimEnd() };
}

function isQuoted(text: string, { start, end }: TextSpan): boolean {
  return /["'`]/.test(text[start - 1] ?? '') && text[start - 1] === text[end];
}

function isInSentence(text: string, { start, end }: TextSpan): boolean {
  const after = text.slice(end, end + 2);
  return /[a-z,:] $/.test(text.slice(Math.max(0, start - 2), start)) && /^(?: [a-z]|[.,;:)]|\n?$)/.test(after);
}

/** How far back to search for the start of a literal. The limit keeps the time linear for a text full of tags. */
const LINE_CHARS = 2000;

/** Whether the span is inside a JSON string or inline code. */
function isInLiteral(text: string, { start, end }: TextSpan): boolean {
  const before = text.slice(Math.max(0, start - LINE_CHARS), start);
  const line = before.slice(before.lastIndexOf('\n') + 1).replaceAll(/\\./g, '');
  if (line.split('`').length % 2 === 0 && /^[^\n`]*`/.test(text.slice(end, end + LINE_CHARS))) return true;
  const quote = line.lastIndexOf('"');
  return quote >= 0 && line.split('"').length % 2 === 0 && /(?:^|[:,[{])$/.test(line.slice(0, quote).trimEnd());
}
