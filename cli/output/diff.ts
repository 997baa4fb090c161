// The text output of `skillwave diff`.
import { styleText } from 'node:util';
import stringWidth from 'string-width';
import wrapAnsi from 'wrap-ansi';
import {
  DIFF_SIDES,
  type ComparisonOutcome,
  type ComparisonVerdict,
  type DetailedStepComparison,
  type NamedDiff,
  type RunComparison,
  type SkillChange,
  type StepComparison,
} from '../../client/diff/comparison.ts';
import {
  buildRunRows,
  buildStepRows,
  describeSkillChange,
  formatComparisonOutcome,
  formatReuseNote,
  formatSidePhase,
  formatSideReason,
  formatUsageDeltas,
  listInputDiffs,
  listResultDiffs,
  listStepDiffs,
  withHeadings,
  worstFirst,
  type ComparisonRow,
} from '../../client/diff/format.ts';
import { toSideBySideRows, toUnifiedLines, type DiffLine } from '../../client/diff/rows.ts';
import { sanitizeLine, sanitizeText, withNewline } from '../../client/text.ts';
import { formatCount, truncate } from '../../core/text.ts';
import { formatTable } from './table.ts';

const SIDE_BY_SIDE_FROM = 120;
const COLUMN_SEPARATOR = ' │ ';

type TextStyle = Parameters<typeof styleText>[0];

interface DiffStyle {
  /** Undefined in a pipe, where lines are not wrapped. */
  width?: number;
  colour: boolean;
}

const MAX_STEPS = 40;
const MAX_REASONS = 10;
const MESSAGE_CHARS = 400;

const OUTCOME_COLOURS: Partial<Record<ComparisonOutcome, TextStyle>> = {
  Regressed: 'red',
  Unproven: 'red',
  Concern: 'yellow',
  Fixed: 'green',
};

export interface ComparisonStyle extends DiffStyle {
  all: boolean;
  /** Returns the command that shows a step in detail. */
  hintFor: (step: string) => string;
}

const joinBlocks = (blocks: string[]): string => blocks.filter(Boolean).join('\n');
const line = (text: string): string => `${sanitizeLine(text)}\n`;

export function formatComparison(comparison: RunComparison, style: ComparisonStyle): string {
  const { skills, steps, details } = comparison;
  return joinBlocks([
    formatRows(comparison, buildRunRows(comparison)) + withNewline(formatReuseNote(comparison)),
    ...skills.map((skill) => formatSkillChange(skill, style)),
    ...listInputDiffs(comparison).map((diff) => formatDiff(diff, style)),
    ...formatSteps(steps, style),
    ...listResultDiffs(comparison).map((diff) => formatDiff(diff, style)),
    ...details.map((step) => formatStepDetail(comparison, step, style)),
  ]);
}

export function formatStepDetail(runs: RunComparison, step: DetailedStepComparison, style: DiffStyle): string {
  const { id, outcome, before, after } = step;
  const texts = listStepDiffs(step);
  const messages = DIFF_SIDES.flatMap((side) =>
    step[side]?.message ? `${runs[side].name}: ${sanitizeText(step[side].message).trimEnd()}\n` : [],
  );
  const item = (after ?? before)?.item;
  return joinBlocks([
    `${paint(style, 'bold', `Step ${sanitizeLine(id)}: ${formatComparisonOutcome(outcome)}`)}\n${item && !step.item ? line(`Item: ${item}`) : ''}${formatRows(runs, buildStepRows(step))}`,
    messages.join(''),
    ...texts.map((diff) => formatDiff(diff, style)),
    texts.length === 0 ? 'No text differs.\n' : '',
  ]);
}

export function formatVerdict({ result, message }: ComparisonVerdict, style: DiffStyle): string {
  const colours = ({ Passed: 'green', Failed: 'red', Undecided: 'yellow' } as const)[result];
  return `${paint(style, [colours, 'bold'], `${result}:`)} ${line(message)}`;
}

function formatRows({ before, after }: RunComparison, comparisonRows: readonly ComparisonRow[]): string {
  const rows = comparisonRows.map((row) => [row.name, row.before, row.after, row.change ?? ''].map(sanitizeLine));
  return formatTable(['', before.name, after.name, ''], rows);
}

function formatSkillChange(skill: SkillChange, style: DiffStyle): string {
  const files = skill.files ? withHeadings(skill.id, skill.files).map((diff) => formatDiff(diff, style)) : [];
  return [line(`Skill ${skill.id} ${describeSkillChange(skill)}.`), ...files].join('');
}

const COLUMNS: Record<string, (step: StepComparison) => string> = {
  STEP: ({ id }) => id,
  OUTCOME: ({ outcome }) => formatComparisonOutcome(outcome),
  BEFORE: ({ before }) => formatSidePhase(before),
  AFTER: ({ after }) => formatSidePhase(after),
  TOKENS: (step) => formatUsageDeltas(step).tokens,
  COST: (step) => formatUsageDeltas(step).cost,
  DIFFERS: ({ differs }) => differs.join(', '),
};

