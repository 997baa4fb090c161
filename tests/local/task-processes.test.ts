// The controller's task processes, as they are bundled.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { pino } from 'pino';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startLeader } from '../../controller/leader.ts';
import { ControllerMetrics } from '../../controller/metrics/metrics.ts';
import { TaskPool, type TaskPoolLimits } from '../../controller/tasks/pool.ts';
import { createInlineTaskRunner, type TaskRunner } from '../../controller/tasks/tasks.ts';
import { packCatalog } from '../../core/catalog/pack/config-maps.ts';
import { listRequiredParts } from '../../core/catalog/pin.ts';
import { systemClock } from '../../core/clock.ts';
import type { EvaluationRequest } from '../../core/expression/evaluate.ts';
import { MiB } from '../../core/limits.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { RunEvent } from '../../core/run/events.ts';
import { evaluateExpression } from '../../engine/derive/evaluate.ts';
import { answer, scriptedApi } from '../support/api-server.ts';
import { handWrittenConfigMap, readLayer } from '../support/packs.ts';
import { repository } from '../support/paths.ts';
import { skillMd } from '../support/skills.ts';
import { template } from '../support/worker-template.ts';

function poolWith(limits?: Partial<TaskPoolLimits>) {
  const pool = new TaskPool(pathToFileURL(join(repository, 'dist/tasks.js')), limits);
  onTestFinished(() => pool.close());
  return pool;
}

const catalog = readLayer([
  handWrittenConfigMap({
    'tides.md': skillMd('tides', 'Tides follow the moon.', 'Explains ocean tides and the moon.'),
    'taxes.md': skillMd('taxes', 'Keep receipts.', 'Files income tax returns.'),
    'writer.yaml': 'id: writer\ntype: openai\nmodel: test',
  }),
]);
const configMaps = packCatalog(catalog, { name: 'default', namespace: 'system' });
const parts = new Map(configMaps.slice(0, -1).map((part) => [part.metadata.name, part]));
const layers = [{ key: 'default@1', configMaps: { labelled: configMaps.slice(-1), parts } }];
const optionsIn = (namespace: string, signal = new AbortController().signal) => ({ namespace, signal, layers });

const step = { agent: 'writer', description: 'Explain the ocean tides.' };
const smallSpec = { steps: [{ id: 'a', ...step, skills: 'auto' }] };
const list = JSON.stringify(Array.from({ length: 100 }, (_, index) => index));
const cubed = (of: string) => `${of}.all(x, ${of}.all(y, ${of}.all(z, x + y + z >= 0)))`;
/** Each `forEach` is tried before the run starts, and takes the 2 s that an expression may. */
const endlessSpec = {
  inputs: { list },
  steps: Array.from({ length: 200 }, (_, at) => ({
    id: `s${at}`,
    ...step,
    when: 'true',
    forEach: `[inputs.list.split("")].map(l, l.all(w, l.all(x, l.all(y, l.all(z, ${at} >= 0)))))`,
  })),
};
const resolveRequest = (spec: object) => ({
  namespace: 'team',
  workflow: { apiVersion: 'skillwave.dev/v1alpha1', kind: 'Workflow', metadata: { name: 'run' }, spec },
  profiles: new Map(),
  image: 'worker',
});
const when = (source: string, text: string): EvaluationRequest => ({
  field: 'when',
  source,
  inputs: {},
  outputs: [{ id: 'a', phase: 'Succeeded', text, isJson: true }],
});

it('resolves a workflow and expands a plan in a child process as it does inline', async () => {
  const results = [];
  for (const tasks of [poolWith(), createInlineTaskRunner()]) {
    const listed = await tasks.run('resolveWorkflow', resolveRequest(smallSpec), optionsIn('team'));
    const goal = resolveRequest({ goal: 'Explain tides.', planner: 'writer' });
    const { event, snapshot } = await tasks.run('resolveWorkflow', goal, optionsIn('team'));
    const output = JSON.stringify({ steps: [{ id: 'a', ...step, dependsOn: [], skills: ['tides'] }] });
    const source = { spec: event.spec, pin: event.pin, step: event.steps[0]!, output };
    const planned = await tasks.run('expand', { source, parts: snapshot.parts }, optionsIn('team'));
    expect([listed.event, planned].map(({ steps }) => steps[0]?.spec.skills)).toEqual([['tides'], ['tides']]);
    results.push([listed.event, planned]);
  }
  expect(results[0]).toEqual(results[1]);
});

