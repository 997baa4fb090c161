import { isDeepStrictEqual } from 'node:util';
import { sleep } from '../../core/clock.ts';
import { MAX_INLINE_BYTES } from '../../core/run/payload.ts';
import { StepFailure, StepPause, type Attempt, type StepResult } from '../../worker/attempt/attempt.ts';
import type { Cluster, SimulatedPod } from './cluster.ts';
import { MAX_CALL_COST } from './scenario.ts';

const TURN_USAGE = { model: 'm', inputTokens: 10, outputTokens: 1, usd: 4 };

const MODEL_FAULTS = ['modelReplyIsTruncated', 'modelFails', 'modelHangs', 'modelStreamsForever'] as const;

/** Stands in for the agent loop. A turn is a model call and a checkpoint, and it resumes after the last one. */
export async function runAgent(pod: SimulatedPod, attempt: Attempt): Promise<StepResult> {
  const { cluster, scenario, oracle } = pod.run;
  const { assignment } = attempt;
  const { id } = assignment.step.spec;
  const idWithoutItem = id.replace(/:\d+$/, '');
  const turns = scenario.turns.get(idWithoutItem)!;
  const isAnswered = assignment.replies?.some(({ to }) => to === 'AwaitingAnswer');
  const expected = assignment.checkpoints.map((_, index) => buildCheckpoint(cluster, id, index + 1));
  oracle.check(
    isDeepStrictEqual(assignment.checkpoints, expected),
    "an attempt receives the step's checkpoints intact",
  );
  for (let turn = assignment.checkpoints.length + 1; turn <= turns; turn++) {
    if (turn === 2 && scenario.askingSteps.has(idWithoutItem) && !isAnswered)
      throw new StepPause('AwaitingAnswer', 'Which one?');
    while (!(await callModel(pod, attempt, turn)));
    oracle.onModelReply(assignment, turn);
    const committed = attempt.checkpoint(buildCheckpoint(cluster, id, turn), TURN_USAGE);
    if (turn < turns) await committed;
  }
  const isStub = cluster.random.chance(cluster.rates.outputIsStub);
  const concern = isStub ? ({ reason: 'StubMarkers', message: 'simulated' } as const) : undefined;
  return { output: `${id} by ${pod.object.metadata.uid}`, concern };
}

/** In one seed of five, every other checkpoint is large enough to be stored as a blob. */
function buildCheckpoint({ seed }: Cluster, step: string, turn: number) {
  const text = `turn ${turn} of ${step}`.padEnd(seed % 5 === 0 && turn % 2 === 1 ? MAX_INLINE_BYTES : 0, '.');
  return { messages: [{ role: 'user' as const, text }] };
}

/** Makes one request. Returns false if it must be repeated. */
async function callModel(pod: SimulatedPod, attempt: Attempt, turn: number) {
  const { cluster, oracle } = pod.run;
  const { random, clock, rates, rateLimit } = cluster;
  const permit = await attempt.requestPermit({ ...MAX_CALL_COST, limit: rateLimit });
  attempt.signal.throwIfAborted();
  const isRefused = random.chance(rates.modelRefuses);
  const fault = isRefused ? undefined : MODEL_FAULTS.find((name) => random.chance(rates[name]));
  const cost = isRefused ? { tokens: 0, usd: 0 } : fault ? MAX_CALL_COST : { tokens: 11, usd: TURN_USAGE.usd };
  if (isRefused || fault) oracle.note(fault ?? 'modelRefuses');
  oracle.onModelCall(attempt.assignment, turn, cost);
  checkRateLimit(cluster, cost.tokens);
  if (fault && fault !== 'modelReplyIsTruncated') oracle.faultyWorkers.add(pod.settings.worker);
  attempt.setActivity('model m');
  if (fault === 'modelHangs') await hang(attempt, random.chance(0.5));
  while (fault === 'modelStreamsForever' && !attempt.signal.aborted) {
    attempt.progress('model m');
    await sleep(clock, 30_000, attempt.signal);
  }
  await sleep(clock, random.between(0, 2000), attempt.signal);
  attempt.signal.throwIfAborted();
  if (isRefused) permit.refund();
  if (fault !== 'modelFails') return !isRefused && !fault;
  throw new StepFailure({ reason: 'ModelUnavailable', message: 'simulated', retryable: random.chance(0.8) });
}

function hang(attempt: Attempt, endsOnStall: boolean) {
  return new Promise<void>((resolve) => {
    attempt.signal.addEventListener('abort', () => resolve());
    if (endsOnStall) attempt.onStall(resolve);
  });
}

/** Records a call as the model server would, and checks the last minute's calls of all runs against the limit. */
function checkRateLimit({ modelCalls, clock, report, rateLimit }: Cluster, tokens: number) {
  if (!rateLimit) return;
  modelCalls.push({ at: clock.now(), tokens });
  const recent = modelCalls.filter(({ at }) => at > clock.now() - 60_000);
  const recentTokens = recent.reduce((sum, call) => sum + call.tokens, 0);
  report.check(recent.length <= (rateLimit.requestsPerMinute ?? Infinity), 'requests per minute stay within the limit');
  report.check(recentTokens <= (rateLimit.tokensPerMinute ?? Infinity), 'tokens per minute stay within the limit');
}
