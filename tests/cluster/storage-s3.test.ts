import { afterAll, beforeAll, describe } from 'vitest';
import { KiB } from '../../core/limits.ts';
import { noise } from '../support/noise.ts';
import { seaweedBinary, startSeaweed, type Seaweed } from '../support/seaweed.ts';
import { cluster } from './harness/kubectl.ts';
import { workflow } from './harness/namespace.ts';
import { install, upgrade } from './harness/release.ts';
import { getRunStatus, switchToS3 } from './harness/storage.ts';
import { createGate, it, modelSpec } from './harness/test.ts';
import { createUser } from './harness/user.ts';

const [earlier, later] = [noise('earlier', 20 * KiB), noise('later', 300 * KiB)];
const single = { ...modelSpec, steps: [{ id: 'only', description: 'LATER' }] };

describe.skipIf(!seaweedBinary)('with S3 (needs SKILLWAVE_WEED)', () => {
  let s3: Seaweed;
  beforeAll(async () => void (s3 = await startSeaweed(cluster.host)));
  afterAll(() => install().finally(() => s3.close()));

  it('runs started before the switch to S3 continue, and only users who may read outputs can read them', async ({
    space,
    serve,
    folder,
    expect,
  }) => {
    const switched = createGate();
    const model = await serve(({ prompt }) => {
      if (prompt.includes('WAIT')) return switched.opened.then(() => 'waited');
      return prompt.includes('LATER') ? later : earlier;
    });
    const steps = [
      { id: 'before', description: 'EARLIER' },
      { id: 'during', dependsOn: ['before'], description: 'WAIT' },
      { id: 'after', dependsOn: ['before', 'during'], description: 'LATER' },
    ];
    await space.apply(workflow('across', { ...modelSpec, steps }));
    await expect.poll(() => model.requests.length).toBe(2);

    await switchToS3(s3);
    // List them only now, because a worker calls the model without waiting for its prompt to be stored.
    const inEtcd = await space.names('runblobs');
    switched.open();
    await space.succeeded('across');

    expect(model.requests).toHaveLength(3);
    expect(model.requests[2]!.prompt).toContain(earlier);
    const added = (await space.names('runblobs')).filter((name) => !inEtcd.includes(name));
    expect(added).toEqual([expect.stringMatching(/-key-0$/)]);
    expect((await getRunStatus(space, 'across'))!.storage!.bytes).toBeLessThan(later.length);

    const reader = await createUser({ space, folder }, 'reader', ['skillwave-view', 'skillwave-outputs']);
    const viewer = await createUser({ space, folder }, 'viewer', ['skillwave-view']);
    expect(await reader.cli(['output', 'across', 'before'])).toMatchObject({ status: 0, stdout: earlier });
    expect(await reader.cli(['output', 'across'])).toMatchObject({ status: 0, stdout: later });
    expect((await reader.cli(['logs', 'across', 'after'])).stdout).toContain(later);
    expect(JSON.parse((await reader.cli(['get', 'across', '-o', 'json'])).stdout).output).toBe(later);
    const refused = await viewer.cli(['output', 'across']);
    expect([refused.status === 0, refused.stdout]).toEqual([false, '']);

    const { uid } = (await space.get('across')).metadata;
    expect(await s3.keys(`team/a/runs/${space.name}/${uid}/`)).not.toEqual([]);
    await space.kubectl(['delete', 'workflow', 'across']);
    await expect.poll(() => s3.keys(`${uid}/`)).toEqual([]);
  });

  it('an outage is a visible wait that repeats no call', async ({ space, serve, cli, expect }) => {
    const model = await serve(() => later);
    s3.setCut(true);
    await space.apply(workflow('patient', single));
    await expect
      .poll(() => getRunStatus(space, 'patient'))
      .toMatchObject({ reason: 'StorageUnavailable', message: expect.stringContaining('s3://runs/team/a/') });
    await expect.poll(async () => (await space.events()).join()).toContain('StorageUnavailable');

    s3.setCut(false);
    await space.succeeded('patient');
    expect(model.requests).toHaveLength(1);
    expect((await cli(['output', 'patient'])).stdout).toBe(later);

    s3.setCut(true);
    expect((await cli(['output', 'patient'])).stderr).toContain("S3 can't be used");
    s3.setCut(false);
  });

  it('checkpoints expire there too, and a run deleted while no controller ran leaves nothing', async ({
    space,
    serve,
    cli,
    expect,
  }) => {
    await serve(() => later);
    await Promise.all(['old', 'gone'].map((name) => space.run(name, single)));
    const [old, gone] = await Promise.all(['old', 'gone'].map(async (name) => (await space.get(name)).metadata.uid));
    expect(await s3.keys(`${old}/`)).toHaveLength(2);

    await upgrade('replicas=0');
    await space.kubectl(['delete', 'workflow', 'gone']);
    await upgrade('replicas=2,storage.checkpointRetention=1s');

    await expect.poll(() => s3.keys(`${old}/`)).toHaveLength(1);
    expect((await cli(['output', 'old'])).stdout).toBe(later);
    await expect.poll(() => s3.keys(gone)).toEqual([]);
  });
});
