// Formats a comparison as text, for both the terminal and the web UI.
import { formatDuration } from '../../core/clock.ts';
import { formatUsd, type UsageTotal } from '../../core/run/spending.ts';
import { formatCount, formatNames } from '../../core/text.ts';
import { sumTokens } from '../runs/view.ts';
import {
  comparisonOutcomes,
  mapBoth,
  type BeforeAfter,
  type ComparisonOutcome,
  type DetailedStepComparison,
  type NamedDiff,
  type NamedDiffs,
  type RunComparison,
  type RunSide,
  type SideUsage,
  type SkillChange,
  type StepComparison,
  type StepSide,
  type TextDiff,
  type StepCheckName,
} from './comparison.ts';

/** A row of a table that has a column for each run. */
export interface ComparisonRow extends BeforeAfter<string> {
  name: string;
  change?: string;
}

export const worstFirst = (a: StepComparison, b: StepComparison): number =>
  comparisonOutcomes.indexOf(a.outcome) - comparisonOutcomes.indexOf(b.outcome);

export const formatComparisonOutcome = (outcome: ComparisonOutcome): string =>
  outcome === 'StillFailing' ? 'Still failing' : outcome;

export function describeSkillChange({ change, steps }: SkillChange): string {
  const how = { Changed: 'changed, and is used by', Added: 'is now used, by', Removed: 'is no longer used by' };
  return `${how[change]} the step${steps.length === 1 ? '' : 's'} ${formatNames(steps)}`;
}

export function formatSidePhase(side: StepSide | null): string {
  if (!side) return '–';
  const label = side.concern ? 'Concern' : side.phase;
  return side.reusedFrom === null ? label : `${label}, reused`;
}

/** The step's reason and message, if it has any. */
export const formatSideReason = (side: StepSide | null): string =>
  side?.reason ? `${side.reason}: ${side.message}` : '';

const formatNumber = (amount: number): string => amount.toLocaleString('en-US');
const formatDollars = (usd: number | null): string => (usd === null ? 'unknown' : formatUsd(usd));

/** Formats a change as `+120 (+4%)`. Empty if there is no change, or a value is missing. */
function formatDelta(before?: number | null, after?: number | null, print = formatNumber): string {
  if (typeof before !== 'number' || typeof after !== 'number' || Math.abs(after - before) < 1e-9) return '';
  const sign = after > before ? '+' : '-';
  const share = before > 0 ? Math.round((100 * Math.abs(after - before)) / before) : 0;
  return `${sign}${print(Math.abs(after - before))}${share > 0 ? ` (${sign}${formatNumber(share)}%)` : ''}`;
}

/** Formats the change in tokens and cost. Empty for a step that called no model in one of the runs. */
export function formatUsageDeltas({ before, after }: StepComparison): { tokens: string; cost: string } {
  if (!before?.turns || !after?.turns) return { tokens: '', cost: '' };
  const [old, now] = [before.fullUsage, after.fullUsage];
  return { tokens: formatDelta(sumTokens(old), sumTokens(now)), cost: formatDelta(old.usd, now.usd, formatUsd) };
}

function rowBuilder<T>(sides: BeforeAfter<T | null>): (name: string, format: (side: T) => string) => ComparisonRow {
  return (name, format) => ({ name, ...mapBoth(sides, (side) => (side ? format(side) : '–')) });
}

const hasContent = ({ before, after }: ComparisonRow): boolean =>
  [before, after].some((text) => text !== '' && text !== '–');

const hasReusedUsage = ({ before, after }: BeforeAfter<SideUsage | null>): boolean =>
  [before, after].some((side) => side && sumTokens(side.usage) < sumTokens(side.fullUsage));

function buildCostRows(sides: BeforeAfter<SideUsage | null>, comparable: boolean): ComparisonRow[] {
  const row = rowBuilder(sides);
  const [old, now] = [sides.before?.fullUsage, sides.after?.fullUsage];
  if (![old, now].some((usage) => usage && (sumTokens(usage) > 0 || usage.usd === null))) return [];
  const usageRow = (name: string, field: keyof UsageTotal, print: (amount: number) => string): ComparisonRow => ({
    ...row(name, ({ fullUsage }) => (fullUsage[field] === null ? formatDollars(null) : print(fullUsage[field]))),
    change: comparable ? formatDelta(old?.[field], now?.[field], print) : '',
  });
  const formatPaid = ({ usage }: SideUsage): string =>
    `${formatCount(sumTokens(usage), 'token')}${usage.usd === 0 ? '' : `, ${formatDollars(usage.usd)}`}`;
  return [
    usageRow('Tokens in', 'inputTokens', formatNumber),
    usageRow('Tokens out', 'outputTokens', formatNumber),
    usageRow('Cost', 'usd', formatUsd),
    ...(hasReusedUsage(sides) ? [row('Paid', formatPaid)] : []),
  ];
}

