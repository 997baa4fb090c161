import { describe } from 'vitest';
import { attemptsOf, heldModel, quota, task } from './harness/held.ts';
import { workflow } from './harness/namespace.ts';
import type { TestNamespace } from './harness/namespace.ts';
import { it, onModel } from './harness/test.ts';
import { eventsOf } from './harness/tools.ts';

const chain = (...ids: string[]) => ({
  ...onModel,
  defaults: { retries: 0 },
  steps: ids.map((id, n) => task(id, ...ids.slice(Math.max(0, n - 1), n))),
});

/** The steps whose pods run. */
async function podsUp(space: TestNamespace, run: string) {
  const pods = (await space.pods(run)).filter(({ status }) => status?.phase === 'Running');
  return pods.map(({ metadata }) => JSON.parse(metadata!.annotations!['skillwave.dev/step-spec']!).id as string).sort();
}

describe.concurrent('with room to spare', () => {
  it("the next step's Job starts early and does the step, and one that is deleted costs nothing", async ({
    space,
    serve,
    cli,
    expect,
  }) => {
    const model = await heldModel(serve);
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
    expect(await attemptsOf(cli, 'chain')).toEqual({ a: 1, b: 1, c: 1 });
    expect(model.asked).toEqual(['a', 'b', 'c']);
  });

  it.for(['count/jobs.batch', 'pods'])(
    "an early Job gives its share of a quota of %s to another run's step",
    async (resource, { space, serve, cli, expect }) => {
      const model = await heldModel(serve);
      await space.apply(quota({ [resource]: 2 }));
      await expect.poll(() => space.kubectl(['get', 'quota', '-o', 'jsonpath={..used}'])).toContain(resource);
      await space.apply(workflow('first', chain('a', 'b')));
      await expect.poll(() => podsUp(space, 'first')).toEqual(['a', 'b']);

      await space.apply(workflow('second', chain('other')));
      await expect.poll(() => model.asked).toEqual(['a', 'other']);
      await expect.poll(() => podsUp(space, 'first')).toEqual(['a']);
      model.answerAll();

      await Promise.all([space.succeeded('first'), space.succeeded('second')]);
      expect(await attemptsOf(cli, 'first')).toEqual({ a: 1, b: 1 });
      expect(model.asked.toSorted()).toEqual(['a', 'b', 'other']);
    },
  );

  it('one shared pod serves a run, and its loss costs only the calls in flight', async ({ space, serve, expect }) => {
    const model = await heldModel(serve);
    const sides = ['x', 'y', 'z'];
    const steps = [task('top'), ...sides.map((id) => task(id, 'top')), task('end', 'x', 'y', 'z'), task('after', 'x')];
    model.answer('top', 'x');
    await space.apply(workflow('shared', { ...onModel, pods: 'Shared', defaults: { retries: 0 }, steps }));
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

// Alone, since it takes every namespace's early Jobs.
it('a step that no node fits says so until its start deadline, and early Jobs give way to it', async ({
  space,
  serve,
  expect,
}) => {
  const model = await heldModel(serve);
  await space.apply(workflow('first', chain('a', 'b')));
  await expect.poll(() => podsUp(space, 'first')).toEqual(['a', 'b']);

  const resources = { requests: { cpu: '4000' }, limits: { cpu: '4000' } };
  await space.apply(workflow('huge', { steps: [{ id: 'a', run: 'true', resources, startTimeout: '15s' }] }));
  const text = expect.stringMatching(/Unschedulable.*Insufficient cpu/);
  await expect.poll(() => space.state('huge')).toEqual({ phase: 'Blocked', text });
  await expect.poll(() => eventsOf(space, 'huge')).toContain('Insufficient cpu');
  await expect.poll(() => podsUp(space, 'first')).toEqual(['a']);
  model.answerAll();

  const message = expect.stringContaining('Insufficient cpu');
  expect(await space.finished('huge')).toMatchObject({ phase: 'Failed', reason: 'StartTimeout', message });
  await space.succeeded('first');
  expect(model.asked).toEqual(['a', 'b']);
});
