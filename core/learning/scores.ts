import type { Run } from '../run/run.ts';
import { pointsOf } from './events.ts';
import type { AccuracyEvent, DebtEvent } from './events.ts';

/** All that the rules across runs need of one run. It is plain data, so the run itself need not be kept. */
export interface RunScores {
  name: string;
  startedAt: number;
  finished: boolean;
  /** The sum of `debtEvents`. */
  debt: number;
  /** Oldest first, as are the accuracy events. */
  debtEvents: DebtEvent[];
  accuracyEvents: AccuracyEvent[];
  /** Those that began a step, or have an event. */
  agents: string[];
  /** Those that are the `reviewer` of a step that began, or have an accuracy event. */
  reviewers: string[];
}

export function scoresOf(name: string, run: Run): RunScores {
  const { debt, debtEvents, accuracyEvents } = run.tally;
  const begun = [...run.steps.values()].filter(({ attempts }) => attempts > 0).map(({ step }) => step.spec);
  return {
    name,
    startedAt: run.started?.at ?? 0,
    finished: run.finished !== undefined,
    debt,
    debtEvents: Array.from(debtEvents, (event) => ({ ...event })),
    accuracyEvents: [...accuracyEvents],
    agents: distinct([...begun, ...debtEvents].map(({ agent }) => agent)),
    reviewers: distinct([...begun, ...accuracyEvents].map(({ reviewer }) => reviewer)),
  };
}

export const distinct = (ids: readonly (string | undefined)[]): string[] =>
  [...new Set(ids)].filter((id) => id !== undefined);

export const oldestFirst = (runs: readonly RunScores[]): RunScores[] =>
  runs.toSorted((a, b) => a.startedAt - b.startedAt);

export interface Share {
  id: string;
  points: number;
  events: DebtEvent[];
}

/** The debt of each step or each agent that has an event, the greatest first. */
export function debtBy(key: 'step' | 'agent', events: Iterable<DebtEvent>): Share[] {
  const groups = new Map<string, DebtEvent[]>();
  for (const event of events) {
    const id = event[key];
    if (id !== undefined) (groups.get(id) ?? groups.set(id, []).get(id))?.push(event);
  }
  return [...groups]
    .map(([id, its]) => ({ id, points: pointsOf(its), events: its }))
    .sort((a, b) => b.points - a.points);
}

/** By the step's id. A fan's does not include its items'. */
export function debtOfSteps({ tally }: Run): Map<string, number> {
  return new Map(debtBy('step', tally.debtEvents).map(({ id, points }) => [id, points]));
}
