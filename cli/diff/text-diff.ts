import { structuredPatch } from 'diff';
import { byText } from '../../core/catalog/catalog.ts';
import { count } from '../../core/input/text.ts';
import { blocksOf } from './blocks.ts';
import type { Block } from './blocks.ts';
import type { Both, Diffs, Hunk, TextDiff } from './comparison.ts';

const CONTEXT = 2;
const MOST_LINES = 200;
const LINE_CHARS = 1000;
const MOST_DIFFS = 20;
/** Matching takes time by the square of the lines that differ. */
const EFFORT = { maxEditLength: 1000, timeout: 2000 };

/** Null where they are the same. However long they are, it has a bounded size. */
export function diffTexts({ before = '', after = '' }: Partial<Both<string>>): TextDiff | null {
  if (before === after) return null;
  const lines = { before: linesOf(before), after: linesOf(after) };
  const [old = '', now = ''] = [lines.before, lines.after].map((each) => each.map((line) => `${line}\n`).join(''));
  if (old === now) return onlyNote('They differ only in the line break at the end.');
  const patch = old && now ? structuredPatch('', '', old, now, '', '', { context: CONTEXT, ...EFFORT }) : undefined;
  if (patch)
    return fitted(patch.hunks.map((each) => ({ before: each.oldStart, after: each.newStart, lines: each.lines })));
  const { hunks, notes } = fitted([replacement(lines)]);
  return { hunks, notes: old && now ? ['They differ too much to be matched line by line.', ...notes] : notes };
}

export const onlyNote = (note: string): TextDiff => ({ hunks: [], notes: [note] });

/** The same, with JSON set out a value a line. */
export function diffOutputs(texts: Partial<Both<string>>): TextDiff | null {
  if (texts.before === texts.after) return null;
  return diffTexts({ before: spread(texts.before), after: spread(texts.after) }) ?? diffTexts(texts);
}

/** Compares what has the same name. `differ` is called only for what is shown. */
export function diffNamed(
  { before, after }: Both<ReadonlyMap<string, string>>,
  differ: (values: Partial<Both<string>>, name: string) => TextDiff | null = diffTexts,
): Diffs {
  const names = [...new Set([...before.keys(), ...after.keys()])].filter(
    (name) => before.get(name) !== after.get(name),
  );
  const diffs = names
    .sort(byText)
    .slice(0, MOST_DIFFS)
    .map((name) => {
      const diff = differ({ before: before.get(name), after: after.get(name) }, name);
      const alone = before.has(name) !== after.has(name);
      const notes = alone ? [`Only the ${after.has(name) ? 'later' : 'earlier'} run has it.`] : [];
      return { name, hunks: diff?.hunks ?? [], notes: [...notes, ...(diff?.notes ?? [])] };
    });
  return { diffs, more: names.length - diffs.length };
}

const linesOf = (text: string): string[] => (text === '' ? [] : text.replace(/\n$/, '').split('\n'));

/** Parsing would round a long number, so a text with one stays as it is. */
function spread(text: string | undefined): string | undefined {
  if (text === undefined || !/^\s*[[{]/.test(text) || /[\d.]{16}|\de[+-]?\d{3}\s*[,}\]]/i.test(text)) return text;
  try {
    return JSON.stringify(JSON.parse(text), undefined, 2);
  } catch {
    return text;
  }
}

/** All from the first line that differs. */
function replacement({ before, after }: Both<string[]>): Hunk {
  const first = before.findIndex((line, at) => line !== after[at]);
  const from = first < 0 ? before.length : first;
  const lines = signed({ same: false, before: before.slice(from), after: after.slice(from) });
  return { before: from + 1, after: from + 1, lines };
}

const signed = ({ same, before, after }: Block): string[] =>
  same ? before.map((line) => ` ${line}`) : [...before.map((line) => `-${line}`), ...after.map((line) => `+${line}`)];

/** The first lines that there is room for. A block that is cut keeps some of both its sides, and ends the diff. */
function fitted(all: readonly Hunk[]): TextDiff {
  const hunks: Hunk[] = [];
  let [room, left, long] = [MOST_LINES, 0, 0];
  for (const hunk of all) {
    const lines: string[] = [];
    for (const block of blocksOf(hunk.lines)) {
      const kept = within(block, left > 0 ? 0 : room);
      const whole = signed(kept);
      if (!block.same) left += block.before.length + block.after.length - whole.length;
      room -= whole.length;
      long += whole.filter((line) => line.length > LINE_CHARS + 1).length;
      lines.push(...signed(shortened(kept)));
    }
    if (lines.length > 0) hunks.push({ ...hunk, lines });
  }
  const notes = [
    long > 0 && `Cut at "…" to ${count(LINE_CHARS, 'character')} each: ${count(long, 'long line')}.`,
    left > 0 && `Not shown: ${count(left, 'more changed line')}.`,
  ];
  return { hunks, notes: notes.filter((note) => note !== false) };
}

function within({ same, before, after }: Block, room: number): Block {
  const first = same ? room : Math.min(before.length, Math.max(Math.ceil(room / 2), room - after.length));
  return { same, before: before.slice(0, first), after: after.slice(0, same ? room : room - first) };
}

/** A long line keeps the stretch where it starts to differ from the line beside it. */
function shortened({ same, before, after }: Block): Block {
  const stretch = (line: string, other = ''): string => {
    if (line.length <= LINE_CHARS) return line;
    let common = 0;
    while (!same && common < line.length && line[common] === other[common]) common++;
    const from = common < LINE_CHARS / 2 ? 0 : common - LINE_CHARS / 10;
    const to = from + LINE_CHARS;
    return `${from > 0 ? '…' : ''}${line.slice(from, to).toWellFormed()}${to < line.length ? '…' : ''}`;
  };
  return {
    same,
    before: before.map((line, at) => stretch(line, after[at])),
    after: after.map((line, at) => stretch(line, before[at])),
  };
}
