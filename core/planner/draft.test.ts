import fc from 'fast-check';
import { expect, it } from 'vitest';
import { findPlan } from './draft.ts';

const plan = { steps: [{ description: 'Escape "}" and \\ in <think> and </think> tags.' }] };
const real = JSON.stringify(plan, undefined, 2);
const draft = '{"steps": [{"description": "draft"}]}';

it.each([
  ['nothing else', real],
  ['a draft in a think block', `<think>Perhaps ${draft}</think>\n${real}`],
  ['a think block after it', `${real}\n<Thinking>Or ${draft}?</Thinking>`],
  ['a think block that the chat template opened', `Perhaps ${draft}\n</think>\n${real}`],
  ['a think block with an open brace and quote', `<think>{"steps": ["</think>${real}`],
  ['a remark that holds {}', `Here is the plan.\n${real}\nI left the options as {} for now.`],
  ['a remark that holds other JSON', `${real}\nNote that {"steps": []} or {"a": 1} would do nothing.`],
  ['fences', `Sure!\n\`\`\`json\n${real}\n\`\`\`\nDone.`],
  ['an open brace before it', `Mind the { and the {"quote here:\n${real}`],
  ['a template before it', `The form is {"steps": [...]}:\n${real}`],
  ['an earlier version', `First: ${draft}\nBetter: ${real}`],
  ['a wrapper', `{"plan": ${real}}`],
])('finds the plan in a reply with %s', (_, reply) => {
  expect(findPlan(reply)).toEqual({ plan });
});

it('is not stopped by a tag that prose mentions', () => {
  expect(findPlan(`No <think> needed: ${draft}`)).toEqual({ plan: JSON.parse(draft) });
});

it.each([
  ['I cannot help with that. {}', 'holds no JSON object with "steps"'],
  [`<think>${draft}</think> Sorry.`, 'holds no JSON object with "steps"'],
  [`<think>Perhaps ${draft}`, 'holds no JSON object with "steps"'],
  ['{"steps": [{"description": "a"},]}', 'the JSON is malformed'],
  ['{"steps": [{"description": "a"}', 'the JSON is malformed'],
  [`An example:\n${draft}\nThe plan:\n{"steps": [{"description": "a"},]}`, 'the JSON is malformed'],
  [`An example:\n${draft}\nThe plan:\n{"tasks": [{"description": "a"}]}`, 'holds no JSON object with "steps"'],
  [`${real}\nI dropped ${draft} as too short.`, 'not clear which part'],
  ['{"steps": [{"description": "a"}], "steps": [{"description": "b"}]}', 'the key "steps" twice'],
])('says what is wrong with %s', (reply, error) => {
  expect(findPlan(reply)).toEqual({ error: expect.stringContaining(error) });
});

it('finds any plan between any prose', () => {
  // Prose that opens a JSON value is a malformed answer.
  const prose = fc
    .array(fc.constantFrom('{', '}', '{}', '"', '\\', '[', ' ', 'a', '\n'))
    .map((bits) => bits.join(''))
    .filter((text) => !/[{[]\s*(?:["[{]|$)/.test(text));
  fc.assert(
    fc.property(prose, fc.string(), prose, (before, description, after) => {
      const written = { steps: [{ description }] };
      expect(findPlan(`${before}\n${JSON.stringify(written)}\n${after}`)).toEqual({ plan: written });
    }),
  );
});

// In quadratic time, none of these would finish.
it.each(['{"', '{"a":', '{"\\"', '{"a"}', '{ ', '[', '\n[', '\n{', '[a', '{"a":1}', '```\n', '<think>', '</think>'])(
  'handles a megabyte of %s',
  (unit) => {
    expect(findPlan(`x${unit.repeat(1e6 / unit.length)}`)).toHaveProperty('error');
  },
);

it('handles deeply nested objects that are all malformed', () => {
  expect(findPlan(`${'{"a":'.repeat(2e5)}x${'}'.repeat(2e5)}`)).toHaveProperty('error');
});
