// The output of `skillwave rerun`: the forecast, and the question that confirms it.
import { createInterface } from 'node:readline/promises';
import {
  mayRun,
  type Prediction,
  type RerunForecast,
  type StepForecast,
  type ReviewForecast,
} from '../../client/rerun/forecast.ts';
import { pickJsonFields, toUsageJson } from '../../client/runs/json.ts';
import { sumTokens } from '../../client/runs/view.ts';
import { sanitizeLine } from '../../client/text.ts';
import { CHECKOUT_STEP } from '../../core/api/step.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import { formatUsd, sumUsage, type UsageTotal } from '../../core/run/spending.ts';
import { formatCount, truncate } from '../../core/text.ts';
import { isUncheckedWarning } from '../../engine/reuse/external.ts';
import { formatTable } from './table.ts';
import { exitCode, printJson, printWarnings, type OutputOptions, type Terminal, type ExitCode } from './terminal.ts';

const PREDICTION_LABELS: Record<Prediction, string> = {
  Run: 'runs',
  Maybe: 'may run',
  Reuse: 'reused',
  Skip: 'skipped',
  Fail: 'fails',
};

const MAX_NAMES = 3;
const MAX_ITEMS = 10;
const MAX_LISTED = 20;

export function printForecast(forecast: RerunForecast, { output }: OutputOptions, terminal: Terminal): ExitCode {
  if (output === 'json') printJson(terminal, toForecastJson(forecast));
  else terminal.stdout.write(formatForecast(forecast));
  printWarnings(terminal, forecast.warnings.map(sanitizeLine));
  return exitCode.success;
}

interface ReviewOptions {
  /** Whether to ask for confirmation. Unconfirmed steps with side effects wait for approval once the run starts. */
  ask: boolean;
  /** Whether to warn about servers that were not checked for changes. A run that is watched reports those itself. */
  warn: boolean;
}

/** Returns a review that prints the forecast's totals before a rerun starts. */
export function createReview({ ask, warn }: ReviewOptions, terminal: Terminal): ReviewForecast {
  return async (forecast) => {
    terminal.stderr.write(formatForecastSummary(forecast));
    if (warn) printWarnings(terminal, forecast.warnings.filter(isUncheckedWarning).map(sanitizeLine));
    return ask && confirmRerun(forecast, terminal);
  };
}

function toForecastJson({ of, steps, pinnedWorkspace, warnings }: RerunForecast): object {
  const total = (outlook: Prediction): object => {
    const { lastUsage, ...counted } = sumSteps(steps, outlook);
    return { ...counted, lastUsage: toUsageJson(lastUsage) };
  };
  return {
    rerunOf: of,
    commit: pinnedWorkspace?.commit ?? null,
    totals: { run: total('Run'), maybe: total('Maybe'), reuse: total('Reuse') },
    warnings,
    steps: steps.map((each) => ({
      id: each.step.spec.id,
      wave: each.step.wave,
      ...pickJsonFields(each, 'itemOf', 'outlook', 'differences', 'after', 'effect'),
      lastUsage: toUsageJson(each.lastUsage),
    })),
  };
}

/** A fan is counted by its items, if they are known. */
function sumSteps(steps: readonly StepForecast[], wanted: Prediction): { steps: number; lastUsage: UsageTotal } {
  const fans = new Set(steps.map(({ itemOf }) => itemOf));
  const counted = steps.filter(({ step, outlook }) => outlook === wanted && !fans.has(step.spec.id));
  return { steps: counted.length, lastUsage: sumUsage(counted.map(({ lastUsage }) => lastUsage)) };
}

function formatForecast(forecast: RerunForecast): string {
  const rows = forecast.steps
    .filter(({ itemOf }) => itemOf === undefined)
    .toSorted((a, b) => a.step.wave - b.step.wave)
    .flatMap((each) => buildRows(each, forecast.steps));
  return `${formatTable(['STEP', 'RERUN', 'LAST COST', 'WHY'], rows)}\n${formatForecastSummary(forecast)}`;
}

