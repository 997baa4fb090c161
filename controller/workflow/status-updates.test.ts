import { expect, it } from 'vitest';
import type { WorkflowObject } from '../../core/api/crds/kinds.ts';
import type { WorkflowStatus } from '../../core/api/crds/schemas.ts';
import type { RunEvent } from '../../core/run/events.ts';
import type { Run } from '../../core/run/run.ts';
import type { RunDriver } from '../../engine/driver/driver.ts';
import { answer, scriptedApi } from '../../tests/support/api-server.ts';
import { VirtualClock } from '../../tests/support/clock.ts';
import { extend, launched, replayEvents, started, step, succeeded } from '../../tests/support/run.ts';
import { ControllerMetrics } from '../metrics/metrics.ts';
import type { LeaderContext } from './context.ts';
import type { RunStorage } from './run-storage.ts';
import { trimWorkflowSpec } from './spec-cache.ts';
import { getStatusIntervalMs, RunStatusUpdater } from './status.ts';

it('computes the status once per write, however many commits come between, and immediately at the end', async () => {
  const written: WorkflowStatus[] = [];
  const { api, signal } = await scriptedApi(
    ({ body }, response) => (written.push(Object(body)[1].value), answer(response, 200)),
  );
  const clock = new VirtualClock();
  const storage = { getStatus: (deleteAfter?: string) => ({ bytes: 1, deleteAfter }) } as RunStorage;
  const status = new RunStatusUpdater(
    { api, signal, clock, metrics: new ControllerMetrics() } as unknown as LeaderContext,
    storage,
  );
  const ids = Array.from({ length: 1000 }, (_, index) => `s${index}`);
  const run = replayEvents({ ...started(ids.map((id) => step(id))), spec: { ttlSecondsAfterFinished: 60 } });
  let [computed, requested] = [0, 0];
  const driver = { read: async (reader: (run: Run) => unknown) => (computed++, reader(run)) } as RunDriver;
  const workflow = { metadata: { namespace: 'team', name: 'run', resourceVersion: '1' }, spec: {} } as WorkflowObject;
  const commit = async (...entries: RunEvent[]) => {
    if (status.committed(extend(run, clock.now(), ...entries))) requested++;
    await status.update(driver, workflow, false);
    await clock.advance(2);
  };

  for (const [index, id] of ids.entries()) await commit(launched(id, index + 1), succeeded(id));
  await commit({ kind: 'Finished', phase: 'Succeeded', cause: { reason: 'Succeeded', message: '' } });
  await status.update(driver, workflow, false);

  expect(written.map(({ progress }) => progress)).toEqual([1, 251, 501, 751, 1000].map((done) => `${done}/1000`));
  expect([computed, requested]).toEqual([written.length, written.length + 1]);
  expect(written.at(-1)?.storage?.deleteAfter).toBe('1970-01-01T00:01:02Z');
});

it.each([
  ['a few steps', { steps: Array(20).fill({}) }, 500],
  ['5,000 steps', { steps: Array(5000).fill({}) }, 25_000],
  ['a long source', { source: 'x'.repeat(500_000 - '{"source":""}'.length) }, 10_000],
  ['no spec', undefined, 500],
])('spaces the status writes of a Workflow with %s according to its size', (_, spec, ms) => {
  expect(getStatusIntervalMs(trimWorkflowSpec({ metadata: {}, spec } as WorkflowObject))).toBe(ms);
});
