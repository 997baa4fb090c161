// Reasoning that a model writes into its text, where its server does not separate the two.
import { parseStrictly } from './json-source.ts';

/** The names of the tags, as part of a regular expression. */
export const REASONING_TAGS = 'think|thinking|thought|reasoning|scratchpad|seed:think';

const OPENING = new RegExp(
  String.raw`\s*(?:<(${REASONING_TAGS})>|(\[THINK\]|◁think▷|<\|channel>thought|<\|channel\|>analysis<\|message\|>))`,
  'iy',
);

/** Of Mistral's, Kimi's, Gemma's and OpenAI's open models. */
const OTHER_CLOSINGS: Readonly<Record<string, string>> = {
  '[think]': String.raw`\[/THINK\]`,
  '◁think▷': '◁/think▷',
  '<|channel>thought': String.raw`<channel\|>`,
  '<|channel|>analysis<|message|>': String.raw`(?:<\|end\|><\|start\|>assistant)?<\|channel\|>final<\|message\|>`,
};

/** The tags that a chat template opens for the model, so that a reply has only their end. */
const LONE_CLOSING = String.raw`</(?:think|thinking|seed:think)>|\[/THINK\]|◁/think▷`;

/** The four, joined in this order, are the text that was split. */
export interface SplitText {
  open: string;
  reasoning: string;
  close: string;
  answer: string;
}

interface Span {
  start: number;
  end: number;
}

/** Splits leading reasoning from the answer. A tag that is never closed leaves no answer. Undefined without reasoning. */
export function splitReasoning(text: string): SplitText | undefined {
  let open: string | undefined;
  let closing: Span = { start: 0, end: 0 };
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
  return {
    open: open ?? '',
    reasoning: text.slice(open?.length, start),
    close: text.slice(start, text.length - answer.length),
    answer,
  };
}

/** Reasoning may quote its own closing tag. */
function findClosing(text: string, pattern: string, from: number): Span | undefined {
  const closing = new RegExp(pattern, 'gi');
  closing.lastIndex = from;
  for (let match = closing.exec(text); match; match = closing.exec(text)) {
    const span = { start: match.index, end: closing.lastIndex };
    if (!isQuoted(text, span)) return span;
  }
  return undefined;
}

/** The last closing tag that nothing opened, unless it is in a code block, in JSON, in quotes or part of a sentence. */
function findLoneClosing(text: string, from: number): Span | undefined {
  const landmark = new RegExp(`(${LONE_CLOSING})|^ *(\`\`\`)|<(?:${REASONING_TAGS})>|\\[THINK\\]|◁think▷`, 'gim');
  landmark.lastIndex = from;
  let found: Span | undefined;
  let inCodeBlock = false;
  for (let match = landmark.exec(text); match; match = landmark.exec(text)) {
    const span = { start: match.index, end: landmark.lastIndex };
    if (match[2]) inCodeBlock = !inCodeBlock;
    else if (inCodeBlock || isQuoted(text, span) || isInSentence(text, span)) continue;
    else if (!match[1]) break;
    else if (!isInJsonString(text, span)) found = span;
  }
  // JSON has a tag only inside a string, however long that is.
  return found && 'fault' in parseStrictly(text.slice(from)) ? found : undefined;
}

function isQuoted(text: string, { start, end }: Span): boolean {
  return /["'`]/.test(text[start - 1] ?? '') && text[start - 1] === text[end];
}

function isInSentence(text: string, { start, end }: Span): boolean {
  return (
    /[a-z,] $/.test(text.slice(Math.max(0, start - 2), start)) && /^(?: [a-z]|[.,;:)])/.test(text.slice(end, end + 2))
  );
}

/** How far back a JSON string is looked for. It keeps a text full of tags linear. */
const LINE_CHARS = 2000;

function isInJsonString(text: string, { start }: Span): boolean {
  const before = text.slice(Math.max(0, start - LINE_CHARS), start);
  const line = before.slice(before.lastIndexOf('\n') + 1).replaceAll(/\\./g, '');
  const quote = line.lastIndexOf('"');
  return quote >= 0 && line.split('"').length % 2 === 0 && /(?:^|[:,[{])$/.test(line.slice(0, quote).trimEnd());
}
