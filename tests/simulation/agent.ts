import { isDeepStrictEqual } from 'node:util';
import { sleep } from '../../core/clock.ts';
import { MAX_INLINE_BYTES } from '../../core/run/payload.ts';
import { StepFailure, StepPause, type Attempt, type StepResult } from '../../worker/attempt/attempt.ts';
import type { Pod } from './pods.ts';
import type { World } from './world.ts';

export const MAX_CALL_COST = { tokens: 20, usd: 10 };
export const USAGE = { model: 'm', inputTokens: 10, outputTokens: 1, usd: 4 };

/** Stands for the agent loop: a model call and a checkpoint a turn, from where earlier attempts got to. */
export async function runAgent(world: World, pod: Pod, attempt: Attempt): Promise<StepResult> {
  const { random, scenario, referee } = world;
  const { assignment } = attempt;
  const { id } = assignment.step.spec;
  const listed = id.replace(/:\d+$/, '');
  const turns = scenario.turns.get(listed)!;
  const answered = assignment.replies?.some(({ to }) => to === 'AwaitingAnswer');
  const stored = assignment.checkpoints.map((_, at) => buildCheckpoint(world, id, at + 1));
  referee.check(isDeepStrictEqual(assignment.checkpoints, stored), 'an attempt is given its earlier turns whole');
  for (let turn = assignment.checkpoints.length + 1; turn <= turns; turn++) {
    if (turn === 2 && scenario.asking.has(listed) && !answered) throw new StepPause('AwaitingAnswer', 'Which one?');
    while (!(await callModel(world, pod, attempt, turn)));
    referee.modelReplied(assignment, turn);
    const committed = attempt.checkpoint(buildCheckpoint(world, id, turn), USAGE);
    if (turn < turns) await committed;
  }
  const concern = random.chance(scenario.rates.stubs) ? { reason: 'Stub', message: 'scripted' } : undefined;
  return { output: `${id} by ${pod.instance}`, concern };
}

/** In one seed of five, every other turn is long enough to travel as a blob. */
function buildCheckpoint({ seed }: World, step: string, turn: number) {
  const text = `turn ${turn} of ${step}`.padEnd(seed % 5 === 0 && turn % 2 === 1 ? MAX_INLINE_BYTES : 0, '.');
  return { messages: [{ role: 'user' as const, text }] };
}

/** One request. False where it is to be made again. */
async function callModel(world: World, pod: Pod, attempt: Attempt, turn: number) {
  const { random, clock, referee, rateLimit } = world;
  const { rates } = world.scenario;
  const permit = await attempt.requestPermit({ ...MAX_CALL_COST, limit: rateLimit });
  attempt.signal.throwIfAborted();
  const refused = random.chance(rates.modelRefuses);
  const faults = (['modelIsCut', 'modelFails', 'modelHangs', 'modelStreamsForever'] as const).filter(() => !refused);
  const fault = faults.find((name) => random.chance(rates[name]));
  const cost = refused ? { tokens: 0, usd: 0 } : fault ? MAX_CALL_COST : { tokens: 11, usd: USAGE.usd };
  referee.modelCalled(attempt.assignment, turn, cost);
  serve(world, cost.tokens);
  if (fault && fault !== 'modelIsCut') referee.faultyWorkers.add(pod.worker);
  attempt.setActivity('model m');
  if (fault === 'modelHangs') await hang(attempt, random.chance(0.5));
  while (fault === 'modelStreamsForever' && !attempt.signal.aborted) {
    attempt.progress('model m');
    await sleep(clock, 30_000, attempt.signal);
  }
  await sleep(clock, random.between(0, 2000), attempt.signal);
  attempt.signal.throwIfAborted();
  if (refused) permit.refund();
  if (fault !== 'modelFails') return !refused && !fault;
  throw new StepFailure({ reason: 'ModelError', message: 'scripted', retryable: random.chance(0.8) });
}

function hang(attempt: Attempt, untilNudged: boolean) {
  return new Promise<void>((resolve) => {
    attempt.signal.addEventListener('abort', () => resolve());
    if (untilNudged) attempt.onStall(resolve);
  });
}

function serve({ served, clock, referee, rateLimit }: World, tokens: number) {
  served.push({ at: clock.now(), tokens });
  if (!rateLimit) return;
  const minute = served.filter(({ at }) => at > clock.now() - 60_000);
  const used = minute.reduce((sum, each) => sum + each.tokens, 0);
  referee.check(minute.length <= (rateLimit.requestsPerMinute ?? Infinity), 'the limit on requests holds');
  referee.check(used <= (rateLimit.tokensPerMinute ?? Infinity), 'the limit on tokens holds');
}
