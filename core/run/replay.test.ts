import { expect, it } from 'vitest';
import {
  extend,
  failed,
  launched,
  planStep,
  replayEvents,
  settle,
  started,
  step,
  succeeded,
} from '../../tests/support/run.ts';
import type { RunEvent } from './events.ts';
import { getRunOutput, getStep, type Run } from './run.ts';

const readyIn = (run: Run) => [...run.ready.own].map((state) => state.step.spec.id);
const phasesIn = (run: Run) => [...run.steps.values()].map(({ phase }) => phase);
const diamond = started([step('d', { dependsOn: ['b', 'c'] }), step('a'), step('b', { dependsOn: ['a'] }), step('c')]);
const turn = (sequence: number, warnings: string[] = []): RunEvent => ({
  kind: 'Checkpointed',
  step: 'a',
  attempt: 1,
  sequence,
  payload: { text: `turn ${sequence}` },
  usage: { model: 'm', inputTokens: 10, outputTokens: 3 },
  warnings,
});
const cancelled: RunEvent = { kind: 'Finished', phase: 'Cancelled', cause: { reason: 'Cancelled', message: '' } };

it('readies a step when its own dependencies have succeeded, in whatever order they are listed', () => {
  expect(readyIn(replayEvents(diamond))).toEqual(['a', 'c']);
  const half = [diamond, launched('a', 1), launched('c', 2), succeeded('a'), launched('b', 3), succeeded('b')];
  expect(readyIn(replayEvents(...half))).toEqual([]);
  expect(readyIn(replayEvents(...half, succeeded('c')))).toEqual(['d']);
});

it('sums usage over attempts, and keeps a repeated warning once', () => {
  const run = replayEvents(
    diamond,
    launched('a', 1),
    turn(1, ['slow']),
    failed('a', { retryAt: 5 }),
    launched('a', 2, 2),
    turn(1, ['slow']),
  );
  expect(run.usage).toEqual({ inputTokens: 20, outputTokens: 6, usd: null });
  expect(getStep(run, 'a')).toMatchObject({ phase: 'Running', turns: 2, attempts: 2 });
  expect([...run.warnings]).toEqual(['step "a": slow']);
});

it('reopens cancelled and failed steps with their checkpoints, and leaves successes alone', () => {
  const before = [diamond, launched('a', 1), launched('c', 2), succeeded('c'), turn(1), failed('a'), cancelled];
  expect(phasesIn(replayEvents(...before))).toEqual(['Cancelled', 'Failed', 'Cancelled', 'Succeeded']);

  const run = replayEvents(...before, { kind: 'CommandReceived', id: '1', action: 'Retry' });
  expect(phasesIn(run)).toEqual(['Pending', 'Pending', 'Pending', 'Succeeded']);
  expect([run.finished, run.failed.size, readyIn(run)]).toEqual([undefined, 0, ['a']]);
  expect(getStep(run, 'a').checkpoints).toEqual([{ text: 'turn 1' }]);
});

it('changes nothing for a command that was refused', () => {
  const run = replayEvents(diamond, cancelled, { kind: 'CommandReceived', id: '1', action: 'Retry', refusal: 'no' });
  expect(run.finished?.phase).toBe('Cancelled');
});

it('takes the output of the last listed step that succeeded, not the last to end', () => {
  const run = replayEvents(started([step('a'), step('b'), step('c')]), succeeded('b', ''), succeeded('a'), failed('c'));
  expect(getRunOutput(run)).toEqual({ text: '' });
});

it('takes a plan as the output only where nothing followed from it', () => {
  const planned = [started([planStep()]), succeeded('_plan', 'the plan')];
  const steps = [step('a', { dependsOn: ['_plan'] })];
  const expanded = replayEvents(...planned, { kind: 'Expanded', from: '_plan', steps, warnings: [] });
  expect(getRunOutput(replayEvents(...planned))).toEqual({ text: 'the plan' });
  expect([getRunOutput(expanded), readyIn(expanded), expanded.awaitingExpansion.size]).toEqual([undefined, ['a'], 0]);
});

