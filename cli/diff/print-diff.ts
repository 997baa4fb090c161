import { styleText } from 'node:util';
import stringWidth from 'string-width';
import wrapAnsi from 'wrap-ansi';
import { oneLine } from '../text.ts';
import type { NamedDiff } from './comparison.ts';
import { rowsOf, unifiedOf } from './rows.ts';
import type { Line } from './rows.ts';

const SIDE_BY_SIDE_FROM = 120;
const BETWEEN = ' │ ';

export interface Look {
  /** Absent in a pipe, where no line is broken. */
  width?: number;
  colour: boolean;
}

export type Style = Parameters<typeof styleText>[0];

export const paint = ({ colour }: Look, style: Style, text: string): string =>
  colour && text ? styleText(style, text, { validateStream: false }) : text;

/** The name, the lines in one column or two, and the notes. */
export function printDiff({ name, hunks, notes }: NamedDiff, look: Look): string {
  const { width = 0 } = look;
  const last = hunks.at(-1);
  const digits = String(last ? Math.max(last.before, last.after) + last.lines.length : 0).length;
  const drawn = hunks.map((hunk) => {
    if (width < SIDE_BY_SIDE_FROM) return unifiedOf(hunk).flatMap((line) => cellOf(line, digits, look));
    const half = { ...look, width: Math.floor((width - BETWEEN.length) / 2) };
    return rowsOf(hunk).flatMap(({ before, after }) =>
      beside(cellOf(before, digits, half), cellOf(after, digits, half), half),
    );
  });
  const gap = paint(look, 'dim', '⋮'.padStart(digits + 1));
  const lines = drawn.flatMap((each, at) => (at > 0 ? [gap, ...each] : each));
  const told = notes.map((note) => paint(look, 'dim', `(${oneLine(note)})`));
  return [paint(look, 'bold', oneLine(name)), ...lines, ...told].map((line) => `${line}\n`).join('');
}

function cellOf(line: Line | undefined, digits: number, look: Look): string[] {
  if (!line) return [];
  const { number, sign, pieces } = line;
  const tone = ({ '-': ['red'], '+': ['green'], ' ': [] } as const)[sign];
  const painted = pieces.map(({ text, marked }) =>
    paint(look, marked ? [...tone, 'inverse'] : [...tone], text.replaceAll('\t', '    ')),
  );
  const margin = digits + 4;
  const text = painted.join('');
  const rows = look.width
    ? wrapAnsi(text, Math.max(10, look.width - margin), { hard: true, trim: false }).split('\n')
    : [text];
  const start = (at: number): string => paint(look, 'dim', (at === 0 ? String(number) : '').padStart(digits + 1));
  return rows.map((row, at) => `${start(at)} ${paint(look, [...tone], sign)} ${row}`);
}

function beside(left: string[], right: string[], look: Required<Look>): string[] {
  return Array.from({ length: Math.max(left.length, right.length) }, (_, at) => {
    const cell = left[at] ?? '';
    const padding = ' '.repeat(Math.max(0, look.width - stringWidth(cell)));
    return `${cell}${padding}${paint(look, 'dim', BETWEEN)}${right[at] ?? ''}`.trimEnd();
  });
}
