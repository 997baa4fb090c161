// A comparison in words, for the terminal and the page alike.
import { formatDuration } from '../../core/clock.ts';
import { count } from '../../core/input/text.ts';
import { formatUsd } from '../../core/run/spending.ts';
import type { Spent } from '../../core/run/spending.ts';
import { outcomes } from './comparison.ts';
import type {
  Both,
  Check,
  Comparison,
  Costs,
  Diffs,
  NamedDiff,
  Outcome,
  RunSide,
  SkillChange,
  StepComparison,
  StepInDetail,
  StepSide,
  TextDiff,
} from './comparison.ts';

const NAMED = 5;

/** One line of a table with a column for each run. */
export interface Fact extends Both<string> {
  name: string;
  change?: string;
}

export const worstFirst = (a: StepComparison, b: StepComparison): number =>
  outcomes.indexOf(a.outcome) - outcomes.indexOf(b.outcome);

export const nameOf = (outcome: Outcome): string => (outcome === 'StillFailing' ? 'Still failing' : outcome);

/** `a, b, c, d, e and 7 more` */
export function some(names: readonly string[]): string {
  const more = names.length > NAMED ? ` and ${number(names.length - NAMED)} more` : '';
  return `${names.slice(0, NAMED).join(', ')}${more}`;
}

export function describeSkill({ change, steps }: SkillChange): string {
  const how = { Changed: 'changed, and is used by', Added: 'is now used, by', Removed: 'is no longer used by' };
  return `${how[change]} the step${steps.length === 1 ? '' : 's'} ${some(steps)}`;
}

export function standingOf(side: StepSide | null): string {
  if (!side) return '–';
  const standing = side.concern ? 'Concern' : side.phase;
  return side.reusedFrom === null ? standing : `${standing}, reused`;
}

/** Why a step is not simply done, if it says. */
export const whyOf = (side: StepSide | null): string => (side?.reason ? `${side.reason}: ${side.message}` : '');

const number = (amount: number): string => amount.toLocaleString('en-US');
const tokensOf = ({ inputTokens, outputTokens }: Spent): number => inputTokens + outputTokens;
const dollars = (usd: number | null): string => (usd === null ? 'unknown' : formatUsd(usd));

/** `+120 (+4%)`. Nothing where there is no difference, or one side has no figure. */
function delta(before: number | null | undefined, after: number | null | undefined, print = number): string {
  if (typeof before !== 'number' || typeof after !== 'number' || Math.abs(after - before) < 1e-9) return '';
  const sign = after > before ? '+' : '-';
  const share = before > 0 ? Math.round((100 * Math.abs(after - before)) / before) : 0;
  return `${sign}${print(Math.abs(after - before))}${share > 0 ? ` (${sign}${number(share)}%)` : ''}`;
}

/** How the tokens and the cost have moved. A step that did no work in one of the runs has nothing to compare. */
export function deltasOf({ before, after }: StepComparison): { tokens: string; cost: string } {
  if (!before?.turns || !after?.turns) return { tokens: '', cost: '' };
  const [old, now] = [before.fullUsage, after.fullUsage];
  return { tokens: delta(tokensOf(old), tokensOf(now)), cost: delta(old.usd, now.usd, formatUsd) };
}

function factsOf<T>({ before, after }: Both<T | null>): (name: string, tell: (side: T) => string) => Fact {
  return (name, tell) => ({ name, before: before ? tell(before) : '–', after: after ? tell(after) : '–' });
}

const isTold = ({ before, after }: Fact): boolean => [before, after].some((text) => text !== '' && text !== '–');

const reuses = ({ before, after }: Both<Costs | null>): boolean =>
  [before, after].some((side) => side && tokensOf(side.usage) < tokensOf(side.fullUsage));

function costFacts(sides: Both<Costs | null>, comparable: boolean): Fact[] {
  const fact = factsOf(sides);
  const [old, now] = [sides.before?.fullUsage, sides.after?.fullUsage];
  if (![old, now].some((usage) => usage && (tokensOf(usage) > 0 || usage.usd === null))) return [];
  const figure = (name: string, field: keyof Spent, print: (amount: number) => string): Fact => ({
    ...fact(name, ({ fullUsage }) => (fullUsage[field] === null ? dollars(null) : print(fullUsage[field]))),
    change: comparable ? delta(old?.[field], now?.[field], print) : '',
  });
  const paid = fact(
    'Paid',
    ({ usage }) => `${count(tokensOf(usage), 'token')}${usage.usd === 0 ? '' : `, ${dollars(usage.usd)}`}`,
  );
  return [
    figure('Tokens in', 'inputTokens', number),
    figure('Tokens out', 'outputTokens', number),
    figure('Cost', 'usd', formatUsd),
    ...(reuses(sides) ? [paid] : []),
  ];
}

