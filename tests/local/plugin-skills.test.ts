import { expect, it } from 'vitest';
import { setUpLocalCli, modelSpec } from '../support/local.ts';
import { skillMd } from '../support/skills.ts';

const library = {
  'p/scripts/x.sh': '. "$(dirname "$0")/words.sh"; echo "$WORD from the plugin"',
  'p/scripts/words.sh': 'WORD=hello',
  'p/scripts/z.mjs': 'console.log("node ran")',
  'p/skills/a/scripts/own.sh': 'sh "$CLAUDE_PLUGIN_ROOT/scripts/x.sh" | tr a-z A-Z',
  'p/skills/other/SKILL.md': skillMd('other'),
  'p/skills/other/scripts/y.sh': 'echo from the other skill',
  'p/skills/other/top.sh': 'echo from beside its SKILL.md',
};

async function machineWith(skills: Record<string, string>, reply?: Parameters<typeof setUpLocalCli>[0]) {
  const machine = await setUpLocalCli(reply);
  for (const [path, text] of Object.entries(library)) machine.file(`library/${path}`, text);
  for (const [id, body] of Object.entries(skills)) machine.file(`library/p/skills/${id}/SKILL.md`, skillMd(id, body));
  const run = (step: object) =>
    machine.run(
      'run',
      machine.workflow({ ...modelSpec, steps: [{ id: 's', ...step }] }),
      '--catalog',
      'library',
      '--allow-shell',
    );
  return { ...machine, cli: machine.run, run };
}

it("runs a skill's commands as its prompt gives them: the plugin's, its own and another skill's", async () => {
  const commands = [
    'sh ${CLAUDE_PLUGIN_ROOT}/scripts/x.sh',
    'node "${CLAUDE_PLUGIN_ROOT}/scripts/z.mjs"',
    'sh ${CLAUDE_SKILL_DIR}/scripts/own.sh',
    'sh skills/other/scripts/y.sh',
    'sh ./skills/other/top.sh',
  ];
  const { run, requests } = await machineWith(
    { a: commands.map((line) => `RUN ${line}`).join('\n') },
    ({ prompt, turn }) => {
      const command = prompt.match(/(?<=^RUN ).*/gm)?.join('; ');
      return turn === 1 ? { calls: [{ name: 'shell', input: { command } }] } : 'Done.';
    },
  );
  const ran = await run({ skills: ['a'], tools: ['shell'], description: 'Do it.' });
  expect(ran).toMatchObject({ status: 0, stderr: expect.not.stringContaining('warning') });
  expect(requests[1]?.text).toMatch(
    /hello from the plugin[^]*node ran[^]*HELLO FROM THE PLUGIN[^]*from the other skill[^]*from beside its SKILL.md/,
  );
});

it('says where skills/ is, for such a path in a file that the agent reads from disk', async () => {
  const { run, requests, file } = await machineWith({ a: 'Follow guide.md.' }, ({ prompt, turn }) => {
    const folder = /starts with skills\/ means (\S+)\.$/m.exec(prompt)?.[1];
    const command = `sed "s|skills/|${folder}|" $SKILLWAVE_SKILLS/a/guide.md | sh`;
    return turn === 1 ? { calls: [{ name: 'shell', input: { command } }] } : 'Done.';
  });
  file('library/p/skills/a/guide.md', 'sh skills/other/top.sh');
  await run({ skills: ['a'], tools: ['shell'], description: 'Do it.' });
  expect(requests[1]?.text).toContain('from beside its SKILL.md');
});

it('sets the variables for a script step, with the files of all its skills in the plugin', async () => {
  const { run } = await machineWith({
    a: 'Run ${CLAUDE_SKILL_DIR}/scripts/own.sh',
    b: 'Run ${CLAUDE_PLUGIN_ROOT}/skills/other/scripts/y.sh',
  });
  const script = 'sh $CLAUDE_SKILL_DIR/scripts/own.sh; sh $CLAUDE_PLUGIN_ROOT/skills/other/scripts/y.sh';
  expect(await run({ skills: ['a', 'b'], run: script })).toMatchObject({
    status: 0,
    stdout: 'HELLO FROM THE PLUGIN\nfrom the other skill\n',
  });
});

it('lets read_skill open a path as the prompt gives it', async () => {
  const { run, requests } = await machineWith(
    { a: 'READ ${CLAUDE_PLUGIN_ROOT}/scripts/words.sh' },
    ({ prompt, turn }) =>
      turn === 1
        ? { calls: [{ name: 'read_skill', input: { id: 'a', path: /^READ (.*)/m.exec(prompt)?.[1] } }] }
        : 'Done.',
  );
  await run({ skills: ['a'], description: 'Do it.' });
  expect(requests[1]?.text).toContain('WORD=hello');
});

it('names a script that the library lacks, in lint and in the run', async () => {
  const { run, cli } = await machineWith({
    a: 'Run ${CLAUDE_PLUGIN_ROOT}/scripts/gone.py and skills/other/scripts/lost.py',
  });
  const missing = 'will not have: ${CLAUDE_PLUGIN_ROOT}/scripts/gone.py, skills/other/scripts/lost.py';
  expect((await cli('catalog', 'lint', 'library')).stdout).toContain(missing);
  expect((await run({ skills: ['a'], description: 'Do it.' })).stderr).toContain(missing);
});