it("compares two planners' offers in a child process", async () => {
  const pool = poolWith();
  const goal = resolveRequest({ goal: 'Explain ocean tides.', planner: 'writer' });
  const edit = handWrittenConfigMap({
    'tides.md': skillMd('tides', 'Tides follow the moon.', 'Predicts ocean tides.'),
  });
  const edited = [...layers, { key: 'edit@1', configMaps: { labelled: [edit], parts } }];
  const runs = await Promise.all(
    [layers, edited].map((each) => pool.run('resolveWorkflow', goal, { ...optionsIn('team'), layers: each })),
  );
  const [past, now] = runs.map(({ event }) => ({ pin: event.pin, step: event.steps[0]!, inputs: {} }));
  const bodies = runs.flatMap(({ snapshot }) =>
    listRequiredParts(snapshot.pin, 'bodies').map((name) => [name, snapshot.parts.get(name)!] as const),
  );
  const input = { comparison: { past: past!, now: now!, planned: [] }, parts: new Map(bodies) };
  expect(await pool.run('compareOffers', input, optionsIn('team'))).toMatchObject([
    { reason: 'OfferChanged', name: 'tides' },
  ]);
});

it('reports bad input from a child process with its source locations', async () => {
  const spec = { steps: [{ id: 'a', ...step, skills: ['tide'] }] };
  const failing = poolWith().run('resolveWorkflow', resolveRequest(spec), optionsIn('team'));
  await expect(failing).rejects.toBeInstanceOf(InputError);
  await expect(failing).rejects.toThrow(/spec.steps\[0\].skills\[0\].*Did you mean "tides"/);
});

it("finishes a later small task while two namespaces' long tasks run, and stops those on abort", async () => {
  const pool = poolWith({ shortMs: 2000 });
  const stop = new AbortController();
  const events: string[] = [];
  const long = ['a', 'a', 'b'].map((namespace) =>
    pool
      .run('resolveWorkflow', resolveRequest(endlessSpec), optionsIn(namespace, stop.signal))
      .catch((error: Error) => events.push(error.message)),
  );
  await pool.run('resolveWorkflow', resolveRequest(smallSpec), optionsIn('c'));
  events.push('small');
  stop.abort(new Error('stopped'));
  await Promise.all(long);
  expect(events).toEqual(['small', 'stopped', 'stopped', 'stopped']);
});

it('lets namespaces take turns', async () => {
  const pool = poolWith({ shortMs: 60_000 });
  const order: string[] = [];
  await Promise.all(
    [...'aaaab'].map((namespace) =>
      pool.run('evaluate', when('true', '1'), optionsIn(namespace)).then(() => order.push(namespace)),
    ),
  );
  expect(order.join('')).toBe('abaaa');
});

it("stops a namespace's long task for another namespace's, and does not fail it", async () => {
  const pool = poolWith({ shortMs: 1, turnMs: 1000 });
  const stop = new AbortController();
  const endless = pool.run('resolveWorkflow', resolveRequest(endlessSpec), optionsIn('a', stop.signal));
  const numbers = JSON.stringify(Array.from({ length: 40 }, (_, index) => index));
  const slow = when(cubed('steps.a.output'), numbers);
  expect(await pool.run('evaluate', slow, { ...optionsIn('b'), layers: [] })).toEqual({ holds: true });
  stop.abort(new Error('stopped'));
  await expect(endless).rejects.toThrow('stopped');
});

it('fails only the task that exceeds the time limit', async () => {
  const pool = poolWith({ shortMs: 100, longMs: 500 });
  const failing = pool.run('resolveWorkflow', resolveRequest(endlessSpec), optionsIn('a'));
  await expect(failing).rejects.toBeInstanceOf(InputError);
  await expect(failing).rejects.toThrow(/the workflow: .* limit of 500ms/);
  expect(await pool.run('evaluate', when('true', '1'), { ...optionsIn('a'), layers: [] })).toEqual({ holds: true });
});

