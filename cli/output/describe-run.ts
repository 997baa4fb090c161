// The text output of `skillwave get`, for a run and for a step.
import { getRunDebt, getRunLesson, getStepDebts, type ScoredEvent } from '../../client/runs/feedback.ts';
import { formatRunCommand, suggestNextCommand, suggestStepCommand } from '../../client/runs/next-command.ts';
import type { AppliedCommand, RunReader } from '../../client/runs/reader.ts';
import { describeCommand } from '../../client/runs/stored-run.ts';
import {
  describeItemCounts,
  formatPoints,
  getStatusLabel,
  groupFanItems,
  needsAttention,
  type RunView,
  type StepGroup,
  type StepView,
} from '../../client/runs/view.ts';
import { sanitizeLine, sanitizeText } from '../../client/text.ts';
import type { DebtEvent } from '../../core/run/debt.ts';
import type { ResultOrigin } from '../../core/run/events.ts';
import { withoutFans } from '../../core/run/health.ts';
import { formatUsd } from '../../core/run/spending.ts';
import { formatCount, truncate } from '../../core/text.ts';
import { indentLines } from './feedback.ts';
import { formatAge, formatElapsed } from './progress.ts';
import { describePrice, describeRunUsage, describeTokens, formatNextCommand } from './run-result.ts';
import { formatTable } from './table.ts';

/** How many unhealthy items a collapsed fan lists. */
const ITEMS_SHOWN = 10;
/** How much of a step's message the run's details show. The step's details show all of it. */
const MESSAGE_LENGTH = 400;
/** How much of an item's value the table shows. */
const ITEM_LENGTH = 40;

/** How many feedback events a run's details list, and how much of each note. A step's details list them all. */
const EVENTS_SHOWN = 20;

const NOTE_LENGTH = 80;

const INDENT = 10;
const MASKED = 'has a secret replaced by [masked]';
const CONTINUED = 'the workflow allows for this failure, so retry does not run it again';

type Cell = string | number | false | undefined;

export function formatRunDetails(reader: RunReader, view: RunView, showAll: boolean): string {
  const { phase, reason, message, warnings, steps, total } = view;
  const rerun = reader.run.started?.rerun;
  const head = formatFields([
    ['Run', reader.stored.name],
    ['Phase', phase],
    ['Reason', phase !== 'Succeeded' && reason && `${reason}: ${message}`],
    ['Steps', total > 0 && `${view.done} of ${total} done`],
    [
      'Rerun of',
      rerun && `${rerun.of}, with ${formatCount(steps.filter((step) => step.reused).length, 'step')} reused`,
    ],
    ['Time', formatElapsed(view)],
    ['Usage', view.startedAt !== undefined && describeRunUsage(reader, view)],
    ['Budget', describeBudget(view)],
    ['Debt', getRunDebt(reader)],
  ]);
  const listed = withoutFans(steps).length;
  const omitted = listed < total ? `, which lists ${listed} of the ${total} steps` : '';
  const decisions = reader.listDecisions().map((decision) => `${describeDecision(decision)}\n`);
  return joinBlocks(
    head,
    ...describeSteps(reader, view, groupFanItems(steps), showAll),
    ...describeScores(reader),
    decisions.join(''),
    warnings.map((warning) => `warning: ${sanitizeLine(warning)}\n`).join(''),
    view.partial && `This is the Workflow's status${omitted}. The role skillwave-outputs shows more.\n`,
    formatNextCommand(suggestNextCommand(reader, view)),
  );
}

