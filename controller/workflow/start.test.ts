// Limits on what Pending Workflows may cost a leader.
import { pino } from 'pino';
import { expect, it } from 'vitest';
import type { WorkflowObject } from '../../core/api/crds/kinds.ts';
import { systemClock, type Clock } from '../../core/clock.ts';
import { KiB, MiB } from '../../core/limits.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import { answer, scriptedApi } from '../../tests/support/api-server.ts';
import { started, step } from '../../tests/support/run.ts';
import { template } from '../../tests/support/worker-template.ts';
import { startLeader } from '../leader.ts';
import { ControllerMetrics } from '../metrics/metrics.ts';
import type { TaskRunner } from '../tasks/tasks.ts';
import type { ReplicaContext } from './context.ts';
import { trimWorkflowSpec } from './spec-cache.ts';

const steps = [{ id: 'a', run: 'true' }];
const buildWorkflow = (namespace: string, name: string, spec: object = { steps }, status?: object) =>
  ({ metadata: { namespace, name, uid: name, resourceVersion: '1' }, spec, status }) as WorkflowObject;

/** Its timers fire twenty times sooner. */
const fastClock: Clock = { ...systemClock, after: (ms, action) => systemClock.after(ms / 20, action) };

interface ClusterOptions extends Partial<ReplicaContext> {
  /** Returns the texts of a run's records. */
  listRecords?: (uid: string) => Promise<string[]>;
  /** The names of the snapshot ConfigMaps in the namespace `team`. */
  snapshots?: string[];
}

/** Starts a leader on a cluster with these Workflows. A run's name is also its UID. */
async function startCluster(
  workflows: WorkflowObject[],
  { listRecords, snapshots = [], ...more }: ClusterOptions = {},
) {
  const seen = { reasons: new Map<string, string>(), deleted: [] as string[], snapshotLists: 0 };
  const { api, signal } = await scriptedApi(async ({ method, url, body }, response) => {
    const [plural, name = ''] = url.pathname.replace(/^\/apis?(\/[\w.]+)?\/v\w+(\/namespaces\/\w+)?\//, '').split('/');
    if (url.searchParams.has('watch')) return;
    const selector = url.searchParams.get('labelSelector') ?? '';
    const found = plural === 'workflows' && workflows.find(({ metadata }) => metadata.name === name);
    if (method === 'GET' && name) return void answer(response, found ? 200 : 404, found || {});
    if (method === 'PATCH') seen.reasons.set(name, Object(body)[1].value.reason);
    if (method === 'DELETE') seen.deleted.push(name);
    if (selector.endsWith('=snapshot')) seen.snapshotLists++;
    const labels = { 'skillwave.dev/part': 'snapshot' };
    const parts = snapshots.map((each) => ({ metadata: { namespace: 'team', name: each, labels } }));
    const texts = plural === 'runrecords' && selector.includes('=') ? await listRecords?.(selector.split('=')[1]!) : [];
    const records = texts?.map((record, at) => ({ spec: { sequence: at + 1, record } }));
    const items = plural === 'workflows' ? workflows : selector.startsWith('skillwave.dev/part') ? parts : records;
    answer(response, 200, { metadata: { resourceVersion: '1' }, items });
  });
  const replica: ReplicaContext = {
    api,
    template,
    clock: systemClock,
    namespace: 'system',
    user: 'controller',
    watchNamespaces: [],
    limits: { pods: 9, podsPerNamespace: 9 },
    storage: { runBytes: Infinity, installBytes: Infinity, checkpointRetentionMs: Infinity },
    metrics: new ControllerMetrics(),
    logger: pino({ enabled: false }),
    statusOutput: true,
  };
  await startLeader({ ...replica, ...more }, signal);
  return seen;
}

it('starts other runs beside a Workflow that is nested deeper than the stack allows', async () => {
  const outputSchema: unknown = JSON.parse('['.repeat(3500) + ']'.repeat(3500));
  const seen = await startCluster([
    buildWorkflow('a', 'deep', { steps, defaults: { outputSchema } }),
    buildWorkflow('b', 'plain'),
  ]);
  await expect.poll(() => seen.reasons.get('plain')).toBe('CatalogMissing');
});

it.each([
  ['its defaults', { defaults: { outputSchema: { description: 'x'.repeat(20 * KiB) } } }],
  ['the names of its inputs', { inputs: { ['x'.repeat(20 * KiB)]: '' } }],
])("keeps a Workflow's spec out of the informer where %s make it large", (_, large) => {
  const kept = { templateRef: { name: 'nightly' }, ttlSecondsAfterFinished: 60 };
  expect(trimWorkflowSpec(buildWorkflow('a', 'large', { ...large, ...kept })).spec).toEqual(kept);
});

it("queues only a few of a namespace's slow starts at a time, starts another's meanwhile, and then the rest", async () => {
  const queued = { a: [] as (() => void)[], b: [] as (() => void)[] };
  let isSlow = true;
  const tasks: TaskRunner = {
    run: (_name, _input, { namespace }) =>
      new Promise((_, reject) => {
        const end = () => reject(InputError.at('steps', 'is wrong'));
        queued[namespace as 'a' | 'b'].push(end);
        if (!isSlow) end();
      }),
  };
  const many = Array.from({ length: 60 }, (_, at) => buildWorkflow('a', `slow${at}`));
  const seen = await startCluster([...many, buildWorkflow('b', 'other')], { tasks, clock: fastClock });
  await expect.poll(() => seen.reasons.size).toBe(61);
  expect([...new Set(seen.reasons.values())]).toEqual(['Resolving']);
  expect(queued.a.length).toBeLessThan(24);
  expect(queued.b).toHaveLength(1);

  isSlow = false;
  for (const end of queued.a.slice()) end();
  await expect
    .poll(() => many.filter(({ metadata }) => seen.reasons.get(metadata.name) !== 'InvalidWorkflow'))
    .toEqual([]);
});

it('reads a large past run for one of its reruns at a time', async () => {
  const finished = { kind: 'Finished', phase: 'Failed', cause: { reason: 'StepFailed', message: '' } };
  const entries = [{ ...started([step('a')]), spec: { steps } }, finished];
  const status = { phase: 'Failed', completionTime: '2020-01-01T00:00:00Z', storage: { bytes: 60 * MiB } };
  const reruns = ['r1', 'r2', 'r3', 'r4'].map((name) => buildWorkflow('a', name, { rerun: { of: 'past' } }));
  let [reading, peak] = [0, 0];
  const listRecords = async (uid: string) => {
    if (uid !== 'past') return [];
    peak = Math.max(peak, ++reading);
    for (let turn = 0; turn < 200; turn++) await systemClock.yield();
    reading--;
    return [JSON.stringify({ version: 3, sequence: 1, writer: 'earlier', at: 0, events: entries })];
  };
  const seen = await startCluster([buildWorkflow('a', 'past', { steps }, status), ...reruns], { listRecords });
  await expect.poll(() => [...seen.reasons.values()]).toEqual(Array(4).fill('CatalogMissing'));
  expect(peak).toBe(1);
});

it('deletes no snapshot while its Lease may have passed to a replica whose runs it does not know', async () => {
  let holds = false;
  const seen = await startCluster([], { snapshots: ['part'], clock: fastClock, holdsLease: () => holds });
  await expect.poll(() => seen.snapshotLists).toBeGreaterThanOrEqual(2);
  expect(seen.deleted).toEqual([]);
  holds = true;
  await expect.poll(() => seen.deleted).toContain('part');
});
