import { describe } from 'vitest';
import { workflow } from './harness/namespace.ts';
import type { TestNamespace } from './harness/namespace.ts';
import { createGate, it, echoSpec, modelSpec } from './harness/test.ts';

async function leftovers(space: TestNamespace) {
  const names = await space.names('jobs,pods,configmaps,runrecords,runblobs,runcommands');
  return names.filter((name) => name !== 'configmap/kube-root-ca.crt');
}

describe.concurrent('deleting', () => {
  it('a Job and its pod just after their result keeps the step succeeded', async ({ space, serve, cli, expect }) => {
    const [first, second] = [createGate(), createGate()];
    const model = await serve(({ prompt }) =>
      prompt.includes('SECOND') ? second.opened.then(() => 'two') : first.opened.then(() => 'one'),
    );
    const steps = [
      { id: 'a', description: 'FIRST' },
      { id: 'b', dependsOn: ['a'], description: 'SECOND' },
    ];
    await space.apply(workflow('chain', { ...modelSpec, steps }));
    await expect.poll(() => model.requests.length).toBe(1);
    const job = await space.jobOf('a');

    first.open();
    await expect.poll(() => model.requests.length, { interval: 5 }).toBe(2);
    await space.kubectl(['delete', 'job', job, '--cascade=foreground', '--ignore-not-found']);
    second.open();

    await space.succeeded('chain');
    expect(model.requests).toHaveLength(2);
    expect(JSON.parse((await cli(['get', 'chain', '-o', 'json'])).stdout).steps).toMatchObject([
      { id: 'a', phase: 'Succeeded', attempts: 1, output: 'one' },
      { id: 'b', phase: 'Succeeded', attempts: 1, output: 'two' },
    ]);
  });

  it('a run with a name of 253 characters leaves nothing behind', async ({ space, expect }) => {
    const name = Array.from({ length: 4 }, () => 'n'.repeat(63))
      .join('.')
      .slice(0, 253);
    // Too long and too irregular for a record, so the run has blobs too.
    const description = Array.from({ length: 9000 }, (_, n) => Math.imul(n, 2654435761).toString(36)).join(' ');
    await space.run(name, { ...echoSpec, steps: [{ id: 'a', skills: ['echo_skill'], description }] });
    expect(await space.names('runblobs')).not.toEqual([]);

    await space.kubectl(['delete', 'workflow', name]);
    await expect.poll(() => leftovers(space)).toEqual([]);
  });

  it('a run during a model call stops it, and a new run with the same name inherits nothing', async ({
    space,
    serve,
    expect,
  }) => {
    const old = createGate();
    const model = await serve(({ prompt }) => {
      const edition = /OLD|NEW/.exec(prompt)![0];
      return prompt.includes('OLD second') ? old.opened.then(() => 'late') : `${edition} result`;
    });
    const spec = (edition: string) => ({
      ...modelSpec,
      steps: [
        { id: 'a', description: `${edition} first` },
        { id: 'b', dependsOn: ['a'], description: `${edition} second` },
      ],
    });
    await space.apply(workflow('again', spec('OLD')));
    await expect.poll(() => model.requests.length).toBe(2);

    await space.kubectl(['delete', 'workflow', 'again']);
    await space.apply(workflow('again', spec('NEW')));
    old.open();

    expect((await space.succeeded('again')).output).toBe('NEW result');
    expect(model.requests.slice(2).map(({ prompt }) => prompt.match(/(OLD|NEW) \w+/g))).toEqual([
      ['NEW first'],
      ['NEW second', 'NEW result'],
    ]);
    await space.kubectl(['delete', 'workflow', 'again']);
    await expect.poll(() => leftovers(space)).toEqual([]);
  });
});
