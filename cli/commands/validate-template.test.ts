import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { scratch } from '../../tests/support/scratch.ts';
import { fakeTerminal } from '../../tests/support/terminal.ts';
import { manifestText } from '../../tests/support/workflow.ts';
import { convertCommand, renderCommand, validateCommand } from './preview.ts';

const convert = convertCommand.action;
const render = renderCommand.action;
const validate = validateCommand.action;

const spec = `
model: echo
workspace: {git: {url: '{repo}'}}
steps:
  - {id: list, run: 'ls "$INPUT_REPO"', when: 'int(inputs.depth) > 0'}
  - {id: each, dependsOn: [list], forEach: 'steps.list.output.split("\\n")', description: 'Read {item} of {repo}.'}
  - {id: ok, dependsOn: [each], approval: 'Merge into {repo}?'}
`;
const open = 'inputs: {repo: null, depth: null}';
const scheduled = "inputs: {repo: 'https://git.test/a.git', depth: '1'}\nschedule: {cron: '@daily'}";

async function ran(command: typeof validate, more: string, options = {}) {
  const text = manifestText(spec + more).replace('Workflow', 'WorkflowTemplate');
  const terminal = fakeTerminal();
  const status = await command(join(scratch({ 't.yaml': text }), 't.yaml'), options, terminal);
  return { status, ...terminal.printed };
}

it.each([open, scheduled])('passes a template, whatever inputs it leaves to its runs (%#)', async (more) => {
  expect(await ran(validate, more)).toEqual({ status: 0, stdout: 'test is valid: 3 steps in 3 waves.\n', stderr: '' });
});

it('counts an input that only an expression reads as used, and refuses one that the template lacks', async () => {
  expect((await ran(validate, open, { input: ['depth=2'] })).stderr).toBe('');
  await expect(ran(validate, open, { input: ['dept=2'] })).rejects.toThrow(/^--input: .*Did you mean "depth"/);
});

it('renders conditions, a fan without its list, and an approval', async () => {
  const { stdout } = await ran(render, open);
  expect(stdout).toContain('── Control flow\nwhen: int(inputs.depth) > 0\n');
  expect(stdout).toMatch(/forEach: steps.list.output[^]*Read \{item\} of \{repo\}\./);
  expect(stdout).not.toContain('<the output of step list>');
  expect(stdout).toMatch(/approval: Merge into \{repo\}\?[^]*It waits for a person/);
});

it('converts a template to one run of it, and says that the schedule is left out', async () => {
  const { stdout, stderr } = await ran(convert, scheduled);
  expect(parse(stdout)).toMatchObject({ kind: 'Workflow', spec: { inputs: { depth: '1' } } });
  expect(stdout).not.toContain('schedule');
  expect(stderr).toMatch(/t\.yaml:12:3: the schedule is left out/);
});
