import { setImmediate as settle } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import type { WorkflowObject, WorkflowTemplateObject } from '../../core/api/crds/kinds.ts';
import { buildScheduledRunName, formatKubeTime } from '../../core/api/labels.ts';
import { systemClock } from '../../core/clock.ts';
import { ApiError, type KubeClient, type KubeRequest } from '../../kube/client.ts';
import { listScheduleStates } from '../metrics/gauges.ts';
import type { EventRecorder } from '../notify/events.ts';
import { createInlineTaskRunner } from '../tasks/tasks.ts';
import { trimTemplateSpec } from '../workflow/spec-cache.ts';
import { checkScheduledStart, getScheduledTime } from './plan.ts';
import { ScheduleReconciler } from './scheduler.ts';

const MINUTE = 60_000;

/** One template and its runs behind an API server whose calls are answered in any order, or never. */
class World {
  now = 0;
  /** Every version of the template, of which a watch may show any. */
  readonly versions: WorkflowTemplateObject[];
  readonly workflows = new Map<string, WorkflowObject>();
  readonly calls: (() => void)[] = [];
  /** The time of each run that started. */
  readonly started: number[] = [];
  refusal?: ApiError;
  #uids = 0;

  constructor(schedule: object) {
    const metadata = {
      name: 't',
      namespace: 'n',
      uid: 't',
      resourceVersion: '0',
      generation: 1,
      creationTimestamp: formatKubeTime(0),
    };
    this.versions = [
      { metadata, spec: { schedule: { cron: '* * * * *', ...schedule }, steps: [{ id: 'a', run: 'true' }] } },
    ];
  }

  get template() {
    return this.versions.at(-1)!;
  }

  /** Starts a reconcile, with an informer that lags by this many versions. */
  look(lag = 0) {
    const call = (request: KubeRequest) =>
      new Promise<void>((resolve) => this.calls.push(resolve)).then(() => structuredClone(this.#serve(request)));
    const seen = structuredClone([...this.workflows.values()]);
    const scheduler = new ScheduleReconciler({
      api: { call } as KubeClient,
      clock: { ...systemClock, now: () => this.now },
      signal: new AbortController().signal,
      events: { post() {} } as unknown as EventRecorder,
      tasks: createInlineTaskRunner(),
      user: 'controller',
      listWorkflows: () => (lag > 0 ? [] : seen),
    });
    // A failed reconcile is retried by a later one.
    scheduler.reconcile(trimTemplateSpec(this.versions.at(-1 - lag) ?? this.template)).catch(() => {});
  }

  async follow() {
    this.look();
    for (await settle(); this.calls.length > 0; await settle()) this.calls.shift()?.();
  }

  /** Starts each run that is admitted, and ends it at once. */
  work() {
    for (const workflow of this.workflows.values()) {
      const at = getScheduledTime('t', workflow.metadata);
      const verdict =
        workflow.status || !at ? 'open' : checkScheduledStart(this.template.status, workflow.metadata.uid, at);
      if (verdict === 'admitted') this.started.push(at!);
      if (verdict !== 'open') workflow.status = { phase: verdict === 'admitted' ? 'Succeeded' : 'Cancelled' };
    }
  }

  #serve({ method = 'GET', path, body }: KubeRequest) {
    const [plural, name = ''] = path.split('/').slice(6);
    if (plural === 'runcommands') return {};
    if (plural === 'workflowtemplates') return method === 'GET' ? this.template : this.#patch(body);
    if (method === 'POST') return this.#create(body as WorkflowObject);
    const found = this.workflows.get(name);
    if (!found) throw new ApiError(404, '');
    if (method === 'DELETE') this.workflows.delete(name);
    return found;
  }

  #create(workflow: WorkflowObject) {
    if (this.refusal) throw this.refusal;
    if (this.workflows.has(workflow.metadata.name)) throw new ApiError(409, '');
    workflow.metadata.uid = `u${this.#uids++}`;
    this.workflows.set(workflow.metadata.name, workflow);
    return workflow;
  }

  #patch(body: unknown) {
    const [version, status] = body as [{ value: string }, { value: object }];
    if (version.value !== this.template.metadata.resourceVersion) throw new ApiError(409, '');
    const metadata = { ...this.template.metadata, resourceVersion: String(this.versions.length) };
    return this.versions.push({ ...this.template, metadata, status: status.value });
  }
}

