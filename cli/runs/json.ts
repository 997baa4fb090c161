import { parseExact } from '../../core/input/exact-json.ts';
import type { Body } from '../../core/run/entry.ts';
import { outputOf } from '../../core/run/run.ts';
import type { Spent } from '../../core/run/spending.ts';
import { scoresJson, stepDebts } from './debt.ts';
import { nextCommands } from './next.ts';
import type { ShownStep } from './shown.ts';
import type { RunView } from './view.ts';

export const timeOf = (ms: number | undefined): string | null => (ms === undefined ? null : new Date(ms).toISOString());

/** What is absent is null, so that every field is always there. */
export function fieldsOf<T extends object>(from: T, ...names: (keyof T)[]): object {
  return Object.fromEntries(names.map((name) => [name, from[name] ?? null]));
}

/** A sum of doubles has digits that no price had. */
export function usageJson<T extends Pick<Spent, 'usd'>>(usage: T | undefined): T | null {
  return usage ? { ...usage, usd: usage.usd && Number(usage.usd.toFixed(10)) } : null;
}

const textOf = async (view: RunView, body: Body | undefined): Promise<string | null> => (body ? view.text(body) : null);

/** The run as `-o json` prints it, with the steps that `keep` takes. */
export async function runJson(view: RunView, keep: (step: ShownStep) => boolean = () => true): Promise<object> {
  const shown = view.summary();
  const { budget, partial, usage, warnings, waits } = shown;
  const debts = stepDebts(view);
  const steps: object[] = [];
  for (const step of shown.steps.filter(keep))
    steps.push({ ...(await stepJson(view, step)), debt: debts.get(step.id) ?? 0 });
  return {
    name: view.stored.name,
    ...fieldsOf(shown, 'phase', 'reason', 'message'),
    rerunOf: view.run.started?.rerun?.of ?? null,
    output: partial ? wholeOutputInStatus(view) : await textOf(view, outputOf(view.run)),
    ...fieldsOf(shown, 'outputStep'),
    usage: usageJson(usage),
    budget: budget ? { limit: fieldsOf(budget.limit, 'usd', 'tokens'), charged: budget.charged } : null,
    ...scoresJson(view),
    warnings,
    startedAt: timeOf(shown.startedAt),
    finishedAt: timeOf(shown.finishedAt),
    waits,
    next: nextCommands(view, shown).next,
    decisions: view.decisions.map((decision) => ({
      time: timeOf(decision.at),
      ...fieldsOf(decision, 'action', 'step', 'wait', 'by', 'note', 'budget', 'event', 'undo'),
    })),
    partial,
    steps,
  };
}

/** A start of the output would be taken for all of it. */
export function wholeOutputInStatus({ status }: RunView): string | null {
  return status?.output !== undefined && Buffer.byteLength(status.output) === status.outputBytes ? status.output : null;
}

async function stepJson(view: RunView, step: ShownStep): Promise<object> {
  const state = view.run.steps.get(step.id);
  return {
    ...fieldsOf(step, 'id', 'wave', 'phase', 'health', 'attempts', 'reason', 'message', 'wait'),
    continued: step.continued ?? false,
    output: await textOf(view, state?.output),
    masked: step.masked ?? false,
    since: timeOf(step.since),
    ...fieldsOf(step, 'agent', 'turns', 'activity', 'context', 'changedFiles'),
    usage: usageJson(step.usage),
    ...fieldsOf(step, 'skills', 'items', 'itemOf', 'reused', 'differences'),
    item: step.item === undefined ? null : parseExact(step.item),
    startedAt: timeOf(step.startedAt),
    finishedAt: timeOf(step.finishedAt),
  };
}
