import { groupBy, sumBy } from '../collections.ts';
import { sumPoints, type AccuracyEvent, type AccuracyKind, type DebtEvent } from '../run/debt.ts';
import type { Run } from '../run/run.ts';

/** What the cross-run scores need from one run. It is plain data, so the run itself need not stay in memory. */
export interface RunScores {
  name: string;
  startedAt: number;
  finished: boolean;
  /** The sum of `debtEvents`. */
  debt: number;
  /** Oldest first, like `accuracyEvents`. */
  debtEvents: DebtEvent[];
  accuracyEvents: AccuracyEvent[];
  /** The agents that started a step or have a debt event. */
  agents: string[];
  /** The agents that are the `reviewer` of a started step or have an accuracy event. */
  reviewers: string[];
}

export function computeRunScores(name: string, run: Run): RunScores {
  const { debt, debtEvents, accuracyEvents } = run.tally;
  const begun = [...run.steps.values()].filter(({ attempts }) => attempts > 0).map(({ step }) => step.spec);
  return {
    name,
    startedAt: run.started?.at ?? 0,
    finished: run.finished !== undefined,
    debt,
    debtEvents: Array.from(debtEvents, (event) => ({ ...event })),
    accuracyEvents: [...accuracyEvents],
    agents: distinctIds([...begun, ...debtEvents].map(({ agent }) => agent)),
    reviewers: distinctIds([...begun, ...accuracyEvents].map(({ reviewer }) => reviewer)),
  };
}

type DebtGroup = { id: string; points: number; events: DebtEvent[] };

/** Groups debt events by step or by agent, highest debt first. */
export function groupDebtBy(key: 'step' | 'agent', events: Iterable<DebtEvent>): DebtGroup[] {
  return [...groupBy(events, (event) => event[key])]
    .flatMap(([id, grouped]) => (id === undefined ? [] : { id, points: sumPoints(grouped), events: grouped }))
    .sort((a, b) => b.points - a.points);
}

/** Keyed by step id. A fan's debt does not include its items'. */
export function sumDebtByStep({ tally }: Run): Map<string, number> {
  return new Map(groupDebtBy('step', tally.debtEvents).map(({ id, points }) => [id, points]));
}

/** An agent with at least this much debt in each of its last `FLAG_RUNS` runs is flagged for review. */
export const FLAG_AT = 30;
export const FLAG_RUNS = 3;

export interface AgentDebt {
  agent: string;
  /** The total over `runs`. */
  points: number;
  /** Every run that the agent took part in, oldest first, with the agent's debt in it. */
  runs: { name: string; points: number }[];
  /** The latest consecutive runs with at least `FLAG_AT` points. An unfinished run does not break the streak. */
  streak: number;
  flagged: boolean;
}

/** Returns each agent's debt: flagged agents first, then by points. `runs` may be in any order. */
export function rankAgentsByDebt(runs: readonly RunScores[]): AgentDebt[] {
  return distinctIds(runs.flatMap(({ agents }) => agents))
    .map((agent) => computeAgentDebt(agent, runs))
    .sort((a, b) => Number(b.flagged) - Number(a.flagged) || b.points - a.points || a.agent.localeCompare(b.agent));
}

export function computeAgentDebt(agent: string, runs: readonly RunScores[]): AgentDebt {
  const joined = sortOldestFirst(runs.filter(({ agents }) => agents.includes(agent)));
  const sumOwn = (events: DebtEvent[]): number => sumPoints(events.filter((event) => event.agent === agent));
  const agentRuns = joined.map(({ name, finished, debtEvents }) => ({ name, finished, points: sumOwn(debtEvents) }));
  const settled = agentRuns.filter(({ finished, points }) => finished || points >= FLAG_AT);
  const streak = settled.length - 1 - settled.findLastIndex(({ points }) => points < FLAG_AT);
  return {
    agent,
    points: sumBy(agentRuns, ({ points }) => points),
    runs: agentRuns.map(({ name, points }) => ({ name, points })),
    streak,
    flagged: streak >= FLAG_RUNS,
  };
}

export const ACCURACY_WINDOW_RUNS = 3;
export const TUNING_SUGGESTED_AT = 30;
export const TUNING_REQUIRED_AT = 50;
export const CHECKLIST_AT = 3;
export const PATTERN_AT = 5;

export interface ReviewerAccuracy {
  reviewer: string;
  /** The names of the reviewer's last `ACCURACY_WINDOW_RUNS` runs, oldest first. */
  runs: string[];
  /** The sum of `events`. Lower is better, and it may be negative. */
  points: number;
  /** The reviewer's events in `runs`. */
  events: (AccuracyEvent & { run: string })[];
  tuning: 'none' | 'suggested' | 'required';
  /** Whether it has enough false negatives to propose a checklist line. */
  checklist: boolean;
  /** Whether it has enough good catches to propose a shared pattern. */
  pattern: boolean;
}

/** Returns each reviewer's accuracy, worst first. `runs` may be in any order. */
export function rankReviewers(runs: readonly RunScores[]): ReviewerAccuracy[] {
  return distinctIds(runs.flatMap(({ reviewers }) => reviewers))
    .map((reviewer) => computeReviewerAccuracy(reviewer, runs))
    .sort((a, b) => b.points - a.points || a.reviewer.localeCompare(b.reviewer));
}

/** Counts the runs in which the agent ran a step or was a step's `reviewer`. */
export function computeReviewerAccuracy(reviewer: string, runs: readonly RunScores[]): ReviewerAccuracy {
  const reviewed = runs.filter(({ agents, reviewers }) => reviewers.includes(reviewer) || agents.includes(reviewer));
  const window = sortOldestFirst(reviewed).slice(-ACCURACY_WINDOW_RUNS);
  const events = window.flatMap(({ name, accuracyEvents }) =>
    accuracyEvents.filter((event) => event.reviewer === reviewer).map((event) => ({ ...event, run: name })),
  );
  const points = sumPoints(events);
  const countEvents = (kind: AccuracyKind): number => events.filter(({ event }) => event === kind).length;
  return {
    reviewer,
    runs: window.map(({ name }) => name),
    points,
    events,
    tuning: points >= TUNING_REQUIRED_AT ? 'required' : points >= TUNING_SUGGESTED_AT ? 'suggested' : 'none',
    checklist: countEvents('false_negative') >= CHECKLIST_AT,
    pattern: countEvents('good_catch') >= PATTERN_AT,
  };
}

export const distinctIds = (ids: readonly (string | undefined)[]): string[] =>
  [...new Set(ids)].filter((id) => id !== undefined);

export const sortOldestFirst = (runs: readonly RunScores[]): RunScores[] =>
  runs.toSorted((a, b) => a.startedAt - b.startedAt);