const moves = {
  look: (world: World, n: number) => world.look(n % 3 === 2 ? n : 0),
  answer: (world: World, n: number) => world.calls.splice(n % world.calls.length, 1)[0]?.(),
  answerLast: (world: World) => world.calls.pop()?.(),
  crash: (world: World, n: number) => world.calls.splice(n, 1),
  step: (world: World, n: number) => (world.now = Math.max(0, world.now + (n - 2) * MINUTE)),
  work: (world: World) => world.work(),
  expire: ({ workflows }: World) => workflows.forEach(({ status }, name) => status && workflows.delete(name)),
};

it('never starts two runs for one time, and starts one for the latest, despite handovers, stale watches, deletions and clock changes', async () => {
  const move = fc.constantFrom<keyof typeof moves>(
    'look',
    'look',
    'answer',
    'answerLast',
    'answerLast',
    'answerLast',
    'answerLast',
    'crash',
    'step',
    'work',
    'work',
    'expire',
  );
  const script = fc.array(fc.tuple(move, fc.nat(5)), { minLength: 100, maxLength: 200 });
  const schedule = fc.record({
    concurrencyPolicy: fc.constantFrom('Allow', 'Forbid', 'Replace'),
    historyLimit: fc.nat(1),
  });
  await fc.assert(
    fc.asyncProperty(schedule, script, async (fields, steps) => {
      const world = new World(fields);
      let end = 0;
      for (const [name, n] of steps) {
        moves[name](world, n);
        end = Math.max(end, world.now + 2 * MINUTE);
        await settle();
      }
      await world.follow();
      world.work();
      world.now = end + 1;
      await world.follow();
      world.work();
      expect(world.started).toEqual([...new Set(world.started)]);
      expect(world.started.at(-1)).toBe(end);
    }),
    { numRuns: 60 },
  );
});

async function due() {
  const world = new World({});
  await world.follow();
  world.now = MINUTE;
  return world;
}

it('starts no second run if a paused leader creates one after the first was deleted', async () => {
  const world = await due();
  world.look();
  await settle();
  world.calls.shift()?.();
  await settle();
  const create = world.calls.shift();
  await world.follow();
  world.work();
  world.workflows.clear();
  create?.();
  await settle();
  await world.follow();
  world.work();
  expect([...world.workflows.values()]).toMatchObject([{ status: { phase: 'Cancelled' } }]);
  expect(world.started).toEqual([MINUTE]);
});

it('reports why a run is rejected, and starts it once it is accepted', async () => {
  const world = await due();
  world.refusal = new ApiError(403, '{"message":"exceeded quota"}');
  await world.follow();
  expect(world.template.status).toMatchObject({ reason: 'CannotCreate', message: expect.stringContaining('quota') });
  expect(listScheduleStates([world.template])).toEqual([{ namespace: 'n', template: 't', missed: 0, dueAt: MINUTE }]);
  world.refusal = undefined;
  await world.follow();
  world.work();
  expect([world.started, world.template.status?.reason]).toEqual([[MINUTE], undefined]);
});

it('does not adopt another Workflow that has the scheduled name', async () => {
  const world = await due();
  const name = buildScheduledRunName('t', MINUTE);
  world.workflows.set(name, { metadata: { ...world.template.metadata, name }, spec: {} });
  await world.follow();
  expect(world.template.status).toMatchObject({ reason: 'NameTaken', active: [], missed: 1 });
});

it('writes nothing while nothing is due', async () => {
  const world = await due();
  await world.follow();
  const { length } = world.versions;
  await world.follow();
  expect(world.versions).toHaveLength(length);
});

it('starts no run for a template that is being deleted', async () => {
  const world = new World({});
  await world.follow();
  world.template.metadata.deletionTimestamp = formatKubeTime(0);
  world.now = MINUTE;
  await world.follow();
  expect([...world.workflows.keys()]).toEqual([]);
});

it('follows the schedule of a large template, of which the informer keeps only the schedule', async () => {
  const world = new World({});
  const steps = Array.from({ length: 1000 }, (_, at) => ({ id: `s${at}`, run: 'true' }));
  Object.assign(Object(world.template.spec), { steps });
  expect(trimTemplateSpec(world.template).spec).toEqual({ schedule: { cron: '* * * * *' } });
  await world.follow();
  world.now = MINUTE;
  await world.follow();
  expect([...world.workflows.keys()]).toEqual([buildScheduledRunName('t', MINUTE)]);
});
