import { describe } from 'vitest';
import { countAttempts, quota, startGatedModel, task } from './harness/gated-model.ts';
import { workflow, type TestNamespace } from './harness/namespace.ts';
import { it, modelSpec } from './harness/test.ts';
import { getEventsJson } from './harness/tools.ts';

const chain = (...ids: string[]) => ({
  ...modelSpec,
  defaults: { retries: 0 },
  steps: ids.map((id, n) => task(id, ...ids.slice(Math.max(0, n - 1), n))),
});

/** The ids of the steps whose pods are running. */
async function podsUp(space: TestNamespace, run: string) {
  const pods = (await space.pods(run)).filter(({ status }) => status?.phase === 'Running');
  return pods.map(({ metadata }) => JSON.parse(metadata!.annotations!['skillwave.dev/step-spec']!).id as string).sort();
}

describe.concurrent('with spare capacity', () => {
  it("the next step's Job is prewarmed and runs the step, and deleting a prewarmed Job costs no attempt", async ({
    space,
    serve,
    cli,
    expect,
  }) => {
    const model = await startGatedModel(serve);
    await space.apply(workflow('chain', chain('a', 'b', 'c')));
    await expect.poll(() => podsUp(space, 'chain')).toEqual(['a', 'b']);
    const early = await space.jobOf('b');

    model.answer('a');
    await expect.poll(() => model.asked).toEqual(['a', 'b']);
    expect(await space.jobOf('b')).toBe(early);
    await expect.poll(() => podsUp(space, 'chain')).toEqual(['b', 'c']);
    await space.kubectl(['delete', 'job', await space.jobOf('c'), '--cascade=foreground']);
    model.answerAll();

    await space.succeeded('chain');
    expect(await countAttempts(cli, 'chain')).toEqual({ a: 1, b: 1, c: 1 });
    expect(model.asked).toEqual(['a', 'b', 'c']);
  });

  it.for(['count/jobs.batch', 'pods'])(
    "a prewarmed Job is preempted when another run's step needs its quota of %s",
    async (resource, { space, serve, cli, expect }) => {
      const model = await startGatedModel(serve);
      await space.apply(quota({ [resource]: 2 }));
      await expect.poll(() => space.kubectl(['get', 'quota', '-o', 'jsonpath={..used}'])).toContain(resource);
      await space.apply(workflow('first', chain('a', 'b')));
      await expect.poll(() => podsUp(space, 'first')).toEqual(['a', 'b']);

      await space.apply(workflow('second', chain('other')));
      await expect.poll(() => model.asked).toEqual(['a', 'other']);
      await expect.poll(() => podsUp(space, 'first')).toEqual(['a']);
      model.answerAll();

      await Promise.all([space.succeeded('first'), space.succeeded('second')]);
      expect(await countAttempts(cli, 'first')).toEqual({ a: 1, b: 1 });
      expect(model.asked.toSorted()).toEqual(['a', 'b', 'other']);
    },
  );

  it('one shared pod serves a run, and its loss costs only the calls in flight', async ({ space, serve, expect }) => {
    const model = await startGatedModel(serve);
    const sides = ['x', 'y', 'z'];
    const steps = [task('top'), ...sides.map((id) => task(id, 'top')), task('end', 'x', 'y', 'z'), task('after', 'x')];
    model.answer('top', 'x');
    await space.apply(workflow('shared', { ...modelSpec, pods: 'Shared', defaults: { retries: 0 }, steps }));
    await expect.poll(() => model.asked.toSorted()).toEqual(['after', 'top', ...sides]);
    expect(await space.names('pods')).toHaveLength(1);

    await space.kubectl(['delete', 'pods', '--all', '--grace-period=0', '--force']);
    await expect.poll(() => model.asked.slice(5).sort()).toEqual(['after', 'y', 'z']);
    model.answerAll();

    await space.succeeded('shared');
    expect(model.asked.slice(8)).toEqual(['end']);
    await expect.poll(() => space.names('jobs,pods')).toEqual([]);
  });
});

// Not concurrent, because it preempts the prewarmed Jobs of every namespace.
it('an unschedulable step reports why until its start deadline, and preempts prewarmed Jobs', async ({
  space,
  serve,
  expect,
}) => {
  const model = await startGatedModel(serve);
  await space.apply(workflow('first', chain('a', 'b')));
  await expect.poll(() => podsUp(space, 'first')).toEqual(['a', 'b']);

  const resources = { requests: { cpu: '4000' }, limits: { cpu: '4000' } };
  await space.apply(workflow('huge', { steps: [{ id: 'a', run: 'true', resources, startTimeout: '15s' }] }));
  const text = expect.stringMatching(/Unschedulable.*Insufficient cpu/);
  await expect.poll(() => space.state('huge')).toEqual({ phase: 'Blocked', text });
  await expect.poll(() => getEventsJson(space, 'huge')).toContain('Insufficient cpu');
  await expect.poll(() => podsUp(space, 'first')).toEqual(['a']);
  model.answerAll();

  const message = expect.stringContaining('Insufficient cpu');
  expect(await space.finished('huge')).toMatchObject({ phase: 'Failed', reason: 'StartTimeout', message });
  await space.succeeded('first');
  expect(model.asked).toEqual(['a', 'b']);
});
