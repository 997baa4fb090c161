import { pino } from 'pino';
import { expect, it } from 'vitest';
import { systemClock } from '../../core/clock.ts';
import { KiB, MiB } from '../../core/limits.ts';
import type { RunEvent } from '../../core/run/events.ts';
import { answer, scriptedApi } from '../../tests/support/api-server.ts';
import { started, step } from '../../tests/support/run.ts';
import { startLeader } from '../leader.ts';
import { ControllerMetrics } from '../metrics/metrics.ts';

const ago = (seconds: number) => new Date(Date.now() - seconds * 1000).toISOString();
const workflow = (name: string, status?: object) => ({
  metadata: { namespace: 'team', name, uid: name, resourceVersion: '7' },
  status,
});
const ended = (name: string, seconds: number, storage: object = { bytes: KiB }) =>
  workflow(name, { phase: 'Failed', completionTime: ago(seconds), storage });

/** Starts a leader on a cluster with these objects and run logs. `refusals` maps requests to error statuses. */
async function leading(
  lists: Record<string, object[]>,
  entries: RunEvent[] = [],
  { runBytes = 64 * MiB, refusals = {} }: { runBytes?: number; refusals?: Record<string, number> } = {},
) {
  const record = JSON.stringify({ version: 3, sequence: 1, writer: 'earlier', at: Date.now(), events: entries });
  const writes: { what: string; body: object }[] = [];
  const opened: string[] = [];
  const { api, signal } = await scriptedApi(({ method, url, body }, response) => {
    const name = url.pathname.split('/').at(-1)!;
    if (url.searchParams.has('watch')) return;
    if (name.endsWith('-000000')) return answer(response, 404);
    const what = `${method} ${name}`;
    if (refusals[what]) return answer(response, refusals[what], { message: 'a policy forbids it' });
    if (method !== 'GET') writes.push({ what, body });
    const run = method === 'GET' && name === 'runrecords' && url.searchParams.get('labelSelector')?.split('=')[1];
    if (run) opened.push(run);
    answer(response, 200, {
      metadata: { resourceVersion: '1' },
      items: run && entries.length > 0 ? [{ spec: { sequence: 1, record } }] : lists[name],
    });
  });
  const controller = { address: 'controller:1', serverName: 'controller', ca: '' };
  const pods = { image: 'skillwave', pullPolicy: 'Never', pullSecrets: [], resources: {}, toolResources: {} };
  const reconciler = await startLeader(
    {
      api,
      clock: systemClock,
      namespace: 'system',
      user: 'controller',
      watchNamespaces: [],
      limits: { pods: 9, podsPerNamespace: 9 },
      template: { ...pods, profiles: new Map(), controller },
      storage: { runBytes, installBytes: 512 * MiB, checkpointRetentionMs: Infinity },
      metrics: new ControllerMetrics(),
      logger: pino({ enabled: false }),
      statusOutput: true,
    },
    signal,
  );
  const committed = (): RunEvent[] =>
    writes
      .filter(({ what }) => what === 'POST runrecords')
      .flatMap(({ body }) => JSON.parse(Object(body).spec.record).events);
  return { reconciler, writes, opened, committed };
}

const soon = { timeout: 20_000 };

it('counts finished runs and snapshots after a takeover, and neither opens nor writes anything for them', async () => {
  const snapshot = { metadata: { namespace: 'team', name: 'part', annotations: { 'skillwave.dev/bytes': '5000' } } };
  const { reconciler, writes, opened } = await leading({
    workflows: [ended('a', 900), ended('b', 900)],
    configmaps: [snapshot],
  });
  expect(reconciler.getStorageUsage().bytes).toBe(2 * KiB + 5000);
  await reconciler.reconcile('team/a');
  expect([writes, opened, reconciler.getDriver({ namespace: 'team', name: 'a', uid: 'a' })]).toEqual([
    [],
    [],
    undefined,
  ]);
});

it('reads a run that ended in the last minute for the rate limits, and adds nothing to its log', async () => {
  const finished: RunEvent = { kind: 'Finished', phase: 'Failed', cause: { reason: 'Broken', message: '' } };
  const { opened, writes, committed } = await leading({ workflows: [ended('old', 900), ended('recent', 1)] }, [
    finished,
  ]);
  await expect.poll(() => writes.map(({ what }) => what), soon).toContain('PATCH status');
  expect([opened, committed()]).toEqual([['recent'], []]);
});

it('deletes a run that is due only at the resourceVersion that it checked', async () => {
  const due = (name: string, seconds: number) => ended(name, 900, { bytes: 0, deleteAfter: ago(seconds) });
  const { writes } = await leading({ workflows: [due('later', -900), due('soon', -1), due('now', 1)] });
  await expect
    .poll(() => new Set(writes.map(({ what }) => what)), soon)
    .toEqual(new Set(['DELETE now', 'DELETE soon']));
  expect(writes.map(({ body }) => body)).toContainEqual({
    propagationPolicy: 'Background',
    preconditions: { uid: 'now', resourceVersion: '7' },
  });
});

it("pauses a run from its first commit if the statuses add up to the install's budget", async () => {
  const workflows = [ended('hog', 900, { bytes: 512 * MiB }), workflow('open')];
  const { committed } = await leading({ workflows }, [started([step('a')])]);
  await expect
    .poll(committed, soon)
    .toMatchObject([{ kind: 'LeaderChanged' }, { kind: 'SchedulingPaused', cause: { reason: 'StorageFull' } }]);
});

it('fails a run whose records alone have passed its budget', async () => {
  const { committed } = await leading({ workflows: [workflow('wordy')] }, [started([step('a')])], { runBytes: KiB });
  await expect
    .poll(() => committed().at(-1), soon)
    .toMatchObject({ kind: 'Finished', cause: { reason: 'RunStorageExceeded' } });
});

it.each([400, 403, 422])('reports why a run is Pending when its snapshot is rejected with %i', async (status) => {
  const metadata = { namespace: 'team', name: 'own', labels: { 'skillwave.dev/catalog': 'default' } };
  const workflows = [{ ...workflow('new'), spec: { steps: [{ id: 'a', run: 'true' }] } }];
  const { writes } = await leading({ workflows, configmaps: [{ metadata }] }, [], {
    refusals: { 'POST configmaps': status },
  });
  const value = { reason: 'CatalogRefused', message: expect.stringContaining('a policy forbids it') };
  await expect
    .poll(() => writes.find(({ what }) => what === 'PATCH status')?.body, soon)
    .toMatchObject([{}, { value }]);
});

it('collects no snapshot while a run is backing off, since its log may pin parts that its status lacks', async () => {
  const workflows = [workflow('open', { phase: 'Running', catalog: { digest: 'old', parts: ['old'] } })];
  const { reconciler, writes } = await leading({ workflows }, [started([step('a')])], {
    refusals: { 'POST runrecords': 403 },
  });
  await expect.poll(() => JSON.stringify(writes), soon).toContain('LogUnwritable');
  expect(reconciler.listPinnedParts('team')).toBeUndefined();
});
