import { describe } from 'vitest';
import { workflow } from './harness/namespace.ts';
import { echoSpec, it, modelSpec } from './harness/test.ts';
import { createUser } from './harness/user.ts';

describe.concurrent('the CLI on a cluster', () => {
  it('submits a template, exits 3 at its approval, and serves an approver who may not read the log', async ({
    space,
    cli,
    folder,
    expect,
  }) => {
    const steps = [{ id: 'ship', approval: 'Ship {what}?' }];
    await space.apply({ ...workflow('release', { inputs: { what: null }, steps }), kind: 'WorkflowTemplate' });
    const refusals = [['relase'], ['release'], ['release', '--input', 'wat=x']];
    expect(await Promise.all(refusals.map((args) => cli(['submit', '--template', ...args])))).toMatchObject(
      ['Did you mean "release"?', 'requires the input "what"', 'no input "wat"'].map((text) => ({
        status: 2,
        stderr: expect.stringContaining(text),
      })),
    );
    const submitted = await cli(['submit', '--template', 'release', '--input', 'what=1.10', '--watch', '-o', 'json']);
    const { name, message } = JSON.parse(submitted.stdout);
    expect([submitted.status, message]).toEqual([3, 'step "ship": Ship 1.10?']);
    expect(await space.names('workflows')).toEqual([expect.stringMatching(/\/release-\w+$/)]);

    const approver = await createUser({ space, folder }, 'approver', ['skillwave-approver']);
    await expect.poll(async () => (await approver.cli(['list'])).stdout).toMatch(/Blocked \(AwaitingApproval\).*1\.10/);
    const [get, logs, output, cancel] = await Promise.all(
      ['get', 'logs', 'output', 'cancel'].map((command) => approver.cli([command, name])),
    );
    expect(get!.stdout).toMatch(
      new RegExp(`Ship 1.10[^]*Next: skillwave approve ${name} ship --wait 1 -n ${space.name}\n$`),
    );
    const lacksRole = { status: 1, stdout: '', stderr: expect.stringContaining('skillwave-outputs') };
    expect([logs, output]).toEqual([lacksRole, lacksRole]);
    expect(cancel).toMatchObject({ status: 1, stderr: expect.stringContaining('skillwave-edit') });
    const approved = await approver.cli(['approve', name, 'ship', '--note', 'Go', '--watch']);
    expect(approved).toMatchObject({ status: 0, stdout: `Approved by ${approver.user}: Go\n` });
    expect((await cli(['get', name])).stdout).toContain(`ship was approved by ${approver.user}: Go`);
  });

  it('raises a budget, suspends, resumes and answers', async ({ space, serve, cli, expect }) => {
    const { requests } = await serve(({ turn }) =>
      turn === 1 ? { calls: [{ name: 'ask', input: { question: 'Which port?' } }] } : 'served',
    );
    const steps = [{ id: 'a', tools: ['ask'], description: 'Serve.' }];
    await space.apply(workflow('ask', { ...modelSpec, budget: { tokens: 5 }, steps }));
    const session: [string[], number, string][] = [
      [['get', 'ask', '--watch'], 3, 'resume ask --budget tokens='],
      [['resume', 'ask', '--budget', 'tokens=900000', '--watch'], 3, 'Which port?'],
      [['suspend', 'ask'], 0, 'was suspended'],
      [['suspend', 'ask'], 2, 'suspended already'],
      [['resume', 'ask'], 0, 'was resumed'],
      [['answer', 'ask', 'a', '8080', '--watch'], 0, 'ask succeeded'],
    ];
    for (const [args, status, text] of session)
      expect(await cli(args)).toMatchObject({ status, stderr: expect.stringContaining(text) });
    expect(requests.map(({ text }) => text.includes('8080'))).toEqual([false, true]);
  });

  it('makes one run of a template in a file, and keeps no template', async ({ space, cli, expect }) => {
    const spec = { ...echoSpec, inputs: { what: null }, steps: [{ id: 'a', description: 'Say {what}.' }] };
    const input = JSON.stringify({ ...workflow('say', spec), kind: 'WorkflowTemplate' });
    expect((await cli(['submit', '-'], { input })).status).toBe(2);
    const ran = await cli(['submit', '-', '--input', 'what=hello', '--watch'], { input });
    expect(ran).toMatchObject({ status: 0, stdout: expect.stringContaining('Say hello.') });
    expect(await space.names('workflows,workflowtemplates')).toEqual([
      expect.stringMatching(/^workflow\..*\/say-\w+$/),
    ]);
  });
});
