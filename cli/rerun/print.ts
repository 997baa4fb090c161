// A forecast as `rerun --dry-run` prints it.
import { count, truncate } from '../../core/input/text.ts';
import { formatUsd } from '../../core/run/spending.ts';
import type { Spent } from '../../core/run/spending.ts';
import { CHECKOUT_STEP } from '../../core/workflow/step.ts';
import { fieldsOf, usageJson } from '../runs/json.ts';
import { formatTable } from '../table.ts';
import { exit, printJson } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { oneLine } from '../text.ts';
import { mayRun, sumOf } from './forecast.ts';
import type { Forecast, Foreseen, Outlook } from './forecast.ts';

const WORDS: Record<Outlook, string> = {
  Run: 'runs',
  Maybe: 'may run',
  Reuse: 'reused',
  Skip: 'skipped',
  Fail: 'fails',
};
const NAMED = 3;
const ITEMS_SHOWN = 10;

export function printForecast(forecast: Forecast, { output }: OutputOptions, terminal: Terminal): ExitStatus {
  if (output === 'json') printJson(terminal, forecastJson(forecast));
  else terminal.stdout.write(describeForecast(forecast));
  for (const warning of forecast.warnings) terminal.stderr.write(`warning: ${oneLine(warning)}\n`);
  return exit.success;
}

function forecastJson({ of, steps, kept, warnings }: Forecast): object {
  const total = (outlook: Outlook): object => {
    const { lastUsage, ...counted } = totalOf(steps, outlook);
    return { ...counted, lastUsage: usageJson(lastUsage) };
  };
  return {
    rerunOf: of,
    commit: kept?.commit ?? null,
    totals: { run: total('Run'), maybe: total('Maybe'), reuse: total('Reuse') },
    warnings,
    steps: steps.map((each) => ({
      id: each.step.spec.id,
      wave: each.step.wave,
      ...fieldsOf(each, 'itemOf', 'outlook', 'differences', 'after', 'effect'),
      lastUsage: usageJson(each.lastUsage),
    })),
  };
}

/** A fan counts by its items, where those are known. */
function totalOf(steps: readonly Foreseen[], wanted: Outlook): { steps: number; lastUsage: Spent } {
  const fans = new Set(steps.map(({ itemOf }) => itemOf));
  const counted = steps.filter(({ step, outlook }) => outlook === wanted && !fans.has(step.spec.id));
  return { steps: counted.length, lastUsage: sumOf(counted.map(({ lastUsage }) => lastUsage)) };
}

function describeForecast(forecast: Forecast): string {
  const rows = forecast.steps
    .filter(({ itemOf }) => itemOf === undefined)
    .toSorted((a, b) => a.step.wave - b.step.wave)
    .flatMap((each) => rowsOf(each, forecast.steps));
  return `${formatTable(['STEP', 'RERUN', 'LAST COST', 'WHY'], rows)}\n${sumUp(forecast)}`;
}

function rowsOf(listed: Foreseen, all: readonly Foreseen[]): string[][] {
  const row = (each: Foreseen, id: string, why = whyOf(each)): string[] => [
    id,
    WORDS[each.outlook],
    costOf(each.lastUsage),
    oneLine(why),
  ];
  const { id } = listed.step.spec;
  const items = listed.step.forEach ? all.filter(({ itemOf }) => itemOf === id) : [];
  const running = items.filter(mayRun);
  if (running.length === 0 || running.length === items.length) return [row(listed, id)];
  const shown = running.slice(0, ITEMS_SHOWN).map((item) => row(item, `  ${item.step.spec.id}`));
  const first = running.length > shown.length ? `; the first ${shown.length} follow` : '';
  return [row(listed, id, `${running.length} of its ${count(items.length, 'item')} can't be reused${first}`), ...shown];
}

function some(names: readonly string[], separator = ', '): string {
  const more = names.length > NAMED ? `${separator}and ${names.length - NAMED} more` : '';
  return names.slice(0, NAMED).join(separator) + more;
}

export function whyOf({ outlook, differences, after }: Foreseen): string {
  const known = differences.map(({ message }) => truncate(message, 200));
  const open = outlook === 'Maybe' && after.length > 0 ? [`it depends on what ${some(after)} will give`] : [];
  return [some(known, '; '), ...open].filter(Boolean).join('; ');
}

function costOf(usage: Spent | undefined): string {
  const tokens = usage ? usage.inputTokens + usage.outputTokens : 0;
  if (tokens === 0) return '';
  return usage?.usd ? `${formatUsd(usage.usd)}, ${count(tokens, 'token')}` : count(tokens, 'token');
}

/** A line for each outlook that any step has. */
export function sumUp({ of, steps, kept }: Forecast): string {
  const line = (outlook: Outlook, verb: string): string => {
    const total = totalOf(steps, outlook);
    const cost = costOf(total.lastUsage);
    return total.steps > 0 ? `${count(total.steps, 'step')} ${verb}${cost && ` (last time: ${cost})`}.\n` : '';
  };
  return [
    line('Run', 'to run'),
    line('Maybe', 'that may run'),
    line('Reuse', `to reuse from ${of}`),
    kept ? describeKept(kept) : '',
  ].join('');
}

function describeKept({ commit, isCopy, hasSkills }: NonNullable<Forecast['kept']>): string {
  const what = hasSkills ? 'The workspace and its skills stay' : 'The workspace stays';
  const how = isCopy ? '--workspace DIR copies a folder' : `--from ${CHECKOUT_STEP} checks it out`;
  return `${what} at commit ${commit.slice(0, 12)}. ${how} anew.\n`;
}