export function buildRunRows(runs: BeforeAfter<RunSide>): ComparisonRow[] {
  const row = rowBuilder(runs);
  const rowIfNonZero = (name: string, amount: (side: RunSide) => number): ComparisonRow[] =>
    amount(runs.before) + amount(runs.after) > 0 ? [row(name, (side) => formatNumber(amount(side)))] : [];
  return [
    row('Rerun of', ({ rerunOf }) => rerunOf ?? ''),
    row('Phase', ({ phase, reason }) =>
      reason && phase !== 'Succeeded' && reason !== phase ? `${phase} (${reason})` : phase,
    ),
    row('Succeeded', ({ steps }) => `${formatNumber(steps.succeeded)} of ${formatCount(steps.total, 'step')}`),
    ...rowIfNonZero('Failed', ({ steps }) => steps.failed),
    ...rowIfNonZero('Concerns', ({ steps }) => steps.concerns),
    ...rowIfNonZero('Reused', ({ steps }) => steps.reused),
    ...rowIfNonZero('Debt', ({ debt }) => debt),
    row('Time', ({ durationMs }) => (durationMs === null ? '' : formatDuration(durationMs))),
    ...buildCostRows(runs, true),
  ].filter(hasContent);
}

export const formatReuseNote = (runs: BeforeAfter<RunSide>): string =>
  hasReusedUsage(runs) ? 'Tokens and cost count a reused step at its original cost. "Paid" leaves it out.' : '';

export function buildStepRows(step: StepComparison): ComparisonRow[] {
  const row = rowBuilder(step);
  const checks = new Set([step.before, step.after].flatMap((side) => side?.checks.map(({ name }) => name) ?? []));
  return [
    row('Id', ({ id }) => (step.before && step.after && step.before.id !== step.after.id ? id : '')),
    row('Phase', ({ phase, concern }) => (concern ? `${phase} (Concern)` : phase)),
    row('Reason', ({ reason }) => reason ?? ''),
    row('Reused from', ({ reusedFrom }) => reusedFrom ?? ''),
    row('Agent', ({ agent }) => agent ?? ''),
    row('Skills', ({ skills }) => formatNames(skills)),
    ...[...checks].map((name) => row(`Check: ${name}`, (side) => describeCheck(side, name))),
    row('Attempts', ({ attempts }) => (attempts > 0 ? formatNumber(attempts) : '')),
    row('Turns', ({ turns }) => (turns > 0 ? formatNumber(turns) : '')),
    ...buildCostRows(step, Boolean(step.before?.turns && step.after?.turns)),
  ].filter(hasContent);
}

function describeCheck({ checks }: StepSide, name: StepCheckName): string {
  const check = checks.find((each) => each.name === name);
  if (!check) return '–';
  const { result, failures } = check;
  const passed = name === 'reviewer' ? 'No objection' : 'Passed';
  const words = { Passed: passed, Concern: 'Concern', Failed: 'Failed', NotReached: 'Not reached' }[result];
  return failures > Number(result === 'Failed') ? `${words} (${formatCount(failures, 'attempt')} refused)` : words;
}

/** Gives each diff a heading, and appends a note about omitted ones. */
export function withHeadings(noun: string, { diffs, more }: NamedDiffs): NamedDiff[] {
  const rest = { name: `${noun}: the rest`, hunks: [], notes: [`Not shown: ${formatNumber(more)} more that differ.`] };
  return [...diffs.map((diff) => ({ ...diff, name: `${noun} ${diff.name}` })), ...(more > 0 ? [rest] : [])];
}

/** The diffs of the runs' agents and inputs. */
export const listInputDiffs = ({ agents, inputs }: RunComparison): NamedDiff[] => [
  ...withHeadings('Agent', agents),
  ...withHeadings('Input', inputs),
];

/** Names the step in the heading, because an unsuccessful run's output is that of whichever step succeeded last. */
function withOutputHeading({ before, after }: BeforeAfter<RunSide>, diff: TextDiff): NamedDiff {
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

export const listResultDiffs = ({ before, after, output, patch }: RunComparison): NamedDiff[] => [
  ...(output ? [withOutputHeading({ before, after }, output)] : []),
  ...withHeadings('Patch of', patch),
];

export function listStepDiffs(step: DetailedStepComparison): NamedDiff[] {
  const { definition, item, system, user, output, changes } = step;
  const texts = { Definition: definition, Item: item, 'System prompt': system, 'User message': user, Output: output };
  const named = Object.entries(texts).flatMap(([name, diff]) => (diff ? { name, ...diff } : []));
  return [...named, ...withHeadings('Changes to', changes)];
}
