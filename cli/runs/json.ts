import type { Body } from '../../core/run/entry.ts';
import { outputOf } from '../../core/run/run.ts';
import type { StepSummary } from '../../core/run/summary.ts';
import type { RunView } from './view.ts';

const timeOf = (ms: number | undefined): string | null => (ms === undefined ? null : new Date(ms).toISOString());

/** The run as `-o json` prints it. What is absent is null, so that every field is always there. */
export async function runJson(view: RunView, only?: string): Promise<object> {
  const summary = view.summary();
  const text = async (body: Body | undefined): Promise<string | null> => (body ? view.text(body) : null);
  const stepJson = async (step: StepSummary): Promise<object> => ({
    id: step.id,
    wave: step.wave,
    phase: step.phase,
    health: step.health,
    attempts: step.attempts,
    reason: step.reason ?? null,
    message: step.message ?? null,
    output: await text(view.step(step.id).output),
    agent: step.agent ?? null,
    turns: step.turns,
    usage: step.usage,
    skills: step.skills ?? null,
    startedAt: timeOf(step.startedAt),
    finishedAt: timeOf(step.finishedAt),
  });
  const steps: object[] = [];
  for (const step of summary.steps) if (only === undefined || step.id === only) steps.push(await stepJson(step));
  return {
    name: view.stored.name,
    phase: summary.phase,
    reason: summary.reason ?? null,
    message: summary.message ?? null,
    output: await text(outputOf(view.run)),
    usage: summary.usage,
    warnings: summary.warnings,
    startedAt: timeOf(summary.startedAt),
    finishedAt: timeOf(summary.finishedAt),
    steps,
  };
}
