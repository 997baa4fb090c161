import { isDeepStrictEqual } from 'node:util';
import { buildWorkflowStatus } from '../../controller/workflow/status.ts';
import { customKinds } from '../../core/api/crds/kinds.ts';
import { replay } from '../../core/run/replay.ts';
import { createEmptyRun, type Run } from '../../core/run/run.ts';
import { summarizeRun } from '../../core/run/summary.ts';
import { LogReader } from '../../engine/log/log.ts';
import { builtinKinds } from '../../kube/objects.ts';
import { NEVER_ABORTED, type SimulatedRun } from './cluster.ts';

/** Checks what must hold once the cluster is idle. */
export async function checkFinalState(run: SimulatedRun) {
  const { check, log } = run.oracle;
  const { server } = run.cluster;
  const replayed = await replayAndCompare(run);
  check(log.phase && replayed.finished?.phase === log.phase, 'the run ends');
  check(
    replayed.running.size === 0 && replayed.workers.size === 0 && replayed.ledger.open.size === 0,
    'a run that has ended holds no slot, worker or reservation',
  );
  checkResults(run, replayed);
  checkCommands(run);
  checkStatus(run, replayed);
  check(server.list(builtinKinds.jobs).length === 0, 'no Job is left after the run ends');
  for (const { state } of run.pods) check(state === 'ended', 'no pod is left after the run ends');
}

async function replayAndCompare({ store, oracle }: SimulatedRun) {
  const replayed = createEmptyRun();
  for (const [index, commit] of (await new LogReader(store, NEVER_ABORTED).readNew()).entries()) {
    replay([commit], replayed);
    const observed = oracle.observedSummaries.get(index + 1);
    oracle.check(
      !observed || isSameJson(observed, summarizeRun(replayed)),
      'replaying the log gives the state that the controller had',
    );
  }
  return replayed;
}

/** Compares the texts first, which is much faster. They can differ in the order of their keys. */
function isSameJson(a: unknown, b: unknown) {
  const [first, second] = [JSON.stringify(a), JSON.stringify(b)];
  return first === second || isDeepStrictEqual(JSON.parse(first), JSON.parse(second));
}

function checkResults({ oracle: { check, log }, scenario }: SimulatedRun, replayed: Run) {
  let turns = 0;
  for (const [id, state] of log.steps) {
    const output = state.output && { text: state.output };
    check(isDeepStrictEqual(replayed.steps.get(id)?.output, output), 'a committed result never changes');
    const ranAgent = output && !state.items && state.step.work.kind !== 'approval';
    const expected = ranAgent && scenario.turns.get((state.fanStep ?? state).step.spec.id);
    check(!expected || state.turns === expected, 'each turn of a finished step is committed once');
    turns += state.turns;
  }
  check(replayed.usage.outputTokens === turns, 'usage counts each committed turn once');
  if (log.phase !== 'Succeeded') return;
  const listed = [...log.steps.values()].filter(({ fanStep }) => !fanStep);
  check(listed.length === scenario.turns.size, 'a run succeeds only with all of its planned steps');
}

/** A Pending run has no log, so a command that it refuses is answered only in the RunCommand's status. */
function checkCommands({ oracle, commands }: SimulatedRun) {
  const { check, log } = oracle;
  for (const [uid, { status }] of commands) {
    check(status, 'every RunCommand is answered');
    if (status?.phase === 'Refused' && status.message?.includes('It is Pending because')) {
      oracle.note('command refused while Pending');
      continue;
    }
    const refusal = log.commandRefusals.get(uid);
    const expected = refusal === undefined ? { phase: 'Applied' } : { phase: 'Refused', message: refusal };
    check(log.commandRefusals.has(uid) && isDeepStrictEqual(status, expected), "a RunCommand's status matches the log");
  }
}

function checkStatus({ cluster, ref, oracle: { check, log } }: SimulatedRun, replayed: Run) {
  const { storage: _, ...status } = cluster.server.get(customKinds.workflows, ref)!.status ?? {};
  const expected = { ...buildWorkflowStatus(replayed, summarizeRun(replayed), true), phase: log.phase };
  check(isDeepStrictEqual(status, expected), "the Workflow's final status matches the log");
}
