import { afterAll, beforeAll } from 'vitest';
import { KiB, MiB } from '../../core/limits.ts';
import { noise } from '../support/noise.ts';
import { workflow } from './harness/namespace.ts';
import { install, leader, metric, replaceLeader, upgrade } from './harness/release.ts';
import { bytesIn, getRunStatus, storeBytes } from './harness/storage.ts';
import { createGate, it, modelSpec } from './harness/test.ts';

let budget: number;

beforeAll(async () => {
  const mebibytes = Math.ceil((await storeBytes()) / MiB) + 2;
  budget = mebibytes * MiB;
  await upgrade(`storage.runBudget=2Mi,storage.installBudget=${mebibytes}Mi,storage.namespaceBudget=${mebibytes}Mi`);
});
afterAll(install);

const saying = (description: string) => ({ ...modelSpec, steps: [{ id: 'only', description }] });

it('fails a run before storing the blob that would exceed its budget, and gives that reason', async ({
  space,
  serve,
  expect,
}) => {
  await serve(() => noise('greedy', 3 * MiB));
  await space.apply(workflow('greedy', saying('Say a lot.')));

  expect(await space.finished('greedy')).toMatchObject({
    phase: 'Failed',
    reason: 'RunStorageExceeded',
    message: expect.stringContaining("a run's storage budget is 2 MiB"),
  });
  expect(await space.names('runblobs')).toEqual([]);
  await expect.poll(() => space.jobs()).toEqual([]);
});

it('starts no step or run while storage is full, even after a leader change, and continues once space is freed', async ({
  space,
  serve,
  expect,
}) => {
  const first = createGate();
  const model = await serve(({ prompt }) => {
    if (prompt.includes('HOG')) return noise('hog', 700 * KiB);
    return prompt.includes('FIRST') ? first.opened.then(() => 'one') : 'two';
  });
  const steps = [
    { id: 'a', description: 'FIRST' },
    { id: 'b', dependsOn: ['a'], description: 'SECOND' },
  ];
  await space.apply(workflow('chain', { ...modelSpec, steps }));
  await expect.poll(() => model.requests.length).toBe(1);
  const hogs: string[] = [];
  while ((await storeBytes()) < budget) {
    hogs.push(`hog-${hogs.length}`);
    await space.run(hogs.at(-1)!, saying('HOG'));
  }

  first.open();
  await space.apply(workflow('late', saying('LATE')));
  const waiting = () => Promise.all(['chain', 'late'].map((name) => getRunStatus(space, name)));
  const asExpected = [
    { phase: 'Blocked', reason: 'StorageFull', progress: '1/2' },
    { phase: 'Pending', reason: 'StorageFull' },
  ];
  await expect.poll(waiting).toMatchObject(asExpected);
  await expect
    .poll(async () => (await space.events()).filter((each) => each.startsWith('StorageFull')).length)
    .toBeGreaterThanOrEqual(2);

  await replaceLeader();
  expect(await storeBytes()).toBeGreaterThanOrEqual(Math.max(budget, await bytesIn(space)));
  expect(await metric(await leader(), 'skillwave_store_budget_bytes')).toBe(budget);
  expect(await waiting()).toMatchObject(asExpected);
  expect(model.requests).toHaveLength(1 + hogs.length);

  await space.kubectl(['delete', 'workflow', ...hogs]);
  await Promise.all([space.succeeded('chain'), space.succeeded('late')]);
  expect(await storeBytes()).toBeLessThan(budget);
});
