import { firstBytes, truncate } from '../../core/input/text.ts';
import { KiB } from '../../core/limits.ts';
import { startOf } from '../../core/run/entry.ts';
import type { Cause } from '../../core/run/report.ts';
import { outputOf } from '../../core/run/run.ts';
import type { Run } from '../../core/run/run.ts';
import { healths } from '../../core/run/health.ts';
import type { Health } from '../../core/run/health.ts';
import { countDone } from '../../core/run/summary.ts';
import type { RunSummary } from '../../core/run/summary.ts';
import type { WorkflowStatus } from '../kubernetes/resources.ts';

const LISTED = 50;
const WARNINGS = 20;

const timeOf = (ms: number): string => new Date(ms).toISOString().replace(/\.\d+Z$/, 'Z');
const capped = (text: string | undefined, max: number): string | undefined =>
  text && truncate(text, max).toWellFormed();
const byHealth = (a: { health: Health }, b: { health: Health }): number =>
  healths.indexOf(a.health) - healths.indexOf(b.health);

/** The least healthy of the items, in their own order. */
function worst<T extends { health: Health }>(items: T[]): T[] {
  const kept = new Set(items.toSorted(byHealth).slice(0, LISTED));
  return items.filter((item) => kept.has(item));
}

/** A function of the log alone, so that every controller writes the same, and of a size that no run can grow. */
export function statusOf(run: Run, summary: RunSummary, withOutput: boolean): WorkflowStatus {
  const { phase, reason, steps, waves, usage, warnings, startedAt, finishedAt } = summary;
  const output = run.finished && outputOf(run);
  const { pin } = run;
  const more =
    warnings.length > WARNINGS ? [`…and ${warnings.length - WARNINGS + 1} more, which "skillwave get" shows.`] : [];
  const status: WorkflowStatus = {
    phase,
    reason,
    message: capped(summary.message, 4000),
    progress: `${countDone(steps)}/${steps.length}`,
    health: waves.toSorted(byHealth)[0]?.health,
    startTime: startedAt === undefined ? undefined : timeOf(startedAt),
    completionTime: finishedAt === undefined ? undefined : timeOf(finishedAt),
    conditions: conditionsOf(run),
    output: output && withOutput ? firstBytes(startOf(output), KiB) : undefined,
    outputBytes: output && ('text' in output ? Buffer.byteLength(output.text) : output.bytes),
    usage,
    waves: worst(waves).map((each) => ({
      wave: each.wave,
      health: each.health,
      steps: each.steps.length,
      done: countDone(each.steps),
    })),
    steps: worst(steps).map((step) => ({
      id: step.id,
      wave: step.wave,
      phase: step.phase,
      health: step.health,
      attempts: step.attempts,
      reason: step.reason,
      message: capped(step.message, 400),
    })),
    warnings: [...warnings.slice(0, WARNINGS - more.length).map((warning) => capped(warning, 500) ?? ''), ...more],
    catalog: pin && { digest: pin.digest, parts: pin.parts },
  };
  // Without its absent fields it compares equal to what the API server holds.
  return JSON.parse(JSON.stringify(status)) as WorkflowStatus;
}

export function pendingStatus({ reason, message }: Cause): WorkflowStatus {
  return { phase: 'Pending', reason, message };
}

/** As on a Job, a condition is there only once it is true. */
function conditionsOf({ finished }: Run): WorkflowStatus['conditions'] {
  if (!finished) return [];
  const { phase, cause, at } = finished;
  const type = phase === 'Succeeded' ? 'Complete' : 'Failed';
  return [
    {
      type,
      status: 'True',
      reason: cause.reason,
      message: capped(cause.message, 1000) ?? '',
      lastTransitionTime: timeOf(at),
    },
  ];
}
