import { expect, it } from 'vitest';
import { failed, launched, planStep, replayEvents, started, step, succeeded } from '../../tests/support/run.ts';
import type { RunEvent } from './events.ts';
import { replay } from './replay.ts';
import { summarizeRun } from './summary.ts';

const graph = started([step('last', { dependsOn: ['a'] }), step('a'), step('b')]);
const startBlocked: RunEvent = {
  kind: 'StartBlocked',
  step: 'a',
  attempt: 1,
  cause: { reason: 'Unschedulable', message: 'no node' },
};

it('gives a wave the health of its worst step, and says why a step never started', () => {
  const { waves, steps } = summarizeRun(
    replayEvents(graph, launched('a', 1), launched('b', 2), succeeded('b'), failed('a')),
  );
  expect(waves.map(({ wave, health }) => `${wave} ${health}`)).toEqual(['1 Failed', '2 Waiting']);
  expect(steps).toMatchObject([{ reason: 'NotStarted' }, { reason: 'Broken' }, { health: 'Complete' }]);
});

it('is Blocked only while every running step is blocked, and reports the cause before that', () => {
  const events = [graph, launched('a', 1), launched('b', 2), startBlocked];
  const cause = { reason: 'Unschedulable', message: 'step "a": no node' };
  expect(summarizeRun(replayEvents(...events))).toMatchObject({ phase: 'Running', ...cause });
  expect(summarizeRun(replayEvents(...events, succeeded('b')))).toMatchObject({ phase: 'Blocked', ...cause });
});

it('is Pending before the first record, and Planning until the plan is part of the graph', () => {
  const planning = [started([planStep()]), launched('_plan', 1), succeeded('_plan')];
  const expanded: RunEvent = { kind: 'Expanded', from: '_plan', steps: [step('a')], warnings: [] };
  const phases = [[], planning.slice(0, 2), planning, [...planning, expanded]].map((each) =>
    summarizeRun(replayEvents(...each)),
  );
  expect(phases.map(({ phase }) => phase)).toEqual(['Pending', 'Planning', 'Planning', 'Running']);
});

it('does not change with later events', () => {
  const run = replayEvents(graph, launched('a', 1));
  const summary = summarizeRun(run);
  const copy = structuredClone(summary);
  const usage = { model: 'm', inputTokens: 1, outputTokens: 1 };
  const turn = { step: 'a', attempt: 1, sequence: 1, payload: { text: '' }, usage, warnings: ['w'] };
  replay([{ at: 1, events: [{ kind: 'Checkpointed', ...turn }, succeeded('a')] }], run);
  expect(summary).toEqual(copy);
});

it('does not carry the problem of a suspended attempt over to the next', () => {
  const problem = { health: 'Stalled', reason: 'Looping', message: 'it loops' } as const;
  const run = replayEvents(
    started([step('a')]),
    launched('a', 1),
    { kind: 'AttemptUpdated', step: 'a', attempt: 1, sequence: 1, problem },
    { kind: 'StepSuspended', step: 'a', attempt: 1, reason: 'Suspended', message: '', warnings: [] },
    launched('a', 2, 2),
  );
  expect(summarizeRun(run).steps).toMatchObject([{ health: 'Healthy' }]);
});