export function runFacts(runs: Both<RunSide>): Fact[] {
  const fact = factsOf(runs);
  const unlessNone = (name: string, amount: (side: RunSide) => number): Fact[] =>
    amount(runs.before) + amount(runs.after) > 0 ? [fact(name, (side) => number(amount(side)))] : [];
  return [
    fact('Rerun of', ({ rerunOf }) => rerunOf ?? ''),
    fact('Phase', ({ phase, reason }) =>
      reason && phase !== 'Succeeded' && reason !== phase ? `${phase} (${reason})` : phase,
    ),
    fact('Succeeded', ({ steps }) => `${number(steps.succeeded)} of ${count(steps.total, 'step')}`),
    ...unlessNone('Failed', ({ steps }) => steps.failed),
    ...unlessNone('Concerns', ({ steps }) => steps.concerns),
    ...unlessNone('Reused', ({ steps }) => steps.reused),
    ...unlessNone('Debt', ({ debt }) => debt),
    fact('Time', ({ durationMs }) => (durationMs === null ? '' : formatDuration(durationMs))),
    ...costFacts(runs, true),
  ].filter(isTold);
}

export const reuseNoteOn = (runs: Both<RunSide>): string =>
  reuses(runs) ? 'Tokens and cost count a reused step at what it first took. "Paid" leaves it out.' : '';

export function stepFacts(step: StepComparison): Fact[] {
  const fact = factsOf(step);
  const checks = new Set([step.before, step.after].flatMap((side) => side?.checks.map(({ name }) => name) ?? []));
  return [
    fact('Id', ({ id }) => (step.before && step.after && step.before.id !== step.after.id ? id : '')),
    fact('Phase', ({ phase, concern }) => (concern ? `${phase} (Concern)` : phase)),
    fact('Reason', ({ reason }) => reason ?? ''),
    fact('Reused from', ({ reusedFrom }) => reusedFrom ?? ''),
    fact('Agent', ({ agent }) => agent ?? ''),
    fact('Skills', ({ skills }) => some(skills)),
    ...[...checks].map((name) =>
      fact(`Check: ${name}`, (side) => describeCheck(side.checks.find((each) => each.name === name))),
    ),
    fact('Attempts', ({ attempts }) => (attempts > 0 ? number(attempts) : '')),
    fact('Turns', ({ turns }) => (turns > 0 ? number(turns) : '')),
    ...costFacts(step, Boolean(step.before?.turns && step.after?.turns)),
  ].filter(isTold);
}

function describeCheck(check: Check | undefined): string {
  if (!check) return '–';
  const { name, result, failures } = check;
  const passed = name === 'reviewer' ? 'No objection' : 'Passed';
  const words = { Passed: passed, Concern: 'Concern', Failed: 'Failed', NotReached: 'Not reached' }[result];
  return failures > Number(result === 'Failed') ? `${words} (${count(failures, 'attempt')} refused)` : words;
}

/** Each diff under a heading, and then a note of those left out. */
export function titled(noun: string, { diffs, more }: Diffs): NamedDiff[] {
  const rest = { name: `${noun}: the rest`, hunks: [], notes: [`Not shown: ${number(more)} more that differ.`] };
  return [...diffs.map((diff) => ({ ...diff, name: `${noun} ${diff.name}` })), ...(more > 0 ? [rest] : [])];
}

/** What the runs were given, besides skills. */
export const causesOf = ({ agents, inputs }: Comparison): NamedDiff[] => [
  ...titled('Agent', agents),
  ...titled('Input', inputs),
];

/** The output of a run that has not succeeded is that of whichever step succeeded last, so its step is named. */
function titledOutput({ before, after }: Both<RunSide>, diff: TextDiff): NamedDiff {
  const unfinished = [before, after].filter(({ phase }) => phase !== 'Succeeded');
  if (unfinished.length === 0 && before.outputStep === after.outputStep) return { name: 'Output of the run', ...diff };
  const [old, now] = [before, after].map(({ outputStep }) => (outputStep === null ? 'no step' : `step ${outputStep}`));
  const notes = unfinished.map(({ name, phase }) => {
    const state = phase === 'Failed' ? 'has failed' : phase === 'Cancelled' ? 'was cancelled' : 'has not ended';
    return `${name} ${state}, so it has no final output.`;
  });
  const name = old === now ? `Output of ${old}` : `Output of ${old} (before) and of ${now} (after)`;
  return { name, hunks: diff.hunks, notes: [...notes, ...diff.notes] };
}

export const resultsOf = ({ before, after, output, patch }: Comparison): NamedDiff[] => [
  ...(output ? [titledOutput({ before, after }, output)] : []),
  ...titled('Patch of', patch),
];

export function textsOf({ definition, item, system, user, output, changes }: StepInDetail): NamedDiff[] {
  const texts = { Definition: definition, Item: item, 'System prompt': system, 'User message': user, Output: output };
  const named = Object.entries(texts).flatMap(([name, diff]) => (diff ? { name, ...diff } : []));
  return [...named, ...titled('Changes to', changes)];
}