it("only appends to an item's replies, including its fan's, because a worker identifies a reply by its index", () => {
  const fan = step('f', { forEach: { source: '[1]', reads: [] }, approval: 'Go?', onFailure: 'Ask' });
  const reply = (id: string, note: string): RunEvent => ({
    kind: 'CommandReceived',
    id: note,
    action: 'Answer',
    step: id,
    note,
  });
  const suspended = (id: string, reason: 'AwaitingApproval' | 'AwaitingAnswer'): RunEvent => ({
    kind: 'StepSuspended',
    step: id,
    attempt: 0,
    reason,
    message: '?',
    warnings: [],
  });
  const run = replayEvents(
    started([fan]),
    suspended('f', 'AwaitingApproval'),
    reply('f', 'approval'),
    { kind: 'FannedOut', step: 'f', items: ['1'] },
    suspended('f:0', 'AwaitingAnswer'),
    reply('f:0', 'answer'),
    failed('f:0'),
    failed('f'),
    reply('f', 'advice'),
  );
  expect(getStep(run, 'f:0').replies.map(({ note }) => note)).toEqual(['approval', 'answer', 'advice']);
});

it('does not wait for a user on an item whose fan already has too many failures', () => {
  const run = replayEvents(
    started([step('f', { forEach: { source: '[1, 2]', reads: [] } })]),
    { kind: 'FannedOut', step: 'f', items: ['1', '2'] },
    launched('f:0', 1),
    launched('f:1', 2),
    failed('f:0'),
    { kind: 'StepSuspended', step: 'f:1', attempt: 1, reason: 'AwaitingAnswer', message: '?', warnings: [] },
  );
  expect([run.awaitingInput.size, getStep(run, 'f:1').phase]).toEqual([0, 'Cancelled']);
  expect([...run.awaitingPrecondition]).toEqual([getStep(run, 'f')]);
});

it('passes the note of a retry to the steps that failed, and to no other', () => {
  const retry: RunEvent = {
    kind: 'CommandReceived',
    id: '1',
    action: 'Retry',
    by: 'approver',
    note: 'Use the v2 API.',
  };
  const run = replayEvents(started([step('a'), step('b')]), launched('a', 1), failed('a'), cancelled, retry);
  expect([...run.steps.values()].map(({ replies }) => replies)).toEqual([
    [{ to: 'AwaitingDecision', question: 'it broke', by: 'approver', note: 'Use the v2 API.' }],
    [],
  ]);
});

it("does not count controller downtime toward an attempt's timeout", () => {
  const assigned = { kind: 'Assigned', step: 'a', attempt: 1, instance: 'pod' } as const;
  const run = replayEvents(started([step('a', { timeoutMs: 60_000 })]), launched('a', 1), assigned);
  extend(run, 20_000, { kind: 'AttemptUpdated', step: 'a', attempt: 1, sequence: 1 });
  extend(run, 600_000, { kind: 'LeaderChanged' });
  expect(settle(run, 600_000).events).toEqual([]);
  expect(settle(run, 639_999)).toMatchObject({ events: [{ kind: 'AttemptUpdated' }], wakeAt: 640_000 });
  expect(settle(run, 640_000).events[0]).toMatchObject({ kind: 'Failed', failure: { reason: 'Timeout' } });
});

it("writes a heartbeat after each tenth of a silent attempt's timeout, so that a new leader credits no more than that", () => {
  const assigned = { kind: 'Assigned', step: 'a', attempt: 1, instance: 'pod' } as const;
  const run = replayEvents(started([step('a', { timeoutMs: 600_000 })]), launched('a', 1), assigned);
  expect(settle(run, 59_999)).toMatchObject({ events: [], wakeAt: 60_000 });
  expect(settle(run, 60_000)).toMatchObject({ events: [{ kind: 'AttemptUpdated', step: 'a' }], wakeAt: 120_000 });
});
