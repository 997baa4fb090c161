import { afterAll, beforeAll } from 'vitest';
import { dial, getWorkerIdentity } from './harness/dial.ts';
import { startGatedModel, task } from './harness/gated-model.ts';
import { catalogMap, skillEntry, TestNamespace, workflow } from './harness/namespace.ts';
import { install, leader, release, system, upgrade, waitForControllers } from './harness/release.ts';
import { echoSpec, it, modelSpec } from './harness/test.ts';

const tenants = [new TestNamespace(), new TestNamespace(), new TestNamespace(), new TestNamespace()] as const;
const [red, green, blue, revoked] = tenants;

beforeAll(() => Promise.all(tenants.map((each) => each.create())).then(() => {}));
afterAll(async () => {
  await system.kubectl(['delete', 'configmap', 'tenants', '--ignore-not-found']);
  await install();
  await Promise.all(tenants.map((each) => each.remove()));
});

// The tests share one install, which the first test restricts to these namespaces.
it('serves only watchNamespaces, with the global catalog, and refuses the pods of any other', async ({
  space,
  serve,
  expect,
}) => {
  const model = await startGatedModel(serve);
  await space.apply(workflow('before', { ...modelSpec, steps: [task('a')] }));
  await expect.poll(() => model.asked).toEqual(['a']);
  const outsider = await getWorkerIdentity(space, 'a');

  await upgrade(
    `watchNamespaces={${tenants.map(({ name }) => name).join(',')}},limits.pods=3,limits.podsPerNamespace=2`,
  );
  expect(await dial(await leader(), outsider)).toBe('PERMISSION_DENIED');

  const spec = { ...echoSpec, steps: [{ id: 'a', skills: ['for_tenants'], description: 'Work.' }] };
  await system.apply(catalogMap('tenants', { 'skill.yaml': skillEntry('for_tenants', 'GLOBAL_TEXT') }));
  await space.apply(workflow('after', spec));
  expect((await red.run('served', spec)).output).toContain('GLOBAL_TEXT');
  expect((await space.get('after')).status).toBeUndefined();
});

it('enforces pod limits across a leader change, and gives each free slot to whoever has the fewest pods', async ({
  serve,
  expect,
}) => {
  const model = await startGatedModel(serve);
  await Promise.all(tenants.map((each) => each.setEnvironment({ OPENAI_BASE_URL: `${model.url}/v1` })));
  const run = (space: TestNamespace, name: string, ...steps: object[]) =>
    space.apply(workflow(name, { ...modelSpec, defaults: { retries: 0 }, steps }));
  const podsIn = async (space: TestNamespace) =>
    (await space.pods()).filter(({ status }) => !['Succeeded', 'Failed'].includes(status!.phase!)).length;
  const pods = () => Promise.all([red, green, blue].map(podsIn));
  const waitsFor = (limit: string) => ({ phase: 'Blocked', text: expect.stringMatching(`QuotaExceeded.*${limit} `) });

  await run(green, 'chain', task('first'), task('next', 'first'));
  await expect.poll(pods, { message: 'a prewarmed Job uses the spare slot' }).toEqual([0, 2, 0]);
  await run(red, 'big', task('big1'), task('big2'), task('big3'), task('big4'));
  await expect.poll(() => model.asked.toSorted()).toEqual(['big1', 'big2', 'first']);
  await run(red, 'small', task('small'));
  await run(blue, 'late', task('late'));
  await expect.poll(() => red.state('small')).toEqual(waitsFor('limits.podsPerNamespace'));
  await expect.poll(() => blue.state('late')).toEqual(waitsFor('limits.pods'));
  expect(await pods()).toEqual([2, 1, 0]);

  // A namespace that the new leader may not read must not block the others.
  await revoked.kubectl(['delete', 'rolebinding', `${release.name}-runs`]);
  await system.kubectl(['delete', 'pod', await leader()]);
  await waitForControllers();
  expect([await pods(), model.asked.length]).toEqual([[2, 1, 0], 3]);

  model.answer('big1');
  await expect.poll(() => model.asked.slice(3)).toEqual(['late']);
  expect(await pods()).toEqual([1, 1, 1]);
  model.answer('late');
  await expect.poll(() => model.asked.slice(3)).toEqual(['late', 'small']);
  expect(await pods()).toEqual([2, 1, 0]);

  model.answerAll();
  await Promise.all([red.succeeded('big'), red.succeeded('small'), green.succeeded('chain'), blue.succeeded('late')]);
  expect(model.asked.slice(5).sort()).toEqual(['big3', 'big4', 'next']);
});
