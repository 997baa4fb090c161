import { sleep } from '../../core/clock.ts';
import { StepFailure } from '../../worker/attempt.ts';
import type { Attempt, Result } from '../../worker/attempt.ts';
import type { Pod } from './pods.ts';
import type { World } from './world.ts';

/** Stands for the agent loop: a model call and a checkpoint a turn, from where earlier attempts got to. */
export async function work({ random, clock, scenario, referee }: World, pod: Pod, attempt: Attempt): Promise<Result> {
  const { assignment, signal } = attempt;
  const { id } = assignment.step.spec;
  const turns = scenario.turns.get(id)!;
  for (let turn = assignment.checkpoints.length + 1; turn <= turns; turn++) {
    referee.modelCalled(assignment, turn);
    const hangs = random.chance(scenario.rates.modelHangs);
    const fails = random.chance(scenario.rates.modelFails);
    if (hangs || fails) referee.harmed.add(pod.worker);
    await sleep(clock, hangs ? 2 * assignment.step.timeoutMs : random.between(0, 2000), signal);
    signal.throwIfAborted();
    if (fails) throw new StepFailure({ reason: 'ModelError', message: 'scripted', retryable: random.chance(0.8) });
    const usage = { model: 'm', inputTokens: 10, outputTokens: 1 };
    const committed = attempt.checkpoint({ messages: [{ role: 'user', text: `turn ${turn}` }] }, usage);
    if (turn < turns) await committed;
  }
  return { output: `${id} by ${pod.instance}` };
}