/** Formats the table of steps, worst first, omitting empty columns. */
function formatSteps(steps: readonly StepComparison[], style: ComparisonStyle): string[] {
  const differing = steps.filter(({ outcome }) => outcome !== 'Same').sort(worstFirst);
  const listed = style.all ? steps.toSorted(worstFirst) : differing.slice(0, MAX_STEPS);
  const columns = Object.entries(COLUMNS).filter(([, cell]) => listed.some(cell));
  const [head = '', ...rows] = formatTable(
    columns.map(([name]) => name),
    listed.map((step) => columns.map(([, cell]) => sanitizeLine(cell(step)))),
  ).split('\n');
  const table = listed.map(({ outcome }, at) => `${paint(style, OUTCOME_COLOURS[outcome] ?? [], rows[at] ?? '')}\n`);
  const [first] = differing;
  return [
    `${listed.length > 0 ? `${head}\n` : ''}${table.join('')}${style.all ? '' : formatUnlisted(steps, differing.length - listed.length)}`,
    formatReasons(differing),
    first ? `See a step in detail with: ${style.hintFor(first.id)}\n` : '',
  ];
}

function formatUnlisted(steps: readonly StepComparison[], more: number): string {
  const same = steps.filter(({ outcome }) => outcome === 'Same').length;
  const parts = [
    more > 0 && `${formatCount(more, 'more step')} with differences`,
    same > 0 && `${formatCount(same, 'step')} with no difference`,
  ];
  return more + same > 0 ? `Not listed: ${parts.filter(Boolean).join(' and ')}. Add --all for every step.\n` : '';
}

function formatReasons(steps: readonly StepComparison[]): string {
  const failing = steps.filter(({ after }) => after?.reason && (after.phase === 'Failed' || after.concern));
  const lines = failing
    .slice(0, MAX_REASONS)
    .map(({ id, after }) => line(truncate(sanitizeLine(`${id}: ${formatSideReason(after)}`), MESSAGE_CHARS)));
  const more = failing.length - lines.length;
  return [...lines, more > 0 ? `Not shown: the reasons of ${formatCount(more, 'more step')}.\n` : ''].join('');
}

const paint = ({ colour }: DiffStyle, format: TextStyle, text: string): string =>
  colour && text ? styleText(format, text, { validateStream: false }) : text;

/** Formats the heading, the lines in one or two columns, and the notes. */
export function formatDiff({ name, hunks, notes }: NamedDiff, style: DiffStyle): string {
  const { width = 0 } = style;
  const last = hunks.at(-1);
  const digits = String(last ? Math.max(last.before, last.after) + last.lines.length : 0).length;
  const drawn = hunks.map((hunk) => {
    if (width < SIDE_BY_SIDE_FROM) return toUnifiedLines(hunk).flatMap((line) => formatCell(line, digits, style));
    const half = { ...style, width: Math.floor((width - COLUMN_SEPARATOR.length) / 2) };
    return toSideBySideRows(hunk).flatMap(({ before, after }) =>
      joinColumns(formatCell(before, digits, half), formatCell(after, digits, half), half),
    );
  });
  const gap = paint(style, 'dim', '⋮'.padStart(digits + 1));
  const lines = drawn.flatMap((each, at) => (at > 0 ? [gap, ...each] : each));
  const noteLines = notes.map((note) => paint(style, 'dim', `(${sanitizeLine(note)})`));
  return [paint(style, 'bold', sanitizeLine(name)), ...lines, ...noteLines].map((line) => `${line}\n`).join('');
}

function formatCell(line: DiffLine | undefined, digits: number, style: DiffStyle): string[] {
  if (!line) return [];
  const { number, sign, pieces } = line;
  const colours = ({ '-': ['red'], '+': ['green'], ' ': [] } as const)[sign];
  const painted = pieces.map(({ text, marked }) =>
    paint(style, marked ? [...colours, 'inverse'] : [...colours], text.replaceAll('\t', '    ')),
  );
  const margin = digits + 4;
  const text = painted.join('');
  const room = style.width && Math.max(10, style.width - margin);
  const rows = room ? wrapAnsi(text, room, { hard: true, trim: false }).split('\n') : [text];
  const start = (at: number): string => paint(style, 'dim', (at === 0 ? String(number) : '').padStart(digits + 1));
  return rows.map((row, at) => `${start(at)} ${paint(style, [...colours], sign)} ${row}`);
}

function joinColumns(left: string[], right: string[], style: Required<DiffStyle>): string[] {
  return Array.from({ length: Math.max(left.length, right.length) }, (_, at) => {
    const cell = left[at] ?? '';
    const padding = ' '.repeat(Math.max(0, style.width - stringWidth(cell)));
    return `${cell}${padding}${paint(style, 'dim', COLUMN_SEPARATOR)}${right[at] ?? ''}`.trimEnd();
  });
}
