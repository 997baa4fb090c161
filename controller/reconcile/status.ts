import { firstBytes, truncate } from '../../core/input/text.ts';
import { debtOfSteps } from '../../core/learning/scores.ts';
import { KiB } from '../../core/limits.ts';
import { showingsOf } from '../../core/retro/track-record.ts';
import { startOf } from '../../core/run/entry.ts';
import type { Cause } from '../../core/run/report.ts';
import { outputOf, stepOf, suggestedBudget } from '../../core/run/run.ts';
import type { Run } from '../../core/run/run.ts';
import { healths } from '../../core/run/health.ts';
import type { Health } from '../../core/run/health.ts';
import { countSteps } from '../../core/run/step-count.ts';
import type { RunSummary, StepSummary } from '../../core/run/summary.ts';
import { timeOf } from '../kubernetes/names.ts';
import type { WorkflowStatus } from '../kubernetes/resources.ts';
import { shownMessage } from './status-text.ts';

const LISTED = 50;
const WARNINGS = 20;

const capped = (text: string | undefined, max: number): string | undefined =>
  text && truncate(text, max).toWellFormed();
const byHealth = (a: { health: Health }, b: { health: Health }): number =>
  healths.indexOf(a.health) - healths.indexOf(b.health);

/** The items that come first by the order, in their own order. */
function worst<T extends { health: Health }>(items: T[], order: (a: T, b: T) => number = byHealth): T[] {
  const kept = new Set(items.toSorted(order).slice(0, LISTED));
  return items.filter((item) => kept.has(item));
}

/** Without the noise that a sum of doubles has. */
const dollars = (usd: number | null | undefined): number | undefined =>
  typeof usd === 'number' ? Number(usd.toFixed(9)) : undefined;

/**
 * A function of the log alone, so that every controller writes the same, and of a size that no run can grow.
 * Without `withOutput` it holds no text of a model but the ids of planned steps.
 */
export function statusOf(run: Run, summary: RunSummary, withOutput: boolean): WorkflowStatus {
  const { phase, reason, steps, waves, usage, budget, startedAt, finishedAt } = summary;
  const output = run.finished && outputOf(run);
  const { pin } = run;
  const asks = ({ id }: StepSummary): number => Number(run.asking.has(stepOf(run, id)));
  const [debts, suggested] = [debtOfSteps(run), suggestedBudget(run)];
  const { done, total } = countSteps(steps);
  const status: WorkflowStatus = {
    phase,
    reason,
    message: capped(shownMessage(run, summary, withOutput), 4000),
    progress: `${done}/${total}`,
    health: waves.toSorted(byHealth)[0]?.health,
    startTime: startedAt === undefined ? undefined : timeOf(startedAt),
    completionTime: finishedAt === undefined ? undefined : timeOf(finishedAt),
    conditions: conditionsOf(run, withOutput),
    output: output && withOutput ? firstBytes(startOf(output), KiB) : undefined,
    outputBytes: output && ('text' in output ? Buffer.byteLength(output.text) : output.bytes),
    usage: { ...usage, usd: dollars(usage.usd) },
    budget: budget && {
      ...budget.limit,
      chargedUsd: budget.limit.usd && dollars(budget.charged.usd),
      chargedTokens: budget.limit.tokens && Math.ceil(budget.charged.tokens),
      suggestedUsd: suggested?.usd,
      suggestedTokens: suggested?.tokens,
    },
    debt: run.tally.debt || undefined,
    template: run.started?.policy?.template,
    waiting: run.asking.size || undefined,
    waves: worst(waves).map(({ wave, health, steps: its }) => {
      const counts = countSteps(its);
      return { wave, health, steps: counts.total, done: counts.done };
    }),
    steps: worst(steps, (a, b) => asks(b) - asks(a) || byHealth(a, b)).map((step) => ({
      ...stepStatus(run, step, withOutput),
      debt: debts.get(step.id) || undefined,
    })),
    fingerprints: showingsOf(run),
    warnings: warningsOf(run, summary.warnings, withOutput),
    catalog: pin && { digest: pin.digest, parts: pin.parts },
  };
  // Without its absent fields it compares equal to what the API server holds.
  return JSON.parse(JSON.stringify(status)) as WorkflowStatus;
}

function stepStatus(run: Run, step: StepSummary, withOutput: boolean): NonNullable<WorkflowStatus['steps']>[number] {
  const { id, wave, phase, health, attempts, turns, context, changedFiles, reason } = step;
  return {
    id,
    wave,
    phase,
    health,
    since: timeOf(step.since),
    attempts,
    turns: turns || undefined,
    activity: withOutput ? capped(step.activity, 120) : undefined,
    contextPercent: context === undefined ? undefined : Math.round(context * 100),
    changedFiles,
    continued: step.continued,
    usd: dollars(step.usage.usd) || undefined,
    wait: stepOf(run, id).wait?.number,
    reason,
    message: capped(shownMessage(run, step, withOutput), 400),
  };
}

/** Only those of the run's start are sure to quote no model. */
function warningsOf({ started }: Run, all: string[], withOutput: boolean): string[] {
  const open = withOutput ? all : all.filter((warning) => started?.warnings.includes(warning));
  const whole = open.length === all.length && all.length <= WARNINGS;
  const listed = (whole ? open : open.slice(0, WARNINGS - 1)).map((warning) => capped(warning, 500) ?? '');
  return whole ? listed : [...listed, `…and ${all.length - listed.length} more, which "skillwave get" shows.`];
}

export function pendingStatus({ reason, message }: Cause): WorkflowStatus {
  return { phase: 'Pending', reason, message };
}

/** As on a Job, a condition is there only once it is true. */
function conditionsOf(run: Run, withOutput: boolean): WorkflowStatus['conditions'] {
  if (!run.finished) return [];
  const { phase, cause, at } = run.finished;
  const type = phase === 'Succeeded' ? 'Complete' : 'Failed';
  return [
    {
      type,
      status: 'True',
      reason: cause.reason,
      message: capped(shownMessage(run, cause, withOutput), 1000) ?? '',
      lastTransitionTime: timeOf(at),
    },
  ];
}