export function formatStepDetails(reader: RunReader, view: RunView, step: StepView, showAll: boolean): string {
  const { id, since, skills, usage } = step;
  const state = reader.run.steps.get(id);
  const fan = groupFanItems(view.steps).filter((each) => each.step === step && each.items.length > 0);
  const used = skills?.ids.length && `${skills.ids.join(', ')} (fingerprint ${skills.fingerprint})`;
  const decisions = reader.listDecisions().filter((decision) => decision.step === id);
  const head = formatFields([
    ['Step', `${id}, wave ${step.wave} of ${reader.stored.name}`],
    ['Item', state?.item?.value],
    ['Phase', getStatusLabel(step) === step.phase ? step.phase : `${step.phase} (${getStatusLabel(step)})`],
    ['Since', since !== undefined && `${formatTimestamp(since)}, ${formatAge(since)} ago`],
    ['Reason', step.reason && `${step.reason}: ${step.message}`],
    ['Wait', step.wait],
    ['Note', step.continued && CONTINUED],
    ['Output', step.masked && MASKED],
    ['Reused', step.reused && describeOrigin(step.reused)],
    ['Why run', step.differences?.map(({ message }) => sanitizeLine(message)).join('\n')],
    ['Now', step.activity],
    ['After', state?.step.dependsOn.join(', ')],
    ['Agent', step.agent],
    ['Skills', used || state?.step.spec.skills.join(', ')],
    ['Attempts', step.attempts],
    ['Turns', step.turns],
    ['Context', step.context !== undefined && `${formatPercent(step.context)} of the window`],
    ['Changed', step.changedFiles && formatCount(step.changedFiles, 'file')],
    ['Time', formatElapsed(step)],
    ['Tokens', step.turns && usage?.inputTokens !== undefined && describeTokens(usage)],
    ['Cost', formatCostCell(usage)],
    ['Debt', getStepDebts(reader).get(id)],
    ['Decided', decisions.map(describeDecision).join('\n')],
  ]);
  return joinBlocks(
    head,
    ...describeSteps(reader, view, fan, showAll),
    ...describeScores(reader, id),
    formatNextCommand(suggestStepCommand(reader, view, step)),
  );
}

function describeOrigin({ run, step, turns, usage }: ResultOrigin): string {
  const cost = turns > 0 ? `, where it took ${describeTokens(usage)}${describePrice(usage)}` : '';
  return `from step ${step} of ${run}${cost}`;
}

function describeBudget({ budget, usage }: RunView): Cell {
  if (!budget) return undefined;
  const { limit, charged } = budget;
  const usd = limit.usd !== undefined && `${formatUsd(charged.usd)} of ${formatUsd(limit.usd)}`;
  const tokens =
    limit.tokens !== undefined && `${charged.tokens.toLocaleString('en-US')} of ${formatCount(limit.tokens, 'token')}`;
  const caveat = usage?.usd === null ? ', as far as it is known' : '';
  return `${[usd, tokens].filter(Boolean).join(' and ')} spent${usd ? caveat : ''}`;
}

function describeDecision(decision: AppliedCommand): string {
  return sanitizeLine(`${formatTimestamp(decision.at)} ${decision.step ?? 'the run'} was ${describeCommand(decision)}`);
}

const COLUMNS: Record<string, (step: StepView) => Cell> = {
  WAVE: ({ wave }) => wave,
  STEP: ({ id, itemOf }) => (itemOf === undefined ? id : `  ${id}`),
  PHASE: ({ phase }) => phase,
  HEALTH: getStatusLabel,
  ATTEMPTS: ({ attempts }) => String(attempts),
  SINCE: ({ since }) => since !== undefined && formatAge(since),
  TIME: formatElapsed,
  TURNS: ({ turns }) => turns,
  CONTEXT: ({ context }) => formatPercent(context),
  FILES: ({ changedFiles }) => changedFiles,
  COST: ({ usage }) => formatCostCell(usage),
  'REUSED FROM': ({ reused }) => reused?.run,
  REASON: ({ reason }) => reason,
  ITEM: ({ item }) => item && truncate(item, ITEM_LENGTH),
};

/** Formats the step table without its empty columns, followed by the notes that are too long for a cell. */
function describeSteps({ stored }: RunReader, { partial }: RunView, groups: StepGroup[], showAll: boolean): string[] {
  const listed = groups
    .toSorted((a, b) => a.step.wave - b.step.wave)
    .map((each) => ({ ...each, visible: showAll ? each.items : each.unhealthy.slice(0, ITEMS_SHOWN) }));
  const rows = listed.flatMap(({ step, visible }) => [step, ...visible]);
  const columns = Object.entries(COLUMNS).filter(([, cell]) => rows.some(cell));
  const cells = rows.map((step) => columns.map(([, cell]) => sanitizeLine(String(cell(step) || ''))));
  const notes = listed.flatMap(({ step, items, unhealthy, visible }) => {
    if (items.length === 0 || partial) return [step, ...visible].flatMap(formatStepNotes);
    const hidden = showAll ? 0 : unhealthy.length - visible.length;
    const more = hidden > 0 ? `${formatCount(hidden, 'more unhealthy item')} not shown. ` : '';
    const hint = showAll ? '' : ` ${more}List them with: ${formatRunCommand(stored, 'get', [step.id], ['--all'])}`;
    // While a fan runs, its message is copied from one of its items, so it is not repeated.
    const own = step.phase === 'Running' && unhealthy.some(({ message }) => message === step.message) ? [] : [step];
    return [`${step.id}: ${describeItemCounts(items)}.${hint}\n`, ...[...own, ...visible].flatMap(formatStepNotes)];
  });
  const headers = columns.map(([name]) => name);
  return rows.length > 0 ? [formatTable(headers, cells), notes.join('')] : [];
}

