import { catalogMap, skillEntry, workflow } from './harness/namespace.ts';
import { gate, it, onModel } from './harness/test.ts';

it('goes on from turn 5 of 8 when the pod is killed there, and spends no retry', async ({ space, serve, expect }) => {
  const killed = gate();
  const model = await serve(async ({ turn }) => {
    if (turn === 5) await killed.opened;
    return turn === 8 ? 'done' : { text: `Turn ${turn}.`, calls: [{ name: 'read_skill', input: { id: 'notes' } }] };
  });
  const steps = [{ id: 'a', retries: 0, skillsOnDemand: ['notes'], description: 'Work.' }];
  await space.apply(
    catalogMap('mine', { 'notes.yaml': skillEntry('notes', 'The notes.') }),
    workflow('long', { ...onModel, steps }),
  );
  await expect.poll(() => model.requests.length).toBe(5);

  await space.kubectl(['delete', 'pods', '-l', 'skillwave.dev/workflow=long', '--grace-period=0', '--force']);
  await expect.poll(() => model.requests.length).toBe(6);
  killed.open();

  expect((await space.succeeded('long')).output).toBe('done');
  expect(model.requests.map(({ turn }) => turn)).toEqual([1, 2, 3, 4, 5, 5, 6, 7, 8]);
  expect(model.requests[5]?.body).toEqual(model.requests[4]?.body);
});
