import { messageOf } from '../../core/input/problem.ts';
import { WINDOW_RUNS } from '../../core/learning/accuracy.ts';
import { FLAG_RUNS } from '../../core/learning/debt.ts';
import { scoresOf } from '../../core/learning/scores.ts';
import type { RunScores } from '../../core/learning/scores.ts';
import type { Runs, Surroundings } from '../runs/runs.ts';
import { RunView } from '../runs/view.ts';
import { oneLine } from '../text.ts';

/** An agent that seldom works must not have every log of a namespace read. */
const MOST_READ = 100;

/** The agent's latest runs beside this one, as many as the rules across runs can need. */
export async function otherRunsOf(
  agent: string,
  beside: string,
  runs: Runs,
  { signal, stderr }: Surroundings,
): Promise<RunScores[]> {
  const warn = (text: string): void => void stderr.write(`warning: ${oneLine(text)}\n`);
  const found: RunScores[] = [];
  const others = (await runs.list()).filter(({ name }) => name !== beside);
  for (const { name } of others.slice(0, MOST_READ)) {
    try {
      const scores = scoresOf(name, (await RunView.of(await runs.find(name), signal)).run);
      if (scores.agents.includes(agent) || scores.reviewers.includes(agent)) found.push(scores);
    } catch (error) {
      signal.throwIfAborted();
      warn(`run ${name} is left out: ${messageOf(error)}`);
    }
    const worked = found.filter(({ finished, agents }) => finished && agents.includes(agent));
    if (worked.length >= Math.max(FLAG_RUNS, WINDOW_RUNS)) return found;
  }
  if (others.length > MOST_READ)
    warn(`only the latest ${MOST_READ} runs were searched for "${agent}". "skillwave retro" looks further.`);
  return found;
}
