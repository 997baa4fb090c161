import * as feature from '../support/build-feature.ts';
import { startGitServer } from '../support/git-server.ts';
import { cluster } from './harness/kubectl.ts';
import { workflow } from './harness/namespace.ts';
import { createGate, it, modelSpec } from './harness/test.ts';

it.concurrent(
  'runs the shipped example to its pushed branch',
  async ({ space, serve, cli, expect, onTestFinished }) => {
    const server = await startGitServer({ host: cluster.host, password: feature.password, files: feature.project });
    onTestFinished(() => server.close());
    await serve(feature.scriptedTeam());
    for (const [name, stringData] of Object.entries(feature.secrets)) {
      await space.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name }, stringData });
    }

    expect(await cli(['submit', feature.example, ...feature.inputsFor(server)])).toMatchObject({ status: 0 });
    const [{ metadata } = { metadata: {} }] = await space.list('workflows');
    await space.succeeded(metadata.name!);

    const { files } = feature;
    expect(feature.pushedBranch(server)).toEqual({ parent: server.git('rev-parse', 'main'), files });
    const { steps } = JSON.parse((await cli(['get', metadata.name!, '-o', 'json'])).stdout);
    expect(steps).toContainEqual(expect.objectContaining({ id: 'integrate', attempts: 2 }));
    expect((await cli(['output', metadata.name!, '--patch'])).stdout).toContain(`+${feature.fixedCode}`);
    expect(await space.kubectl(['get', 'workflows,runrecords,jobs,events', '-o', 'json'])).not.toContain(
      feature.password,
    );
  },
);

it.concurrent(
  'prints the changes so far of a failed run, whose later steps began from snapshots',
  async ({ space, cli, expect }) => {
    const steps = [1, 2, 3, 4, 5].map((n) => ({
      id: `s${n}`,
      dependsOn: n > 1 ? [`s${n - 1}`] : [],
      retries: 0,
      run: `seq ${n}00000 ${n}10000 > big; echo ${n} >> log; test ${n} -lt 5`,
    }));
    await space.apply(workflow('so-far', { workspace: {}, steps }));
    await space.finished('so-far');
    const { stdout } = await cli(['output', 'so-far', '--patch']);
    expect(stdout).toContain('@@ -0,0 +1,10001 @@\n+400000\n');
    expect(stdout).toContain('@@ -0,0 +1,4 @@\n+1\n+2\n+3\n+4\n');
  },
);

it.concurrent(
  'names the files and steps of a conflict, and of a change outside the scope',
  async ({ space, expect }) => {
    const writers = ['a', 'b'].map((id) => ({ id, run: `echo ${id} > file.txt` }));
    await space.apply(
      workflow('conflict', { workspace: {}, steps: writers }),
      workflow('scope', { workspace: {}, steps: [{ id: 'stray', scope: ['src'], run: 'echo x > README.md' }] }),
    );
    const messageOf = async (name: string) =>
      (await space.finished(name)).conditions?.find(({ type }) => type === 'Failed')?.message;
    expect(await messageOf('conflict')).toContain('"file.txt" (steps "a" and "b")');
    expect(await messageOf('scope')).toContain('Step "stray" changed "README.md", outside its scope ("src")');
  },
);

it.concurrent('resumes with its files when a pod is killed mid-edit', async ({ space, serve, cli, expect }) => {
  const killed = createGate();
  const commands = [
    String.raw`echo one >> log.txt; printf '\0\377' > data.bin; ln -s log.txt link`,
    'echo two >> log.txt; chmod +x data.bin; mv link renamed',
    'echo three >> log.txt; test -x data.bin && echo "STATE $(xargs < renamed)$(od -An -tx1 data.bin)"',
  ];
  const model = await serve(async ({ turn }) => {
    if (turn === 3) await killed.opened;
    const command = commands[turn - 1];
    return command ? { calls: [{ name: 'shell', input: { command } }] } : 'done';
  });
  const steps = [{ id: 'edit', retries: 0, tools: ['shell'], description: 'Edit.' }];
  await space.apply(workflow('killed', { ...modelSpec, workspace: {}, steps }));
  await expect.poll(() => model.requests.length, { timeout: 120_000 }).toBe(3);

  await space.kubectl(['delete', 'pods', '-l', 'skillwave.dev/workflow=killed', '--grace-period=0', '--force']);
  await expect.poll(() => model.requests.length, { timeout: 120_000 }).toBe(4);
  killed.open();

  await space.succeeded('killed');
  expect(model.requests.map(({ turn }) => turn)).toEqual([1, 2, 3, 3, 4]);
  expect(model.requests[4]?.text).toContain('STATE one two three 00 ff');
  expect((await cli(['output', 'killed', '--patch'])).stdout).toContain('+one\n+two\n+three\n');
});
