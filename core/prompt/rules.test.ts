import { expect, it } from 'vitest';
import { promptInput } from '../../tests/support/prompt.ts';
import { createAgentLayer } from '../catalog/layers.ts';
import { resolveAgentTask } from './input.ts';
import { buildSituation } from './rules.ts';

function judge(description: string, inputs = {}) {
  const input = promptInput(createAgentLayer([]), { description, inputs });
  return buildSituation(input, resolveAgentTask(input));
}

it.each([
  ['Change the colour of the button.', 'simple'],
  ['Add a field to user.ts.', 'simple'],
  ['Fix the typo in version 1.2, e.g. in the title', 'simple'],
  ['Build a login form with Tailwind CSS', 'medium'],
  ['Rename the flag in cli.ts and README.md.', 'medium'],
  ['Rename the flag in one.ts two.ts src/three.ts four.md', 'complex'],
  ['Design the architecture of a multi-tenant billing service.', 'complex'],
  ['Implement:\n- sign-up\n- sign-in\n- reset\n- roles\n- audit log\n- exports', 'complex'],
  ['读取订单、检查库存、计算价格，然后生成发票', 'medium'],
])('estimates %j as %s', (task, complexity) => {
  expect(judge(task).complexity).toBe(complexity);
});

it.each([
  ['Review the diff.', true, true],
  ['Read the module, then carefully audit its queries.', true, true],
  ['Perform a security review of the API', true, true],
  ['Goal: verify that the export works', true, false],
  ['Steps:\n1. Run the unit tests', true, false],
  ['Add a review page.', false, false],
  ['Write a testimonial about the checkout.', false, false],
])('tells whether %j verifies and reviews', (task, verifies, reviews) => {
  expect(judge(task)).toMatchObject({ verifies, reviews });
});

it('classifies the task with its inputs filled in', () => {
  expect(judge('{topic}', { topic: 'Rewrite the entire service' }).complexity).toBe('complex');
});
