import { describe } from 'vitest';
import { noise } from '../support/noise.ts';
import { affectedSteps, getStepId, library, twentyReplies, twentySteps } from '../support/twenty-steps.ts';
import { workflow } from './harness/namespace.ts';
import { it, modelSpec } from './harness/test.ts';
import { createUser } from './harness/user.ts';

describe.concurrent('a rerun', () => {
  it('calls the model only for those of twenty steps that an edited skill affects', async ({
    space,
    serve,
    cli,
    folder,
    expect,
  }) => {
    const model = await serve(twentyReplies);
    const json = async (...args: string[]) => {
      const { stdout, stderr } = await cli([...args, '-o', 'json']);
      expect(stdout, stderr).not.toBe('');
      return JSON.parse(stdout);
    };
    const catalogMaps = () => space.names('configmaps', 'skillwave.dev/part!=snapshot');
    await cli(['catalog', 'push', folder(library('EDITION_1'))]);
    await space.run('first', { ...modelSpec, pods: 'Shared', steps: twentySteps });
    expect(model.requests.splice(0)).toHaveLength(20);

    const [candidate, before] = [['--catalog', folder(library('EDITION_2'))], await catalogMaps()];
    const { totals } = await json('rerun', 'first', ...candidate, '--dry-run');
    expect(totals).toMatchObject({ run: { steps: 2 }, maybe: { steps: 4 }, reuse: { steps: 14 } });
    const second = await json('rerun', 'first', ...candidate, '--watch');
    expect(model.requests.splice(0).map(getStepId).sort()).toEqual(affectedSteps);
    expect(second).toMatchObject({ phase: 'Succeeded', rerunOf: 'first', usage: { inputTokens: 40 } });
    expect(await catalogMaps()).toEqual(before);

    // The cluster's catalog still has the first edition. The second is pushed below.
    await space.run('same', { rerun: { of: 'first' } });
    expect([model.requests.length, await space.pods('same')]).toEqual([0, []]);
    await cli(['catalog', 'push', candidate[1]!]);
    await space.run('pushed', { rerun: { of: 'same' } });
    expect(model.requests.map(getStepId).sort()).toEqual(affectedSteps);
  });

  it('created with kubectl needs approval to run a script again, and survives deletion of the original run', async ({
    space,
    serve,
    cli,
    folder,
    expect,
  }) => {
    const large = noise('rerun', 40_000);
    const model = await serve(() => large);
    const steps = [
      { id: 'write', description: 'Write.' },
      { id: 'ship', run: 'echo shipped' },
    ];
    await space.run('first', { ...modelSpec, steps });
    await space.apply(
      workflow('second', { rerun: { of: 'first', from: ['ship'] } }),
      workflow('early', { rerun: { of: 'absent' } }),
    );
    const statusOf = async (name: string) => (await space.get(name)).status;
    await expect.poll(() => statusOf('early')).toMatchObject({ phase: 'Pending', reason: 'PastRunMissing' });
    await expect
      .poll(() => statusOf('second'))
      .toMatchObject({ phase: 'Blocked', reason: 'AwaitingApproval', progress: '1/2' });

    await space.kubectl(['delete', 'workflow', 'first']);
    await cli(['approve', 'second', 'ship']);
    expect((await space.succeeded('second')).output).toContain('shipped');
    expect((await cli(['output', 'second', 'write'])).stdout.trim()).toBe(large);

    const editor = await createUser({ space, folder }, 'editor', ['skillwave-edit']);
    const blind = await editor.cli(['rerun', 'second', '--watch']);
    expect([blind.status, model.requests.length], blind.stderr).toEqual([0, 1]);
    expect(blind.stderr).toContain("what will run can't be predicted");
  });
});
