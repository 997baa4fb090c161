import fc from 'fast-check';
import { expect, it } from 'vitest';
import { extractLaterReasoning, splitReasoning } from './reasoning.ts';

it.each([
  '<think>I could say SHIP</think> HOLD',
  '\n<Thinking>\nSHIP\n</Thinking>\n\nHOLD',
  '<think>SHIP</think><think>SHIP</think>HOLD',
  '<think></think>\nHOLD',
  '<think>I end with `</think>`. SHIP</think>HOLD',
  '<think>a</think> SHIP\n</think>\nHOLD',
  'I could say SHIP</think>HOLD',
  'I could say "SHIP".\n</think>\n\nHOLD',
  'I could say SHIP </think> HOLD',
  'So:\n```\nSHIP\n```\n</think>HOLD',
  '[THINK]SHIP[/THINK]HOLD',
  '◁think▷SHIP◁/think▷HOLD',
  '<|channel|>analysis<|message|>SHIP<|end|><|start|>assistant<|channel|>final<|message|>HOLD',
])('keeps the reasoning of %j out of the answer', (text) => {
  expect(splitReasoning(text)?.answer).toBe('HOLD');
});

it('leaves no answer after a tag that is never closed', () => {
  expect(splitReasoning('<think>I could say SHIP')).toMatchObject({ reasoning: 'I could say SHIP', answer: '' });
});

it.each([
  'Strip `</think>` from replies.',
  'Qwen ends with </think> and then answers.',
  'Qwen wraps its reasoning in <think>...</think> tags.',
  'It is between <think> and </think>\nin each reply.',
  'The closing tag is </think>',
  'Split at `"a</think>" + b` first.',
  'It looks like this: <think>a</think> b',
  'For example:\n```\na\n</think>\n```',
  '{"a": "b</think>c"}',
  'Here:\n{"a": "b</think>c"}',
])('leaves %j as it is, since it only mentions a tag', (text) => {
  expect(splitReasoning(text)).toBeUndefined();
});

it.each([
  ['Okay.\n<think>SHIP</think>\nHOLD', 'Okay.\nHOLD'],
  ['Okay. <think>SHIP</think> HOLD', 'Okay. HOLD'],
  ['Okay.<think>SHIP</think>\nHOLD', 'Okay.\nHOLD'],
  ['HOLD\n\n[THINK]SHIP[/THINK]\n', 'HOLD'],
])('takes a later block of reasoning out of %j', (text, answer) => {
  expect(extractLaterReasoning(text)).toEqual({ blocks: ['SHIP'], answer });
});

it.each([
  'It looks like this: <think>a</think> B',
  'Note.\n<think>…</think> tags hold it.',
  'So:\n```\n<think>a</think>\n```\n',
  'Write `Hi. <think>a</think> B`.',
  '{"a": "Hi. <think>a</think>"}',
  '<example>\n<thinking>a</thinking>\n</example>',
  'Tags:\n<think>\n<answer>',
])('leaves the later tags of %j', (text) => {
  expect(extractLaterReasoning(text)).toEqual({ blocks: [], answer: text });
});

it.each(['\n<think>', '\n<think></think>', '.<think>`</think>`', ' '])(
  'finds later blocks in linear time: %j',
  (unit) => {
    expect(extractLaterReasoning(`A${unit.repeat(3e5 / unit.length)}`).answer).toMatch(/^A/);
  },
);

it('loses no character', () => {
  const pieces = fc.array(fc.constantFrom('<think>', '</think>', '[THINK]', '[/THINK]', ' ', '\n', '`', '"', 'a'));
  const property = fc.property(pieces, (bits) => {
    const text = bits.join('');
    const { open = '', reasoning = '', close = '', answer = text } = splitReasoning(text) ?? {};
    expect(open + reasoning + close + answer).toBe(text);
  });
  fc.assert(property, { seed: 13, numRuns: 2000 });
});

it.each(['<think>', '</think>', '<think></think>', ' '])('handles a megabyte of %j', (unit) => {
  expect(splitReasoning(unit.repeat(1e6 / unit.length))?.answer ?? '').toBe('');
});
