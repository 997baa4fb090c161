import { join } from 'node:path';
import { expect, it } from 'vitest';
import { scratch } from '../../tests/support/scratch.ts';
import { fakeTerminal } from '../../tests/support/terminal.ts';
import { convertCommand } from './preview.ts';

const convert = convertCommand.action;

async function converted(text: string, options = {}) {
  const terminal = fakeTerminal();
  await convert(join(scratch({ 'plan.json': text }), 'plan.json'), options, terminal);
  return terminal.printed;
}

const plan = JSON.stringify({ steps: [{ id: 'no', provider_id: 'elsewhere', description: 'On {topic}.', effort: 1 }] });

it('prints a manifest without resolving agents or inputs, with warnings on standard error', async () => {
  const { stdout, stderr } = await converted(plan);
  expect(stdout).toBe(`apiVersion: skillwave.dev/v1alpha1
kind: Workflow
metadata:
  name: plan
spec:
  inputs:
    topic: null
  defaults:
    dependencyOutputs: Previous
  steps:
    - id: "no"
      agent: elsewhere
      description: On {topic}.
`);
  expect(stderr).toMatch(/^warning: .*plan.json:1:\d+: the unknown key "effort" is ignored\.\n$/);
});

it('is idempotent', async () => {
  const { stdout } = await converted(plan, { input: ['topic=1.10'], model: 'echo' });
  expect(await converted(stdout)).toEqual({ stdout, stderr: '' });
  expect(JSON.parse((await converted(stdout, { output: 'json' })).stdout).spec.inputs).toEqual({ topic: '1.10' });
});

it('rejects an invalid graph', async () => {
  await expect(converted('{"steps": [{"description": "A.", "depends_on": ["step_1"]}]}')).rejects.toThrow('cycle');
});
