import { structuredPatch } from 'diff';
import { compareText, formatCount } from '../../core/text.ts';
import type { BeforeAfter, DiffHunk, NamedDiffs, TextDiff } from './comparison.ts';

/** A run of lines common to both texts, or of removed lines and their replacements. The lines have no sign prefix. */
interface DiffBlock extends BeforeAfter<string[]> {
  same: boolean;
}

const CONTEXT = 2;
const MAX_LINES = 200;
const MAX_LINE_CHARS = 1000;
const MAX_DIFFS = 20;
/** Matching is quadratic in the number of differing lines. */
const DIFF_LIMITS = { maxEditLength: 1000, timeout: 2000 };

/** Returns null if the texts are equal. The result has a bounded size, however long they are. */
export function diffTexts({ before = '', after = '' }: Partial<BeforeAfter<string>>): TextDiff | null {
  if (before === after) return null;
  const lines = { before: splitLines(before), after: splitLines(after) };
  const [old = '', now = ''] = [lines.before, lines.after].map((each) => each.map((line) => `${line}\n`).join(''));
  if (old === now) return noteOnlyDiff('They differ only in the line break at the end.');
  const options = { context: CONTEXT, ...DIFF_LIMITS };
  const patch = old && now ? structuredPatch('', '', old, now, '', '', options) : undefined;
  const matched = patch?.hunks.map((each) => ({ before: each.oldStart, after: each.newStart, lines: each.lines }));
  if (matched) return truncateHunks(matched);
  const { hunks, notes } = truncateHunks([buildReplacementHunk(lines)]);
  return { hunks, notes: old && now ? ['They differ too much to be matched line by line.', ...notes] : notes };
}

export const noteOnlyDiff = (note: string): TextDiff => ({ hunks: [], notes: [note] });

/** Like `diffTexts`, but indents JSON to one value a line first. */
export function diffOutputs(texts: Partial<BeforeAfter<string>>): TextDiff | null {
  if (texts.before === texts.after) return null;
  return diffTexts({ before: indentJson(texts.before), after: indentJson(texts.after) }) ?? diffTexts(texts);
}

/** Compares the values that have the same name. `differ` is called only for the diffs that are returned. */
export function diffNamed(
  { before, after }: BeforeAfter<ReadonlyMap<string, string>>,
  differ: (values: Partial<BeforeAfter<string>>, name: string) => TextDiff | null = diffTexts,
): NamedDiffs {
  const allNames = new Set([...before.keys(), ...after.keys()]);
  const names = [...allNames].filter((name) => before.get(name) !== after.get(name));
  const diffs = names
    .sort(compareText)
    .slice(0, MAX_DIFFS)
    .map((name) => {
      const diff = differ({ before: before.get(name), after: after.get(name) }, name);
      const alone = before.has(name) !== after.has(name);
      const notes = alone ? [`Only the ${after.has(name) ? 'later' : 'earlier'} run has it.`] : [];
      return { name, hunks: diff?.hunks ?? [], notes: [...notes, ...(diff?.notes ?? [])] };
    });
  return { diffs, more: names.length - diffs.length };
}

const splitLines = (text: string): string[] => (text === '' ? [] : text.replace(/\n$/, '').split('\n'));

/** Text with a long number is left unchanged, because parsing would round the number. */
function indentJson(text: string | undefined): string | undefined {
  if (text === undefined || !/^\s*[[{]/.test(text) || /[\d.]{16}|\de[+-]?\d{3}\s*[,}\]]/i.test(text)) return text;
  try {
    return JSON.stringify(JSON.parse(text), undefined, 2);
  } catch {
    return text;
  }
}

/** Replaces everything from the first differing line on. */
function buildReplacementHunk({ before, after }: BeforeAfter<string[]>): DiffHunk {
  const first = before.findIndex((line, at) => line !== after[at]);
  const from = first < 0 ? before.length : first;
  const lines = toSignedLines({ same: false, before: before.slice(from), after: after.slice(from) });
  return { before: from + 1, after: from + 1, lines };
}

const toSignedLines = ({ same, before, after }: DiffBlock): string[] =>
  same ? before.map((line) => ` ${line}`) : [...before.map((line) => `-${line}`), ...after.map((line) => `+${line}`)];

/** Keeps the first lines up to the limit. A truncated block keeps lines of both sides, and ends the diff. */
function truncateHunks(all: readonly DiffHunk[]): TextDiff {
  const hunks: DiffHunk[] = [];
  let [remaining, omitted, long] = [MAX_LINES, 0, 0];
  for (const hunk of all) {
    const lines: string[] = [];
    for (const block of splitBlocks(hunk.lines)) {
      const kept = truncateBlock(block, omitted > 0 ? 0 : remaining);
      const whole = toSignedLines(kept);
      if (!block.same) omitted += block.before.length + block.after.length - whole.length;
      remaining -= whole.length;
      long += whole.filter((line) => line.length > MAX_LINE_CHARS + 1).length;
      lines.push(...toSignedLines(truncateLines(kept)));
    }
    if (lines.length > 0) hunks.push({ ...hunk, lines });
  }
  const notes = [
    long > 0 && `Cut at "…" to ${formatCount(MAX_LINE_CHARS, 'character')} each: ${formatCount(long, 'long line')}.`,
    omitted > 0 && `Not shown: ${formatCount(omitted, 'more changed line')}.`,
  ];
  return { hunks, notes: notes.filter((note) => note !== false) };
}

function truncateBlock({ same, before, after }: DiffBlock, remaining: number): DiffBlock {
  if (same) return { same, before: before.slice(0, remaining), after: after.slice(0, remaining) };
  const removed = Math.min(before.length, Math.max(Math.ceil(remaining / 2), remaining - after.length));
  return { same, before: before.slice(0, removed), after: after.slice(0, remaining - removed) };
}

/** Shortens each long line to the part where it starts to differ from its paired line. */
function truncateLines({ same, before, after }: DiffBlock): DiffBlock {
  const excerpt = (line: string, other = ''): string => {
    if (line.length <= MAX_LINE_CHARS) return line;
    let common = 0;
    while (!same && common < line.length && line[common] === other[common]) common++;
    const from = common < MAX_LINE_CHARS / 2 ? 0 : common - MAX_LINE_CHARS / 10;
    const to = from + MAX_LINE_CHARS;
    return `${from > 0 ? '…' : ''}${line.slice(from, to).toWellFormed()}${to < line.length ? '…' : ''}`;
  };
  return {
    same,
    before: before.map((line, at) => excerpt(line, after[at])),
    after: after.map((line, at) => excerpt(line, before[at])),
  };
}

export function splitBlocks(lines: readonly string[]): DiffBlock[] {
  const blocks: DiffBlock[] = [];
  for (const line of lines) {
    const same = line.startsWith(' ');
    let block = blocks.at(-1);
    if (block?.same !== same) blocks.push((block = { same, before: [], after: [] }));
    if (!line.startsWith('+')) block.before.push(line.slice(1));
    if (!line.startsWith('-')) block.after.push(line.slice(1));
  }
  return blocks;
}
