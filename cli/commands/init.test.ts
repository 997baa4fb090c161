import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { setUpLocalCli } from '../../tests/support/local.ts';
import { repository } from '../../tests/support/paths.ts';
import { scratch, writeFiles } from '../../tests/support/scratch.ts';
import { fakeTerminal } from '../../tests/support/terminal.ts';
import { catalogLint } from './catalog.ts';
import { initCommand, STARTER_SCHEMA, STARTER_SKILL, buildStarterFiles, STARTER_WORKFLOW } from './init.ts';

const init = initCommand.action;

async function actionsIn(folder: string) {
  const terminal = fakeTerminal();
  expect(await init(folder, { output: 'json' }, terminal)).toBe(0);
  const { files } = JSON.parse(terminal.printed.stdout) as { files: { path: string; action: string }[] };
  return Object.fromEntries(files.map(({ path, action }) => [path.slice(folder.length + 1), action]));
}

it('creates a project in which the printed next steps work as shown, the first without a model', async () => {
  const user = await setUpLocalCli(() => ({ text: 'From the model.' }));
  const made = await user.run('init', "Ann's notes");
  const [enter, run, doctor, runOnModel] = made.stderr.match(/(?<=^ {2}).+/gm)!;
  const first = await user.shell(`${enter} && ${run}`);
  expect(first).toMatchObject({ status: 0, stdout: expect.stringContaining('Sort the changes under Breaking') });
  expect(first.stderr).not.toContain('warning');
  expect(user.requests).toEqual([]);
  const second = await user.shell(`${enter} && ${doctor} && ${runOnModel}`);
  expect(second).toMatchObject({ status: 0, stdout: expect.stringMatching(/0 errors, 0 warnings[^]*From the model/) });
});

it('references the published schema, which accepts the workflow and rejects a typo, and writes a skill that passes lint', async () => {
  const folder = scratch();
  await actionsIn(folder);
  const text = readFileSync(join(folder, STARTER_WORKFLOW), 'utf8');
  const schema = readFileSync(join(folder, /^# yaml-language-server: \$schema=(.+)/.exec(text)![1]!), 'utf8');
  expect(schema).toBe(readFileSync(join(repository, 'schemas/workflow.schema.json'), 'utf8'));
  const accepts = new Ajv({ strict: false }).compile(JSON.parse(schema));
  expect([accepts(parse(text)), accepts(parse(text.replace('dependsOn', 'dependOn')))]).toEqual([true, false]);
  const terminal = fakeTerminal();
  await catalogLint(join(folder, 'catalog'), {}, terminal);
  expect(terminal.printed.stdout).toContain('1 skill: 0 errors, 0 warnings.');
});

it("keeps a user's file, says so, and adds the rest", async () => {
  const folder = scratch({ [STARTER_WORKFLOW]: 'mine' });
  const terminal = fakeTerminal();
  await init(folder, {}, terminal);
  expect(terminal.printed.stdout).toMatch(/^kept +\S+workflow.yaml, which was there\. For the example, move it away/);
  expect(readFileSync(join(folder, STARTER_WORKFLOW), 'utf8')).toBe('mine');
  expect(await actionsIn(folder)).toEqual({
    [STARTER_WORKFLOW]: 'kept',
    [STARTER_SKILL]: 'unchanged',
    [STARTER_SCHEMA]: 'unchanged',
  });
});

it('recognizes its own file after a Windows editor has saved it', async () => {
  const folder = scratch({
    [STARTER_WORKFLOW]: `\uFEFF${(await buildStarterFiles())[STARTER_WORKFLOW]!.replaceAll('\n', '\r\n')}`,
  });
  expect(await actionsIn(folder)).toEqual({
    [STARTER_WORKFLOW]: 'unchanged',
    [STARTER_SKILL]: 'created',
    [STARTER_SCHEMA]: 'created',
  });
});

it('neither follows a symlink nor overwrites a folder', async () => {
  const folder = writeFiles(scratch(), { [`${STARTER_SCHEMA}/inside`]: '' });
  symlinkSync(join(folder, 'elsewhere'), join(folder, STARTER_WORKFLOW));
  expect(await actionsIn(folder)).toMatchObject({ [STARTER_WORKFLOW]: 'kept', [STARTER_SCHEMA]: 'kept' });
  expect(existsSync(join(folder, 'elsewhere'))).toBe(false);
});

it('writes nothing if a file is in the place of a folder', async () => {
  const folder = scratch({ catalog: 'a file' });
  await expect(init(folder, {}, fakeTerminal())).rejects.toThrow(/there is a file where the project needs a folder/);
  expect(existsSync(join(folder, STARTER_WORKFLOW))).toBe(false);
});
