import { afterAll } from 'vitest';
import { KiB } from '../../core/limits.ts';
import { noise } from '../support/noise.ts';
import { install, replaceLeader, upgrade } from './harness/release.ts';
import { bytesIn, getRunStatus } from './harness/storage.ts';
import { it, modelSpec } from './harness/test.ts';

afterAll(install);

it('expires only checkpoints, across a leader change, and cleans up a run deleted while no controller ran', async ({
  space,
  serve,
  cli,
  expect,
}) => {
  const large = noise('large', 100 * KiB);
  const reasoning = noise('thoughts', 600 * KiB);
  await serve(({ prompt }) =>
    prompt.includes('LARGE') ? { text: large, reasoning } : { text: 'short', reasoning: 'INLINE THOUGHT' },
  );
  const steps = [
    { id: 'small', description: 'SMALL' },
    { id: 'large', description: 'LARGE' },
  ];
  await Promise.all(['old', 'gone'].map((name) => space.run(name, { ...modelSpec, steps })));
  const report = (await cli(['get', 'old', '-o', 'json'])).stdout;
  const before = (await getRunStatus(space, 'old'))!;
  expect((await cli(['logs', 'old'])).stdout).toContain('INLINE THOUGHT');

  await upgrade('replicas=0');
  const ofGone = () => space.names('runrecords,runblobs', 'skillwave.dev/workflow=gone');
  const objects = await ofGone();
  expect(objects).not.toEqual([]);
  // Remove the owner references, so that the controller must delete these objects. `--cascade=orphan` is unreliable
  // here: it misses objects that the garbage collector hasn't seen yet, as after an outage, and those are then deleted.
  await space.kubectl(['patch', ...objects, '--type=merge', '-p', '{"metadata": {"ownerReferences": null}}']);
  await space.kubectl(['delete', 'workflow', 'gone']);
  expect(await ofGone()).toEqual(objects);
  await upgrade('replicas=2,storage.checkpointRetention=1s');
  await expect.poll(ofGone).toEqual([]);

  await expect.poll(() => space.names('runrecords', 'skillwave.dev/sequence=0')).toHaveLength(1);
  await replaceLeader();
  await expect.poll(async () => (await getRunStatus(space, 'old'))?.storage?.checkpointsExpired).toBe(true);

  expect(await space.names('runrecords')).toHaveLength(1);
  expect(await space.kubectl(['get', 'runrecords', '-o', 'json'])).not.toContain('INLINE THOUGHT');
  const after = (await getRunStatus(space, 'old'))!;
  expect(after).toEqual({ ...before, storage: after.storage });
  expect(after.storage!.bytes).toBeLessThan(before.storage!.bytes / 5);
  expect(after.storage!.bytes / (await bytesIn(space))).toBeCloseTo(1, 1);
  expect((await cli(['output', 'old'])).stdout).toBe(large);
  expect(JSON.parse((await cli(['get', 'old', '-o', 'json'])).stdout)).toEqual(JSON.parse(report));
  expect((await cli(['logs', 'old'])).stdout).toMatch(/transcript has expired/);
});
