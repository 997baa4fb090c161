// A run and a step as `get` prints them.
import { count, truncate } from '../../core/input/text.ts';
import type { Origin } from '../../core/run/reuse.ts';
import { formatUsd } from '../../core/run/spending.ts';
import { withoutFans } from '../../core/run/step-count.ts';
import { ageOf, durationOf } from '../progress/display.ts';
import { formatTable } from '../table.ts';
import { oneLine, plain } from '../text.ts';
import { debtOf, describeScores, stepDebts } from './debt.ts';
import { hint, nextCommands, nextForStep, printNext } from './next.ts';
import { describePrice, describeTokens, describeUsage } from './report.ts';
import { describeCommand } from './runs.ts';
import { countItems, foldFans, isTroubled } from './shown.ts';
import type { Folded, Shown, ShownStep } from './shown.ts';
import { statusLabel } from './status-label.ts';
import type { Decision, RunView } from './view.ts';

/** How many troubled items a folded fan shows. */
const ITEMS_SHOWN = 10;
/** How much of a step's message the run's page shows. The step's own has it all. */
const MESSAGE_LENGTH = 400;
/** How much of an item's value the table shows. */
const ITEM_LENGTH = 40;
const INDENT = 10;
const MASKED = 'has a secret replaced by [masked]';
const CONTINUED = 'the workflow allows for this failure, so retry does not run it again';

type Value = string | number | false | undefined;

function fields(pairs: [string, Value][]): string {
  const indented = (value: Value): string => String(value).replaceAll('\n', `\n${' '.repeat(INDENT)}`);
  return pairs.flatMap(([name, value]) => (value ? [`${`${name}:`.padEnd(INDENT)}${indented(value)}\n`] : [])).join('');
}

const page = (...blocks: Value[]): string => plain(blocks.filter(Boolean).join('\n'));
const clockOf = (at: number): string => new Date(at).toISOString().replace(/\.\d+Z$/, 'Z');
const percentOf = (share: number | undefined): Value => share !== undefined && `${Math.round(100 * share)}%`;
const costOf = (usage: ShownStep['usage']): Value =>
  usage?.usd === null ? 'unknown' : usage?.usd && formatUsd(usage.usd);

export function describeRun(view: RunView, shown: Shown, unfolded: boolean): string {
  const { phase, reason, message, warnings, steps, total } = shown;
  const head = fields([
    ['Run', view.stored.name],
    ['Phase', phase],
    ['Reason', phase !== 'Succeeded' && reason && `${reason}: ${message}`],
    ['Steps', total > 0 && `${shown.done} of ${total} done`],
    ['Rerun of', describeRerun(view, shown)],
    ['Time', durationOf(shown)],
    ['Usage', shown.startedAt !== undefined && describeUsage(view, shown)],
    ['Budget', describeBudget(shown)],
    ['Debt', debtOf(view)],
  ]);
  const listed = withoutFans(steps).length;
  const left = listed < total ? `, which lists ${listed} of the ${total} steps` : '';
  return page(
    head,
    ...describeSteps(view, shown, foldFans(steps), unfolded),
    ...describeScores(view),
    decisionsOf(view)
      .map((decision) => `${describeDecision(decision)}\n`)
      .join(''),
    warnings.map((warning) => `warning: ${oneLine(warning)}\n`).join(''),
    shown.partial && `This is the Workflow's status${left}. The role skillwave-outputs shows more.\n`,
    printNext(nextCommands(view, shown)),
  );
}

export function describeStep(view: RunView, shown: Shown, step: ShownStep, unfolded: boolean): string {
  const { id, since, skills, usage } = step;
  const state = view.run.steps.get(id);
  const fan = foldFans(shown.steps).filter((each) => each.step === step && each.items.length > 0);
  const used = skills?.ids.length && `${skills.ids.join(', ')} (fingerprint ${skills.fingerprint})`;
  const decisions = decisionsOf(view).filter((decision) => decision.step === id);
  const head = fields([
    ['Step', `${id}, wave ${step.wave} of ${view.stored.name}`],
    ['Item', state?.item?.value],
    ['Phase', statusLabel(step) === step.phase ? step.phase : `${step.phase} (${statusLabel(step)})`],
    ['Since', since !== undefined && `${clockOf(since)}, ${ageOf(since)} ago`],
    ['Reason', step.reason && `${step.reason}: ${step.message}`],
    ['Wait', step.wait],
    ['Note', step.continued && CONTINUED],
    ['Output', step.masked && MASKED],
    ['Reused', step.reused && describeOrigin(step.reused)],
    ['Why run', step.differences?.map(({ message }) => oneLine(message)).join('\n')],
    ['Now', step.activity],
    ['After', state?.step.dependsOn.join(', ')],
    ['Agent', step.agent],
    ['Skills', used || state?.step.spec.skills.join(', ')],
    ['Attempts', step.attempts],
    ['Turns', step.turns],
    ['Context', step.context !== undefined && `${percentOf(step.context)} of the window`],
    ['Changed', step.changedFiles && count(step.changedFiles, 'file')],
    ['Time', durationOf(step)],
    ['Tokens', step.turns && usage && 'inputTokens' in usage && describeTokens(usage)],
    ['Cost', costOf(usage)],
    ['Debt', stepDebts(view).get(id)],
    ['Decided', decisions.map(describeDecision).join('\n')],
  ]);
  return page(
    head,
    ...describeSteps(view, shown, fan, unfolded),
    ...describeScores(view, id),
    printNext(nextForStep(view, shown, step)),
  );
}

