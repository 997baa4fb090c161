import { join } from 'node:path';
import { expect, it } from 'vitest';
import { formatDiagnostic } from '../../core/parse/diagnostics.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { manifestText, catchInputError } from '../../tests/support/workflow.ts';
import { buildGoalWorkflow, readWorkflowFile } from './workflow.ts';

const text = manifestText({ inputs: { topic: 'tea' }, steps: [{ id: 'a', description: 'On {topic}\nand {query}.' }] });
const writeWorkflow = (content: string | Uint8Array, name = 'w.yaml') => join(scratch({ [name]: content }), name);

it('applies the options to the definition and the manifest, and splits an input at the first =', async () => {
  const options = { input: ['topic=', 'query=a=b, {c}\n007'], model: 'openai/big' };
  const { definition, manifest } = await readWorkflowFile(writeWorkflow(text), options);
  expect(manifest.spec).toMatchObject({ inputs: { topic: '', query: 'a=b, {c}\n007' }, model: 'openai/big' });
  expect([definition.spec, definition.warnings]).toEqual([manifest.spec, []]);
});

it('warns of an input that nothing uses', async () => {
  const { definition } = await readWorkflowFile(writeWorkflow(text), { input: ['topik=x'] });
  expect(definition.warnings.map(formatDiagnostic)).toEqual([expect.stringMatching(/^--input: "topik".*mean "topic"/)]);
});

it.each(['\r\n', '\r'])('reads a file with a byte-order mark and %j as it reads any other', async (lineBreak) => {
  const other = await readWorkflowFile(writeWorkflow(`\uFEFF${text.replaceAll('\n', lineBreak)}`), {});
  expect(other.manifest).toEqual((await readWorkflowFile(writeWorkflow(text), {})).manifest);
});

it('names a plan after its file', async () => {
  const { manifest } = await readWorkflowFile(
    writeWorkflow('{"steps": [{"description": "Work."}]}', 'My Plan_1.json'),
    {},
  );
  expect(manifest.metadata.name).toBe('my-plan-1');
});

it.each([
  [{ input: ['topic'] }, '--input: "topic" has no "="'],
  [{ input: ['=x'] }, '--input: "" is not a valid name'],
  [{ model: 'gpt-4o' }, '--model: "gpt-4o" is not valid: give echo, or TYPE/NAME'],
  [{ model: 'openai/' }, '--model: "openai/" is not valid'],
  [{ input: [`topic=${'x'.repeat(1024 * 1024)}`] }, 'over the limit of 1 MiB'],
])('refuses bad options (%#)', async (options, message) => {
  await expect(readWorkflowFile(writeWorkflow(text), options)).rejects.toThrow(message);
});

it.each([
  [() => join(scratch(), 'absent.yaml'), 'there is no such file'],
  [() => scratch(), 'is a folder'],
  [() => writeWorkflow(`\`\`\`yaml\n${text}\`\`\`\n`), ':1:1: a Markdown code fence'],
  [() => writeWorkflow('// A plan\n{"steps": []}'), ':1:1: JSON has no comments'],
  [() => writeWorkflow(text.replace('kind: ', 'kind:\u00a0')), ':2:1: this line has a no-break space'],
  [() => writeWorkflow('# Nothing yet\n'), 'is empty'],
  [() => writeWorkflow(Buffer.from(`\uFEFF${text}`, 'utf16le')), 'Save it as UTF-8'],
  [() => writeWorkflow(`${text}---\n${text}`), 'a second document starts here'],
  [() => writeWorkflow('['.repeat(1024 * 1024 + 1)), 'over the limit of 1 MiB a workflow'],
])('refuses a file that it cannot use (%#)', async (path, message) => {
  await expect(readWorkflowFile(path(), {})).rejects.toThrow(message);
});

it('builds a Workflow from a goal', () => {
  const { manifest } = buildGoalWorkflow('Cut a patch release!', { model: 'openai/big', planner: 'boss' });
  expect(manifest.metadata).toEqual({ name: 'cut-a-patch-release' });
  expect(manifest.spec).toEqual({ goal: 'Cut a patch release!', model: 'openai/big', planner: 'boss' });
  expect(catchInputError(() => buildGoalWorkflow(' ', {}))).toMatch(/^--goal: is blank/);
});
