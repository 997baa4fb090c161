import { describe } from 'vitest';
import { catalogMap, skillEntry, template, workflow } from './harness/namespace.ts';
import { createGate, it, echoSpec, modelSpec } from './harness/test.ts';

const diamond = {
  ...modelSpec,
  inputs: { topic: 'the $(HOME) of {braces}' },
  steps: [
    { id: 'top', skills: ['echo_skill'], description: 'TOP {topic}' },
    { id: 'side_1', dependsOn: ['top'], skills: ['left'], description: 'LEFT' },
    { id: 'side-1', dependsOn: ['top'], skills: ['right'], description: 'RIGHT' },
    { id: 'bottom', dependsOn: ['side_1', 'side-1'], description: 'BOTTOM' },
  ],
};
const getTaskName = (prompt: string) => /TOP|LEFT|RIGHT|BOTTOM/.exec(prompt)![0].toLowerCase();

describe.concurrent('a Workflow applied with kubectl', () => {
  it('keeps the nulls of an output schema, also from a template', async ({ space, expect }) => {
    const outputSchema = { properties: { error: { const: null } } };
    const steps = [{ id: 'check', run: `echo '{"error": "disk full"}'`, outputSchema, retries: 0 }];
    await space.apply(
      template('checked', { steps }),
      workflow('own', { steps }),
      workflow('inherited', { templateRef: { name: 'checked' } }),
    );
    for (const name of ['own', 'inherited']) {
      expect(await space.finished(name)).toMatchObject({ phase: 'Failed', steps: [{ reason: 'OutputInvalid' }] });
    }
  });

  it('runs a diamond under the restricted standard, with skill text in prompts alone', async ({
    space,
    serve,
    expect,
  }) => {
    const sides = createGate();
    const model = await serve(async ({ prompt }) => {
      if (['left', 'right'].includes(getTaskName(prompt))) await sides.opened;
      return `result of ${getTaskName(prompt)}`;
    });
    const skills = {
      'left.yaml': skillEntry('left', 'PORT_TEXT'),
      'right.yaml': skillEntry('right', 'STARBOARD_TEXT'),
    };
    await space.apply(catalogMap('skills', skills), workflow('diamond', diamond));

    // Both sides are in flight at once.
    await expect.poll(() => model.requests.length).toBe(3);
    const during = await space.kubectl(['get', 'workflows,jobs,pods', '-o', 'json']);
    expect((await space.pods('diamond')).length).toBeGreaterThanOrEqual(2);
    sides.open();
    await space.kubectl(['wait', '--for=condition=Complete', 'workflow/diamond', '--timeout=90s']);
    const after = await space.kubectl(['get', 'workflows,jobs,pods,events', '-o', 'json']);

    const prompts = Object.fromEntries(model.requests.map(({ prompt }) => [getTaskName(prompt), prompt]));
    expect(model.requests).toHaveLength(4);
    expect(prompts.top).toContain('TOP the $(HOME) of {braces}');
    expect(prompts.top).toContain('SKILL_ECHO_OK');
    expect(prompts.left).toContain('PORT_TEXT');
    expect(prompts.left).not.toContain('STARBOARD_TEXT');
    expect(prompts.right).toContain('STARBOARD_TEXT');
    expect(prompts.bottom).toMatch(/result of left[^]*result of right/);
    expect((during + after).match(/.*(SKILL_ECHO_OK|PORT_TEXT|STARBOARD_TEXT).*/)?.[0]).toBeUndefined();

    const { status } = await space.get('diamond');
    expect(status).toMatchObject({ phase: 'Succeeded', output: 'result of bottom' });
    expect(status?.waves).toHaveLength(3);
    expect(await space.kubectl(['get', 'swf'])).toMatch(/PHASE[^]*diamond +Succeeded/);
  });

  it('gives a worker limits and no Kubernetes credentials', async ({ space, serve, expect }) => {
    const reply = createGate();
    const model = await serve(() => reply.opened.then(() => 'done'));
    await space.apply(workflow('one', { ...modelSpec, steps: [{ id: 'a', description: 'Work.' }] }));
    await expect.poll(() => model.requests.length).toBe(1);
    const [[job], [pod]] = await Promise.all([space.jobs(), space.pods('one')]);
    reply.open();

    expect(job?.spec?.backoffLimit).toBe(0);
    expect(pod?.spec).toMatchObject({ serviceAccountName: 'default', automountServiceAccountToken: false });
    expect(pod?.spec?.containers[0]?.resources).toEqual({
      requests: { cpu: '50m', memory: '128Mi' },
      limits: { cpu: '2', memory: '512Mi' },
    });
    const tokens = pod?.spec?.volumes?.flatMap((v) => v.projected?.sources ?? []).filter((s) => s.serviceAccountToken);
    expect(tokens?.map((source) => source.serviceAccountToken?.audience)).toEqual(['skillwave']);
    await space.succeeded('one');
  });

  it('removes its Jobs when it has finished, and emits Events for its start and end', async ({ space, expect }) => {
    await space.run('tidy', { ...echoSpec, steps: [{ id: 'a', description: 'Work.' }] });
    await expect.poll(() => space.names('jobs,pods')).toEqual([]);
    const reasons = ['get', 'events', '--field-selector=involvedObject.name=tidy', '-o', 'jsonpath={.items[*].reason}'];
    await expect.poll(async () => (await space.kubectl(reasons)).split(' ').sort()).toEqual(['Started', 'Succeeded']);
  });

  it('fails at once on a permanent model error, with the condition Failed', async ({ space, serve, expect }) => {
    const model = await serve(() => ({ status: 401, body: { error: { message: 'No such key.' } } }));
    const steps = [
      { id: 'a', description: 'Work.' },
      { id: 'b', dependsOn: ['a'], description: 'More.' },
    ];
    await space.apply(workflow('refused', { ...modelSpec, steps }));
    await space.kubectl(['wait', '--for=condition=Failed', 'workflow/refused', '--timeout=90s']);
    expect((await space.state('refused')).text).toContain('No such key.');
    expect(model.requests).toHaveLength(1);
    await expect.poll(() => space.kubectl(['get', 'events', '--field-selector=type=Warning'])).toContain('refused');
  });

  it('delivers an output of 8 MiB of multibyte text intact, and names the limit for a larger one', async ({
    space,
    serve,
    cli,
    expect,
  }) => {
    // Sixteen bytes a line, and no two lines alike, so that it can't be compressed into one blob.
    const line = (n: number) => `é界🌊${(Math.imul(n, 2654435761) >>> 0).toString(36).padStart(7, '0')}`;
    const output = Array.from({ length: 2 ** 19 }, (_, n) => line(n)).join('');
    expect(Buffer.byteLength(output)).toBe(8 * 2 ** 20);
    await serve(({ prompt }) => (prompt.includes('OVER') ? `${output}!` : output));
    await space.apply(workflow('over', { ...modelSpec, steps: [{ id: 'a', description: 'OVER' }] }));

    const status = await space.run('full', { ...modelSpec, steps: [{ id: 'a', description: 'FULL' }] });
    expect(Buffer.byteLength(status.output!)).toBeLessThanOrEqual(1024);
    expect(status.output).not.toContain('\uFFFD');
    expect((await cli(['output', 'full'])).stdout === output).toBe(true);

    expect((await space.finished('over')).phase).toBe('Failed');
    expect((await space.state('over')).text).toContain('8 MiB');
  });
});
