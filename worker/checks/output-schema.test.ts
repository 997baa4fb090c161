import { expect, it } from 'vitest';
import { compileOutputSchema } from './output-schema.ts';

const schema = compileOutputSchema({
  type: 'object',
  required: ['a'],
  properties: { a: {} },
  additionalProperties: false,
});

it.each([
  [' {"a": "</think> ```"}\n', { json: '{"a": "</think> ```"}' }],
  ['See [1]: {"a": [2]} is it.', { json: '{"a": [2]}' }],
  ['```json\n{"a": 1}\n```\nOr rather:\n```\n{"a": 2}\n```', { json: '{"a": 2}' }],
  ['Here: [{"a": 1}]', { faults: '- The output must be object' }],
  ['<think>{"a": 1}</think>I cannot.', { faults: expect.stringMatching(/^It is not JSON/) }],
  ['{"a": 1, "b": 2}', { faults: '- The output must NOT have additional properties: "b"' }],
  ['', { faults: 'It is empty.' }],
])('validates the reply %j', (reply, judged) => {
  expect(schema.checkReply(reply)).toEqual(judged);
});

it("compiles a schema once for all of a shared worker's attempts", () => {
  const list = compileOutputSchema({ type: 'array' });
  expect(compileOutputSchema({ type: 'array' })).toBe(list);
  expect(compileOutputSchema({ type: 'string' }).checkOutput('[]')).toHaveProperty('faults');
});
