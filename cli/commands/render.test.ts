import { join } from 'node:path';
import { expect, it } from 'vitest';
import { repository } from '../../tests/support/paths.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { fakeTerminal } from '../../tests/support/terminal.ts';
import { manifestText } from '../../tests/support/workflow.ts';
import { renderCommand } from './preview.ts';

const render = renderCommand.action;

const threeWaves = join(repository, 'config/workflows/three_waves.yaml');

async function rendered(file: string, options = {}) {
  const terminal = fakeTerminal();
  return { status: await render(file, options, terminal), ...terminal.printed };
}

function renderSpec(spec: string | object, options = {}) {
  const folder = scratch({
    'catalog/agent_skills/list.yaml': `agent_skills:
  - {id: brief, description: Keeps it short, content: {body: "Be brief, {a}."}}
  - {id: audit, description: Audits, required_env: [DB_URL], content: {body: Audit.}}`,
    'w.yaml': manifestText(spec),
  });
  return rendered(join(folder, 'w.yaml'), { catalog: [join(folder, 'catalog')], ...options });
}

it('gives the StepSpec, the prompt with inputs as they were typed, and what was loaded', async () => {
  const spec = `
inputs: {a: 20261225, b: 0.5, c: 1.10, d: 007}
agents: [{id: poet, type: echo, role: "Poet {d}"}]
steps: [{id: a, agent: poet, skills: [brief], description: 'Give {"ok": true} for {a} {b} {c} {d}'}]`;
  const { steps } = JSON.parse((await renderSpec(spec, { output: 'json' })).stdout);
  expect(steps).toMatchObject([
    {
      spec: { id: 'a', agent: 'poet', skills: ['brief'] },
      prompt: {
        system: expect.stringContaining('Poet 007'),
        user: expect.stringMatching(/^Give \{"ok": true\} for 20261225 0\.5 1\.10 007\n[^]*\nBe brief, \{a\}\.$/),
        loaded: [{ skill: 'brief', why: 'named by the step', state: 'whole' }],
      },
    },
  ]);
});

it('prints only the requested step, with the same prompt as in its JSON', async () => {
  const { stdout } = await rendered(threeWaves, { step: 'review' });
  const { steps } = JSON.parse((await rendered(threeWaves, { step: 'review', output: 'json' })).stdout);
  expect(stdout.match(/^══.*/gm)).toEqual(['══ Step review (wave 2, after summarize)']);
  expect(stdout).toMatch(/^pr_review +body +whole +[\d,]+ +named by the step$/m);
  expect(stdout).toContain(steps[0].prompt.user);
  expect(steps[0].prompt.user).toContain('<the output of step summarize>');
});

it('refuses a step that the workflow lacks', async () => {
  await expect(rendered(threeWaves, { step: 'reveiw' })).rejects.toThrow('no step "reveiw". Did you mean "review"?');
});

it('shows the other steps if an unmet requirement leaves one without a prompt', async () => {
  const steps = [
    { id: 'a', description: 'First.', skills: ['audit'] },
    { id: 'b', description: 'Second.' },
  ];
  expect(await renderSpec({ model: 'echo', steps })).toEqual({
    status: 2,
    stdout: expect.stringMatching(/No prompt[^]*Second\./),
    stderr: expect.stringMatching(/^error: step "a".*DB_URL/),
  });
});

it("shows a goal's planning prompt, which has descriptions and no body", async () => {
  const { stdout } = await renderSpec({ model: 'openai/big', inputs: { x: 'tea' }, goal: 'Write on {x}.' });
  expect(stdout).toMatch(/Keeps it short[^]*Write on tea\./);
  expect(stdout).not.toContain('Be brief');
});

it('shows a script as written, and neither the checkout nor the patch', async () => {
  const spec = {
    workspace: { git: { url: 'https://git.test/a' } },
    steps: [{ id: 'a', run: 'echo "$INPUT_WHO"', image: 'busybox' }],
  };
  const { stdout, stderr } = await renderSpec(spec, { input: ['who=me'] });
  expect(stdout).toMatch(/^══ Step a \(wave 1\)[^]*image: busybox[^]*── Script\necho "\$INPUT_WHO"\n$/);
  expect(stderr).toBe('');
});

it('keeps a prompt exact in a pipe, and sanitizes it on a terminal', async () => {
  const description = 'Say \u001B]0;title\u0007 hello.';
  const file = join(
    scratch({ 'w.yaml': manifestText({ model: 'echo', steps: [{ id: 'a', description }] }) }),
    'w.yaml',
  );
  expect((await rendered(file)).stdout).toContain(description);
  const terminal = fakeTerminal();
  await render(file, {}, { ...terminal, stdout: Object.assign(terminal.stdout, { isTTY: true }) });
  expect(terminal.printed.stdout).toContain('Say  hello.');
});