it.each(['{}', '[]', '1.0'])('fails only the task that exceeds the memory limit, with 32 MiB of %s', async (value) => {
  const pool = poolWith({ heapBytes: 64 * MiB });
  const output = `[${`${value},`.repeat((32 * MiB) / (value.length + 1) - 1)}0]`;
  const failing = pool.run('evaluate', when('size(steps.a.output) > 0', output), optionsIn('a'));
  const other = pool.run('evaluate', when('true', '1'), optionsIn('b'));
  await expect(failing).rejects.toThrow(/the expression: .* limit of 64 MiB of memory/);
  expect(await other).toEqual({ holds: true });
});

describe('an expression', () => {
  async function eventsOf(evaluation: EvaluationRequest) {
    const pool = poolWith();
    const events: string[] = [];
    const inTurn = async <T>(work: () => T) => work();
    setImmediate(() => events.push('event loop'));
    await evaluateExpression(evaluation, {
      timeSliced: inTurn,
      offload: (each) => pool.run('evaluate', each, optionsIn('a')),
    }).then(
      (result) => events.push(JSON.stringify(result)),
      (error: Error) => events.push(error.message.split('failed: ')[1]!.slice(0, 23)),
    );
    return [...events];
  }

  it('leaves the event loop free while it reads a large output', async () => {
    const output = JSON.stringify({ text: 'x'.repeat(MiB) });
    expect(await eventsOf(when('steps.a.output.text != ""', output))).toEqual(['event loop', '{"holds":true}']);
  });

  it('leaves the event loop free where it is small and slow', async () => {
    const source = `steps.a.output.all(w, ${cubed('steps.a.output')})`;
    expect(await eventsOf(when(source, list))).toEqual(['event loop', 'it takes over 2 seconds']);
  });
});

it('starts a small run while more large ones wait than the controller reconciles at once', async () => {
  const workflow = (namespace: string, name: string, spec: object) => ({
    metadata: { namespace, name, uid: name, generation: 1, resourceVersion: '1' },
    spec,
  });
  const large = Array.from({ length: 17 }, (_, at) => workflow('noisy', `large-${at}`, endlessSpec));
  const workflows = [...large, workflow('quiet', 'small', smallSpec)];
  const started: string[] = [];
  const reasons = new Set<string>();
  const { api, signal } = await scriptedApi(({ method, url, body }, response) => {
    const name = url.pathname.split('/').at(-1)!;
    if (url.searchParams.has('watch')) return;
    if (method !== 'GET') {
      const entries: RunEvent[] = name === 'runrecords' ? JSON.parse(Object(body).spec.record).events : [];
      if (entries.some(({ kind }) => kind === 'Started')) started.push(body.metadata.name);
      if (name === 'status' && JSON.stringify(body).includes('Resolving')) reasons.add('Resolving');
      return answer(response, 200, { ...body, metadata: { ...body.metadata, resourceVersion: '2' } });
    }
    const one = parts.get(name) ?? workflows.find(({ metadata }) => metadata.name === name);
    if (one || name.endsWith('-000000')) return answer(response, one ? 200 : 404, one);
    const isCatalog = url.pathname.includes('/system/') && url.searchParams.get('labelSelector')?.endsWith('=default');
    const items = name === 'workflows' ? workflows : isCatalog ? configMaps.slice(-1) : [];
    answer(response, 200, { metadata: { resourceVersion: '1' }, items });
  });
  const tasks: TaskRunner = poolWith();
  const observing = { metrics: new ControllerMetrics(), logger: pino({ enabled: false }), statusOutput: true };
  const storage = { runBytes: Infinity, installBytes: Infinity, checkpointRetentionMs: Infinity };
  const limits = { pods: 9, podsPerNamespace: 9 };
  const install = { namespace: 'system', user: 'controller', watchNamespaces: [], limits };
  await startLeader({ api, template, storage, tasks, clock: systemClock, ...install, ...observing }, signal);
  await expect.poll(() => started, { timeout: 100_000 }).toEqual(['small-000001']);
  await expect.poll(() => [...reasons]).toEqual(['Resolving']);
}, 120_000);
