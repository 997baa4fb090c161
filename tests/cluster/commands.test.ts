import { join } from 'node:path';
import { describe } from 'vitest';
import { catalogMap, skillEntry, workflow } from './harness/namespace.ts';
import { createGate, it, echoSpec, modelSpec } from './harness/test.ts';

const chain = [
  { id: 'draft', description: 'DRAFT about {topic}' },
  { id: 'polish', dependsOn: ['draft'], description: 'POLISH' },
];
const inputs = { topic: 'tides' };

describe.concurrent('against a cluster', () => {
  it('submit --watch runs a file, and list, get, output and logs read it after its pods are gone', async ({
    space,
    serve,
    cli,
    folder,
    expect,
  }) => {
    await serve(({ prompt }) => (prompt.includes('POLISH') ? 'The final text.' : 'The rough text.'));
    const file = join(
      folder({ 'essay.yaml': JSON.stringify(workflow('essay', { inputs, steps: chain })) }),
      'essay.yaml',
    );

    const submitted = await cli(['submit', file, '--input', 'topic=1.10', '--model', 'openai/test-model', '--watch']);
    expect(submitted).toMatchObject({ status: 0, stdout: 'The final text.\n' });
    expect(submitted.stderr).toMatch(/draft[^]*polish/);
    await expect.poll(() => space.pods()).toEqual([]);

    const { runs } = JSON.parse((await cli(['list', '-o', 'json'])).stdout);
    expect(runs).toMatchObject([{ name: expect.stringMatching(/^essay/), phase: 'Succeeded' }]);
    const { name } = runs[0];
    const run = JSON.parse((await cli(['get', name, '-o', 'json'])).stdout);
    expect(run).toMatchObject({ name, phase: 'Succeeded', output: 'The final text.', warnings: [] });
    expect(run.usage.inputTokens).toBeGreaterThan(0);
    expect(run.steps).toMatchObject([
      { id: 'draft', wave: 1, phase: 'Succeeded', health: 'Complete', attempts: 1, output: 'The rough text.' },
      { id: 'polish', wave: 2, phase: 'Succeeded', health: 'Complete', attempts: 1, output: 'The final text.' },
    ]);
    expect((await cli(['output', name, 'draft'])).stdout).toBe('The rough text.');
    expect((await cli(['logs', name, 'draft'])).stdout).toMatch(/DRAFT about 1\.10[^]*The rough text\./);
  });

  it('logs -f follows a live transcript to its end', async ({ space, serve, cli, expect }) => {
    const last = createGate();
    await serve(({ turn }) =>
      turn === 1
        ? { text: 'Looking it up.', calls: [{ name: 'read_skill', input: { id: 'notes' } }] }
        : last.opened.then(() => 'Found it.'),
    );
    const steps = [{ id: 'a', skillsOnDemand: ['notes'], description: 'Work.' }];
    const notes = catalogMap('mine', { 'notes.yaml': skillEntry('notes', 'The notes.') });
    await space.apply(notes, workflow('live', { ...modelSpec, steps }));

    // The last turn is answered only once the first has been printed.
    const onOutput = (stdout: string) => {
      if (stdout.includes('The notes.')) last.open();
    };
    const followed = await cli(['logs', 'live', 'a', '-f'], { onOutput });
    expect(followed.status).toBe(0);
    expect(followed.stdout.match(/Looking it up|The notes|Found it/g)).toEqual([
      'Looking it up',
      'The notes',
      'Found it',
    ]);
  });

  it('cancel stops a run and its pods, and retry keeps its finished steps', async ({ space, serve, cli, expect }) => {
    const polish = createGate();
    const model = await serve(({ prompt }) =>
      prompt.includes('POLISH') ? polish.opened.then(() => 'final') : 'rough',
    );
    await space.apply(workflow('essay', { ...modelSpec, inputs, steps: chain }));
    await expect.poll(() => model.requests.length).toBe(2);

    expect(await cli(['cancel', 'essay'])).toMatchObject({ status: 0 });
    expect((await space.finished('essay')).phase).toBe('Cancelled');
    await expect.poll(() => space.names('jobs,pods')).toEqual([]);

    polish.open();
    expect(await cli(['retry', 'essay'])).toMatchObject({ status: 0 });
    await space.kubectl(['wait', '--for=condition=Complete', 'workflow/essay', '--timeout=90s']);
    expect(model.requests.map(({ prompt }) => /DRAFT|POLISH/.exec(prompt)?.[0])).toEqual(['DRAFT', 'POLISH', 'POLISH']);
    expect(await cli(['retry', 'essay'])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('has succeeded'),
    });
  });

  it('submit --watch exits 1 on a failed run, and retry completes that run', async ({ space, serve, cli, expect }) => {
    let isKeyValid = false;
    await serve(() => (isKeyValid ? 'done' : { status: 401, body: { error: { message: 'No such key.' } } }));
    const input = JSON.stringify(workflow('essay', { ...modelSpec, inputs, steps: chain }));
    const submitted = await cli(['submit', '-', '--watch'], { input });
    expect(submitted).toMatchObject({ status: 1, stderr: expect.stringContaining('No such key.') });

    isKeyValid = true;
    const [run] = await space.names('workflows');
    expect(await cli(['retry', run!.split('/')[1]!])).toMatchObject({ status: 0 });
    await space.kubectl(['wait', '--for=condition=Complete', run!, '--timeout=90s']);
  });

  it('catalog push applies an edit to the next run', async ({ space, cli, folder, expect }) => {
    for (const edition of ['first', 'second']) {
      const library = folder({ 'agent_skills/house.yaml': skillEntry('house', `The ${edition} edition.`) });
      expect(await cli(['catalog', 'push', library, '--name', 'team'])).toMatchObject({ status: 0 });
      const spec = { ...echoSpec, catalog: 'team', steps: [{ id: 'a', skills: ['house'], description: 'Work.' }] };
      expect((await space.run(edition, spec)).output).toContain(`The ${edition} edition.`);
    }
    const { runs } = JSON.parse((await cli(['list', '-o', 'json'])).stdout);
    expect(runs.map(({ name }: { name: string }) => name)).toEqual(['second', 'first']);
  });

  it('a command on a run that does not exist exits 2, and names it', async ({ cli, expect }) => {
    for (const command of ['get', 'output', 'logs', 'cancel', 'retry']) {
      expect(await cli([command, 'ghost']), command).toMatchObject({
        status: 2,
        stderr: expect.stringContaining('ghost'),
      });
    }
  });
});