function formatStepNotes(step: StepView): string[] {
  const { id, message, activity, health, phase, wait, continued, masked } = step;
  const hasNote = needsAttention(step) || health === 'Healthy' || phase === 'Skipped';
  const short = (text: string): string => truncate(sanitizeLine(text), MESSAGE_LENGTH);
  const notes = [
    hasNote && message && `${short(`${id}: ${message}`)}${wait === undefined ? '' : ` (wait ${wait})`}`,
    activity && short(`${id} is now at: ${activity}`),
    continued && step.itemOf === undefined && short(`${id}: ${CONTINUED}`),
    masked && short(`${id}: its output ${MASKED}`),
  ];
  return notes.flatMap((note) => (note ? [`${note}\n`] : []));
}

/** Formats the feedback tables of a run, or of one `step` and its items. */
function describeScores(reader: RunReader, step?: string): string[] {
  const { steps, tally } = reader.run;
  const wanted = (event: { step: string }): boolean =>
    step === undefined || event.step === step || steps.get(event.step)?.item?.of.step.spec.id === step;
  const showAll = step !== undefined;
  const lesson = showAll ? undefined : getRunLesson(reader);
  return [
    formatEventTable(['DEBT', 'AGENT'], [...tally.debtEvents].filter(wanted), showAll),
    formatEventTable(['ACCURACY', 'REVIEWER'], [...tally.accuracyEvents].filter(wanted), showAll),
    lesson ? `Lesson drafted:\n${indentLines(lesson.advice)}` : '',
  ];
}

function formatEventTable([score, who]: [string, string], events: ScoredEvent[], showAll: boolean): string {
  const visible = showAll ? events : events.slice(-EVENTS_SHOWN);
  const rows = visible.map((each) => {
    const [name, agent] = 'reviewer' in each ? [each.event, each.reviewer] : [describeDebtEvent(each), each.agent];
    const note = truncate(sanitizeLine(each.note ?? ''), showAll ? Infinity : NOTE_LENGTH);
    return [formatPoints(each.points), name, each.step, sanitizeLine(agent ?? ''), sanitizeLine(each.by ?? ''), note];
  });
  const hidden = events.length - visible.length;
  const more = `${formatCount(hidden, 'earlier event')} not shown. A step's details and -o json have them all.\n`;
  return rows.length > 0 ? formatTable([score, 'EVENT', 'STEP', who, 'BY', 'NOTE'], rows) + (hidden ? more : '') : '';
}

function describeDebtEvent({ event, repeated, times }: DebtEvent): string {
  return `${event}${repeated ? ', repeated' : ''}${times ? `, seen ${times} times` : ''}`;
}

function formatFields(pairs: [string, Cell][]): string {
  const indented = (value: Cell): string => String(value).replaceAll('\n', `\n${' '.repeat(INDENT)}`);
  return pairs.flatMap(([name, value]) => (value ? [`${`${name}:`.padEnd(INDENT)}${indented(value)}\n`] : [])).join('');
}

const joinBlocks = (...blocks: Cell[]): string => sanitizeText(blocks.filter(Boolean).join('\n'));

const formatTimestamp = (at: number): string => new Date(at).toISOString().replace(/\.\d+Z$/, 'Z');

const formatPercent = (share: number | undefined): Cell => share !== undefined && `${Math.round(100 * share)}%`;

const formatCostCell = (usage: StepView['usage']): Cell =>
  usage?.usd === null ? 'unknown' : usage?.usd && formatUsd(usage.usd);
