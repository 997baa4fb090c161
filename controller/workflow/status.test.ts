import { expect, it } from 'vitest';
import { workflowStatusSchema } from '../../core/api/crds/schemas.ts';
import { KiB } from '../../core/limits.ts';
import type { RunEvent } from '../../core/run/events.ts';
import { replay } from '../../core/run/replay.ts';
import { summarizeRun } from '../../core/run/summary.ts';
import { failed, launched, started, step, succeeded } from '../../tests/support/run.ts';
import { buildWorkflowStatus } from './status.ts';

function statusAfter(entries: RunEvent[], withOutput = true) {
  const run = replay([{ at: 0, events: entries }]);
  return buildWorkflowStatus(run, summarizeRun(run), withOutput);
}

const ended = (phase: 'Succeeded' | 'Failed' | 'Cancelled', message = ''): RunEvent => ({
  kind: 'Finished',
  phase,
  cause: { reason: phase, message },
});

it('stays small for 5,000 steps in as many waves, and lists those that failed', () => {
  const ids = Array.from({ length: 5000 }, (_, index) => `step-${index}`.padEnd(63, 'x'));
  const failure = { reason: 'Broken', message: 'long '.repeat(400), retryable: false };
  const status = statusAfter([
    started(ids.map((id, index) => step(id, { wave: index + 1 }))),
    ...ids.slice(0, 4000).map((id) => succeeded(id)),
    ...ids.slice(4000).map((id) => failed(id, { failure, warnings: [failure.message] })),
    ended('Failed', failure.message.repeat(100)),
  ]);
  expect(JSON.stringify(status).length).toBeLessThan(64 * KiB);
  expect(status).toMatchObject({ progress: '4000/5000', health: 'Failed' });
  expect(status.steps?.map(({ id }) => id)).toEqual(ids.slice(4000, 4050));
  expect(status.warnings?.slice(19)).toEqual([expect.stringContaining('981 more')]);
});

it('holds the first KiB of the output in whole characters, unless that is turned off', () => {
  const entries = [started([step('a')]), succeeded('a', '語'.repeat(1000)), ended('Succeeded')];
  expect(statusAfter(entries)).toMatchObject({ output: '語'.repeat(341), outputBytes: 3000 });
  expect(JSON.stringify(statusAfter(entries, false))).not.toContain('語');
});

it('has a condition only while the run has ended, so that kubectl wait follows a retry', () => {
  const typesAfter = (...entries: RunEvent[]) =>
    statusAfter([started([step('a')]), ...entries]).conditions?.map(({ type }) => type);
  expect(typesAfter()).toEqual([]);
  expect(typesAfter(ended('Succeeded'))).toEqual(['Complete']);
  expect(typesAfter(ended('Cancelled'))).toEqual(['Failed']);
  expect(typesAfter(ended('Failed'), { kind: 'CommandReceived', id: '1', action: 'Retry' })).toEqual([]);
});

it('lists a step that waits for a person, however many others have failed', () => {
  const ids = Array.from({ length: 100 }, (_, index) => `s${index}`);
  const status = statusAfter([
    started([...ids, 'gate'].map((id) => step(id, { onFailure: 'Continue' }))),
    ...ids.map((id) => failed(id)),
    { kind: 'StepSuspended', step: 'gate', attempt: 0, reason: 'AwaitingApproval', message: 'Go?', warnings: [] },
  ]);
  expect(status).toMatchObject({ phase: 'Blocked', waiting: 1 });
  expect(status.steps?.at(-1)).toMatchObject({ id: 'gate', health: 'Blocked', message: 'Go?' });
});

it("shows cost and a step's progress, in fields that the CRD has", () => {
  const attempt = { step: 'a', attempt: 1 };
  const turn = (sequence: number, usd: number): RunEvent => ({
    kind: 'Checkpointed',
    ...attempt,
    sequence,
    payload: { text: '' },
    usage: { model: 'm', inputTokens: 10, outputTokens: 5, usd },
    stats: { context: 0.426, changedFiles: 3 },
    warnings: [],
  });
  const status = statusAfter([
    { ...started([step('a')]), policy: { budget: { usd: 2 }, template: 'nightly' } },
    launched('a', 1),
    turn(1, 0.1),
    turn(2, 0.2),
    { kind: 'AttemptUpdated', ...attempt, activity: 'shell' },
  ]);
  expect(workflowStatusSchema.parse(status)).toEqual(status);
  expect(status).toMatchObject({
    usage: { usd: 0.3 },
    budget: { usd: 2, chargedUsd: 0.3 },
    template: 'nightly',
    steps: [{ since: '1970-01-01T00:00:00Z', turns: 2, activity: 'shell', contextPercent: 43, changedFiles: 3 }],
  });
});