function buildRows(listed: StepForecast, all: readonly StepForecast[]): string[][] {
  const row = (each: StepForecast, id: string, why = explainPrediction(each)): string[] => [
    id,
    PREDICTION_LABELS[each.outlook],
    formatPastCost(each.lastUsage),
    sanitizeLine(why),
  ];
  const { id } = listed.step.spec;
  const items = listed.step.forEach ? all.filter(({ itemOf }) => itemOf === id) : [];
  const running = items.filter(mayRun);
  if (running.length === 0 || running.length === items.length) return [row(listed, id)];
  const shown = running.slice(0, MAX_ITEMS).map((item) => row(item, `  ${item.step.spec.id}`));
  const first = running.length > shown.length ? `; the first ${shown.length} follow` : '';
  const why = `${running.length} of its ${formatCount(items.length, 'item')} can't be reused${first}`;
  return [row(listed, id, why), ...shown];
}

function formatFirst(names: readonly string[], separator = ', '): string {
  const more = names.length > MAX_NAMES ? `${separator}and ${names.length - MAX_NAMES} more` : '';
  return names.slice(0, MAX_NAMES).join(separator) + more;
}

function explainPrediction({ outlook, differences, after }: StepForecast): string {
  const known = differences.map(({ message }) => truncate(message, 200));
  const open = outlook === 'Maybe' && after.length > 0 ? [`it depends on what ${formatFirst(after)} will give`] : [];
  return [formatFirst(known, '; '), ...open].filter(Boolean).join('; ');
}

function formatPastCost(usage: UsageTotal | undefined): string {
  const tokens = sumTokens(usage);
  if (tokens === 0) return '';
  return usage?.usd ? `${formatUsd(usage.usd)}, ${formatCount(tokens, 'token')}` : formatCount(tokens, 'token');
}

/** Formats a line for each prediction that at least one step has. */
function formatForecastSummary({ of, steps, pinnedWorkspace }: RerunForecast): string {
  const line = (outlook: Prediction, verb: string): string => {
    const total = sumSteps(steps, outlook);
    const cost = formatPastCost(total.lastUsage);
    return total.steps > 0 ? `${formatCount(total.steps, 'step')} ${verb}${cost && ` (last time: ${cost})`}.\n` : '';
  };
  const totals = line('Run', 'to run') + line('Maybe', 'that may run') + line('Reuse', `to reuse from ${of}`);
  return totals + (pinnedWorkspace ? describePinnedWorkspace(pinnedWorkspace) : '');
}

function describePinnedWorkspace({ commit, isCopy, hasSkills }: NonNullable<RerunForecast['pinnedWorkspace']>): string {
  const what = hasSkills ? 'The workspace and its skills stay' : 'The workspace stays';
  const how = isCopy ? '--workspace DIR copies a folder' : `--from ${CHECKOUT_STEP} checks it out`;
  return `${what} at commit ${commit.slice(0, 12)}. ${how} again.\n`;
}

/** Returns whether any step needs confirmation. Throws an `InputError` if the user declines or can't be asked. */
async function confirmRerun({ steps }: RerunForecast, { keyboard, stderr, signal }: Terminal): Promise<boolean> {
  const guarded = steps.filter((each) => mayRun(each) && each.effect && each.itemOf === undefined);
  if (guarded.length === 0) return false;
  const more = guarded.length > MAX_LISTED ? [`  and ${guarded.length - MAX_LISTED} more, which --dry-run lists`] : [];
  const list = [...guarded.slice(0, MAX_LISTED).map(describeGuardedStep), ...more].join('\n');
  if (!keyboard) {
    const fix = 'Nothing was run, as there is no terminal to ask on. Add --yes to agree.';
    throw InputError.at('rerun', `these steps may have effects that would be repeated:\n${list}\n${fix}`);
  }
  stderr.write(`These steps may have effects that would be repeated:\n${list}\n`);
  const reader = createInterface({ input: keyboard(), output: stderr });
  const closed = new Promise<string>((resolve) => reader.once('close', () => resolve('')));
  const asked = reader.question('Run them again? [y/N] ', { signal }).catch(() => '');
  const answer = await Promise.race([asked, closed]);
  reader.close();
  if (/^y(es)?$/i.test(answer.trim())) return true;
  throw InputError.at('rerun', 'it was not confirmed, so nothing was run.');
}

function describeGuardedStep(forecast: StepForecast): string {
  const { step, effect, outlook } = forecast;
  const what = effect === 'script' ? 'a script' : 'needed approval';
  return `  ${sanitizeLine(`${step.spec.id} (${what}) ${outlook === 'Run' ? 'runs' : 'may run'}: ${explainPrediction(forecast)}`)}`;
}
