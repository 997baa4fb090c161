import { workflow } from './harness/namespace.ts';
import { it, onEcho } from './harness/test.ts';

it('says why a run waits while a quota refuses its log, and goes on once there is room', async ({ space, expect }) => {
  const hard = { 'count/runrecords.skillwave.dev': '0' };
  await space.apply({ apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name: 'no-records' }, spec: { hard } });
  await space.apply(workflow('cramped', { ...onEcho, steps: [{ id: 'only', description: 'Say this.' }] }));

  await expect.poll(async () => (await space.state('cramped')).text, { timeout: 60_000 }).toMatch(/LogUnwritable/);
  expect((await space.state('cramped')).text).toContain('no-records');
  expect(await space.jobs()).toEqual([]);

  await space.kubectl(['delete', 'resourcequota', 'no-records']);
  expect((await space.succeeded('cramped')).output).toContain('Say this.');
});
