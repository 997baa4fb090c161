import { pointsOf } from './events.ts';
import { distinct, oldestFirst } from './scores.ts';
import type { RunScores } from './scores.ts';

/** An agent with so much debt in each of its last `FLAG_RUNS` runs is flagged for review. */
export const FLAG_AT = 30;
export const FLAG_RUNS = 3;

export interface AgentDebt {
  agent: string;
  /** Over all of `runs`. */
  points: number;
  /** Every run that it took part in, oldest first, with its own debt there. */
  runs: { name: string; points: number }[];
  /** In how many of its latest runs in a row it had `FLAG_AT` or more. An unfinished run breaks no row. */
  streak: number;
  flagged: boolean;
}

/** Each agent's debt across runs, in any order. The flagged come first, and then those with the most. */
export function agentDebts(runs: readonly RunScores[]): AgentDebt[] {
  return distinct(runs.flatMap(({ agents }) => agents))
    .map((agent) => debtOfAgent(agent, runs))
    .sort((a, b) => Number(b.flagged) - Number(a.flagged) || b.points - a.points || a.agent.localeCompare(b.agent));
}

export function debtOfAgent(agent: string, runs: readonly RunScores[]): AgentDebt {
  const its = oldestFirst(runs.filter(({ agents }) => agents.includes(agent))).map(
    ({ name, finished, debtEvents }) => ({
      name,
      finished,
      points: pointsOf(debtEvents.filter((event) => event.agent === agent)),
    }),
  );
  const settled = its.filter(({ finished, points }) => finished || points >= FLAG_AT);
  const streak = settled.length - 1 - settled.findLastIndex(({ points }) => points < FLAG_AT);
  return {
    agent,
    points: its.reduce((sum, { points }) => sum + points, 0),
    runs: its.map(({ name, points }) => ({ name, points })),
    streak,
    flagged: streak >= FLAG_RUNS,
  };
}
