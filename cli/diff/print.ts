// A comparison as `diff` prints it.
import { count, truncate } from '../../core/input/text.ts';
import { formatTable } from '../table.ts';
import { oneLine, plain, withNewline } from '../text.ts';
import { SIDES } from './both.ts';
import type { Comparison, Outcome, SkillChange, StepComparison, StepInDetail, Verdict } from './comparison.ts';
import { paint, printDiff } from './print-diff.ts';
import type { Look, Style } from './print-diff.ts';
import {
  causesOf,
  deltasOf,
  describeSkill,
  nameOf,
  resultsOf,
  reuseNoteOn,
  runFacts,
  standingOf,
  stepFacts,
  textsOf,
  titled,
  whyOf,
  worstFirst,
} from './words.ts';
import type { Fact } from './words.ts';

const STEPS_LISTED = 40;
const REASONS_TOLD = 10;
const MESSAGE_CHARS = 400;

const TONES: Partial<Record<Outcome, Style>> = { Regressed: 'red', Unproven: 'red', Concern: 'yellow', Fixed: 'green' };

export interface Setting extends Look {
  all: boolean;
  /** The command that shows a step in detail. */
  hintFor: (step: string) => string;
}

const page = (blocks: string[]): string => blocks.filter(Boolean).join('\n');
const line = (text: string): string => `${oneLine(text)}\n`;

export function printComparison(comparison: Comparison, setting: Setting): string {
  const { skills, steps, details } = comparison;
  return page([
    printFacts(comparison, runFacts(comparison)) + withNewline(reuseNoteOn(comparison)),
    ...skills.map((skill) => printSkill(skill, setting)),
    ...causesOf(comparison).map((diff) => printDiff(diff, setting)),
    ...printSteps(steps, setting),
    ...resultsOf(comparison).map((diff) => printDiff(diff, setting)),
    ...details.map((step) => printStep(comparison, step, setting)),
  ]);
}

export function printStep(runs: Comparison, step: StepInDetail, look: Look): string {
  const { id, outcome, before, after } = step;
  const texts = textsOf(step);
  const said = SIDES.flatMap((side) =>
    step[side]?.message ? `${runs[side].name}: ${plain(step[side].message).trimEnd()}\n` : [],
  );
  const item = (after ?? before)?.item;
  return page([
    `${paint(look, 'bold', `Step ${oneLine(id)}: ${nameOf(outcome)}`)}\n${item && !step.item ? line(`Item: ${item}`) : ''}${printFacts(runs, stepFacts(step))}`,
    said.join(''),
    ...texts.map((diff) => printDiff(diff, look)),
    texts.length === 0 ? 'No text differs.\n' : '',
  ]);
}

export function printVerdict({ result, message }: Verdict, look: Look): string {
  const tone = ({ Passed: 'green', Failed: 'red', Undecided: 'yellow' } as const)[result];
  return `${paint(look, [tone, 'bold'], `${result}:`)} ${line(message)}`;
}

function printFacts({ before, after }: Comparison, facts: readonly Fact[]): string {
  const rows = facts.map((fact) => [fact.name, fact.before, fact.after, fact.change ?? ''].map(oneLine));
  return formatTable(['', before.name, after.name, ''], rows);
}

function printSkill(skill: SkillChange, look: Look): string {
  const files = skill.files ? titled(skill.id, skill.files).map((diff) => printDiff(diff, look)) : [];
  return [line(`Skill ${skill.id} ${describeSkill(skill)}.`), ...files].join('');
}

const COLUMNS: Record<string, (step: StepComparison) => string> = {
  STEP: ({ id }) => id,
  OUTCOME: ({ outcome }) => nameOf(outcome),
  BEFORE: ({ before }) => standingOf(before),
  AFTER: ({ after }) => standingOf(after),
  TOKENS: (step) => deltasOf(step).tokens,
  COST: (step) => deltasOf(step).cost,
  DIFFERS: ({ differs }) => differs.join(', '),
};

/** The worst first, in a table without its empty columns. */
function printSteps(steps: readonly StepComparison[], setting: Setting): string[] {
  const differing = steps.filter(({ outcome }) => outcome !== 'Same').sort(worstFirst);
  const listed = setting.all ? steps.toSorted(worstFirst) : differing.slice(0, STEPS_LISTED);
  const columns = Object.entries(COLUMNS).filter(([, cell]) => listed.some(cell));
  const [head = '', ...rows] = formatTable(
    columns.map(([name]) => name),
    listed.map((step) => columns.map(([, cell]) => oneLine(cell(step)))),
  ).split('\n');
  const table = listed.map(({ outcome }, at) => `${paint(setting, TONES[outcome] ?? [], rows[at] ?? '')}\n`);
  const [first] = differing;
  return [
    `${listed.length > 0 ? `${head}\n` : ''}${table.join('')}${setting.all ? '' : unlisted(steps, differing.length - listed.length)}`,
    reasonsOf(differing),
    first ? `See a step in detail with: ${setting.hintFor(first.id)}\n` : '',
  ];
}

function unlisted(steps: readonly StepComparison[], more: number): string {
  const same = steps.filter(({ outcome }) => outcome === 'Same').length;
  const parts = [
    more > 0 && `${count(more, 'more step')} with differences`,
    same > 0 && `${count(same, 'step')} with no difference`,
  ];
  return more + same > 0 ? `Not listed: ${parts.filter(Boolean).join(' and ')}. Add --all for every step.\n` : '';
}

function reasonsOf(steps: readonly StepComparison[]): string {
  const troubled = steps.filter(({ after }) => after?.reason && (after.phase === 'Failed' || after.concern));
  const told = troubled
    .slice(0, REASONS_TOLD)
    .map(({ id, after }) => line(truncate(oneLine(`${id}: ${whyOf(after)}`), MESSAGE_CHARS)));
  const more = troubled.length - told.length;
  return [...told, more > 0 ? `Not shown: the reasons of ${count(more, 'more step')}.\n` : ''].join('');
}
