import { pino } from 'pino';
import { expect, it } from 'vitest';
import { buildJobName, labelKeys } from '../../core/api/labels.ts';
import { systemClock } from '../../core/clock.ts';
import type { RunEvent } from '../../core/run/events.ts';
import { answer, scriptedApi } from '../../tests/support/api-server.ts';
import { launched, started, step, succeeded } from '../../tests/support/run.ts';
import { template } from '../../tests/support/worker-template.ts';
import { JOB_NAME_LABEL } from '../jobs/informers.ts';
import { startLeader } from '../leader.ts';
import { ControllerMetrics } from '../metrics/metrics.ts';

const getJobName = (worker: number) => buildJobName({ name: 'review', uid: 'uid' }, worker);
const ofWorker = (worker: number, namespace = 'team') => ({
  name: getJobName(worker),
  namespace,
  labels: { [labelKeys.run]: 'uid', [labelKeys.worker]: String(worker), [JOB_NAME_LABEL]: getJobName(worker) },
});

/**
 * Starts a leader on a cluster with these objects and one run, in which worker 1 has succeeded and worker 2 is
 * launched.
 */
async function takeOver(objects: Record<string, object[]>) {
  const entries = [started([step('a'), step('b')]), launched('a', 1), succeeded('a'), launched('b', 2)];
  const record = JSON.stringify({ version: 3, sequence: 1, writer: 'earlier', at: Date.now(), events: entries });
  const lists: Record<string, object[]> = {
    workflows: [{ metadata: { namespace: 'team', name: 'review', uid: 'uid', resourceVersion: '1' } }],
    runrecords: [{ spec: { sequence: 1, record } }],
    ...objects,
  };
  const deleted: string[] = [];
  const committed: RunEvent[] = [];
  const { api, signal } = await scriptedApi(({ method, url, body }, response) => {
    const name = url.pathname.split('/').at(-1)!;
    if (url.searchParams.has('watch')) return;
    if (name === 'uid-000000') return answer(response, 404);
    if (method === 'DELETE') deleted.push(name);
    if (method === 'POST' && name === 'runrecords') committed.push(...JSON.parse(Object(body).spec.record).events);
    answer(response, 200, { metadata: { resourceVersion: '1' }, items: lists[name] });
  });

  const observing = { metrics: new ControllerMetrics(), logger: pino({ enabled: false }), statusOutput: true };
  const storage = { runBytes: Infinity, installBytes: Infinity, checkpointRetentionMs: Infinity };
  const install = {
    namespace: 'system',
    user: 'controller',
    watchNamespaces: [],
    limits: { pods: 9, podsPerNamespace: 9 },
  };
  const reconciler = await startLeader(
    { api, template, storage, clock: systemClock, ...install, ...observing },
    signal,
  );
  await expect.poll(() => [...reconciler.listActiveRuns()], { timeout: 20_000 }).toHaveLength(1);
  await reconciler.reconcile('team/review');
  await reconciler.getDriver({ namespace: 'team', name: 'review', uid: 'uid' })?.read(() => undefined);
  return { deleted: [...new Set(deleted)], committed: committed.map(({ kind }) => kind) };
}

it("deletes the Job of an attempt that has ended, and not that of a successor's worker", async () => {
  const { deleted } = await takeOver({ jobs: [1, 2, 3].map((worker) => ({ metadata: ofWorker(worker) })) });
  expect(deleted).toEqual([getJobName(1)]);
});

it.each([
  ['team', true],
  ['other', false],
])('with a failed pod of its labels in the namespace %s, fails an attempt: %s', async (namespace, fails) => {
  const pod = { metadata: { ...ofWorker(2, namespace), uid: 'pod' }, status: { phase: 'Failed' } };
  const { committed } = await takeOver({ pods: [pod] });
  expect(committed.includes('Failed')).toBe(fails);
});
