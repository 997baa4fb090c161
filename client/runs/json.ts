import { parseExactJson } from '../../core/parse/exact-json.ts';
import { getRunOutput } from '../../core/run/run.ts';
import type { UsageTotal } from '../../core/run/spending.ts';
import { getStepDebts, toScoresJson } from './feedback.ts';
import { suggestNextCommand } from './next-command.ts';
import type { RunReader } from './reader.ts';
import type { StepView } from './view.ts';

export const toJsonTime = (ms: number | undefined): string | null =>
  ms === undefined ? null : new Date(ms).toISOString();

/** Picks fields, with null for a missing one, so that the JSON always has every key. */
export function pickJsonFields<T extends object>(from: T, ...names: (keyof T)[]): object {
  return Object.fromEntries(names.map((name) => [name, from[name] ?? null]));
}

/** Rounds away the floating-point error of summed prices. */
export function toUsageJson<T extends Pick<UsageTotal, 'usd'>>(usage: T | undefined): T | null {
  return usage ? { ...usage, usd: usage.usd && Number(usage.usd.toFixed(10)) } : null;
}

/** Builds the run as `-o json` prints it, with the steps that `keep` accepts. */
export async function buildRunJson(reader: RunReader, keep: (step: StepView) => boolean = () => true): Promise<object> {
  const view = reader.view();
  const { budget, partial, usage, warnings, waits } = view;
  const debts = getStepDebts(reader);
  const steps: object[] = [];
  for (const step of view.steps.filter(keep))
    steps.push({ ...(await buildStepJson(reader, step)), debt: debts.get(step.id) ?? 0 });
  return {
    name: reader.stored.name,
    ...pickJsonFields(view, 'phase', 'reason', 'message'),
    rerunOf: reader.run.started?.rerun?.of ?? null,
    output: partial ? getOutputFromStatus(reader) : await reader.readOptionalText(getRunOutput(reader.run)),
    ...pickJsonFields(view, 'outputStep'),
    usage: toUsageJson(usage),
    budget: budget ? { limit: pickJsonFields(budget.limit, 'usd', 'tokens'), charged: budget.charged } : null,
    ...toScoresJson(reader),
    warnings,
    startedAt: toJsonTime(view.startedAt),
    finishedAt: toJsonTime(view.finishedAt),
    waits,
    next: suggestNextCommand(reader, view).next,
    decisions: reader.decisions.map((decision) => ({
      time: toJsonTime(decision.at),
      ...pickJsonFields(decision, 'action', 'step', 'wait', 'by', 'note', 'budget', 'event', 'undo'),
    })),
    partial,
    steps,
  };
}

/** The output in the Workflow's status. Null if it is truncated, since a prefix would be mistaken for the whole. */
export function getOutputFromStatus({ status }: RunReader): string | null {
  return status?.output !== undefined && Buffer.byteLength(status.output) === status.outputBytes ? status.output : null;
}

async function buildStepJson(reader: RunReader, step: StepView): Promise<object> {
  const state = reader.run.steps.get(step.id);
  return {
    ...pickJsonFields(step, 'id', 'wave', 'phase', 'health', 'attempts', 'reason', 'message', 'wait'),
    continued: step.continued ?? false,
    output: await reader.readOptionalText(state?.output),
    masked: step.masked ?? false,
    since: toJsonTime(step.since),
    ...pickJsonFields(step, 'agent', 'turns', 'activity', 'context', 'changedFiles'),
    usage: toUsageJson(step.usage),
    ...pickJsonFields(step, 'skills', 'items', 'itemOf', 'reused', 'differences'),
    item: step.item === undefined ? null : parseExactJson(step.item),
    startedAt: toJsonTime(step.startedAt),
    finishedAt: toJsonTime(step.finishedAt),
  };
}