function describeRerun({ run }: RunView, { steps }: Shown): Value {
  const reused = steps.filter((step) => step.reused).length;
  return run.started?.rerun && `${run.started.rerun.of}, with ${count(reused, 'step')} reused`;
}

function describeOrigin({ run, step, turns, usage }: Origin): string {
  const cost = turns > 0 ? `, where it took ${describeTokens(usage)}${describePrice(usage)}` : '';
  return `from step ${step} of ${run}${cost}`;
}

function describeBudget({ budget, usage }: Shown): Value {
  const { limit, charged } = budget ?? {};
  if (!limit || !charged) return undefined;
  const usd = limit.usd !== undefined && `${formatUsd(charged.usd)} of ${formatUsd(limit.usd)}`;
  const tokens =
    limit.tokens !== undefined && `${charged.tokens.toLocaleString('en-US')} of ${count(limit.tokens, 'token')}`;
  const caveat = usage?.usd === null ? ', as far as it is known' : '';
  return `${[usd, tokens].filter(Boolean).join(' and ')} spent${usd ? caveat : ''}`;
}

/** Feedback has tables of its own. */
const decisionsOf = ({ decisions }: RunView): Decision[] => decisions.filter(({ action }) => action !== 'Feedback');

function describeDecision(decision: Decision): string {
  return oneLine(`${clockOf(decision.at)} ${decision.step ?? 'the run'} was ${describeCommand(decision)}`);
}

const COLUMNS: Record<string, (step: ShownStep) => Value> = {
  WAVE: ({ wave }) => wave,
  STEP: ({ id, itemOf }) => (itemOf === undefined ? id : `  ${id}`),
  PHASE: ({ phase }) => phase,
  HEALTH: statusLabel,
  ATTEMPTS: ({ attempts }) => String(attempts),
  SINCE: ({ since }) => since !== undefined && ageOf(since),
  TIME: durationOf,
  TURNS: ({ turns }) => turns,
  CONTEXT: ({ context }) => percentOf(context),
  FILES: ({ changedFiles }) => changedFiles,
  COST: ({ usage }) => costOf(usage),
  'REUSED FROM': ({ reused }) => reused?.run,
  REASON: ({ reason }) => reason,
  ITEM: ({ item }) => item && truncate(item, ITEM_LENGTH),
};

/** A table without its empty columns, and then what is too long for one. */
function describeSteps(view: RunView, { partial }: Shown, folded: Folded[], unfolded: boolean): string[] {
  const listed = folded
    .toSorted((a, b) => a.step.wave - b.step.wave)
    .map((each) => ({ ...each, shown: unfolded ? each.items : each.troubled.slice(0, ITEMS_SHOWN) }));
  const rows = listed.flatMap(({ step, shown }) => [step, ...shown]);
  const columns = Object.entries(COLUMNS).filter(([, cell]) => rows.some(cell));
  const cells = rows.map((step) => columns.map(([, cell]) => oneLine(String(cell(step) || ''))));
  const notes = listed.flatMap(({ step, items, troubled, shown }) => {
    if (items.length === 0 || partial) return [step, ...shown].flatMap(noteOn);
    const hidden = unfolded ? 0 : troubled.length - shown.length;
    const more = hidden > 0 ? `${count(hidden, 'more unhealthy item')} not shown. ` : '';
    const all = unfolded ? '' : ` ${more}List them with: ${hint(view.stored, 'get', [step.id], ['--all'])}`;
    // Until it ends, a fan's message is that of one of its items.
    const own = step.phase === 'Running' && troubled.some(({ message }) => message === step.message) ? [] : [step];
    return [`${step.id}: ${countItems(items)}.${all}\n`, ...[...own, ...shown].flatMap(noteOn)];
  });
  const heads = columns.map(([name]) => name);
  return rows.length > 0 ? [formatTable(heads, cells), notes.join('')] : [];
}

function noteOn(step: ShownStep): string[] {
  const { id, message, activity, health, phase, wait, continued, masked } = step;
  const tells = isTroubled(step) || health === 'Healthy' || phase === 'Skipped';
  const short = (text: string): string => truncate(oneLine(text), MESSAGE_LENGTH);
  const notes = [
    tells && message && `${short(`${id}: ${message}`)}${wait === undefined ? '' : ` (wait ${wait})`}`,
    activity && short(`${id} is now at: ${activity}`),
    continued && step.itemOf === undefined && short(`${id}: ${CONTINUED}`),
    masked && short(`${id}: its output ${MASKED}`),
  ];
  return notes.flatMap((note) => (note ? [`${note}\n`] : []));
}
