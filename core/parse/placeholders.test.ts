import fc from 'fast-check';
import { expect, it } from 'vitest';
import { fillInputs, findBarePlaceholders } from './placeholders.ts';

it.each([
  ['Give {"ok": true} for {topic}', 'Give {"ok": true} for tea'],
  ['{"about": {topic}}', '{"about": tea}'],
  ['{{topic}} { topic } {} {other} {topic', '{{topic}} { topic } {} {other} {topic'],
  ['Read `{topic}` at /docs/{topic}', 'Read `tea` at /docs/tea'],
  ['{constructor} {toString}', '{constructor} {toString}'],
])('fills only the inputs in %s', (text, filled) => {
  expect(fillInputs(text, { topic: 'tea' })).toBe(filled);
});

it('inserts any value verbatim, and never fills placeholders inside it', () => {
  const value = fc.string({ unit: fc.constantFrom('{a}', '{b}', '$&', '$1', '{', '}', 'x') });
  fc.assert(fc.property(value, value, (a, b) => fillInputs('{a}|{b}', { a, b }) === `${a}|${b}`));
});

it.each([
  ['Review {topic}, then {topic} for {user-name}.', ['topic', 'user-name']],
  ['See issue #{number} in report_{year}.', ['number', 'year']],
  ['Set ${HOME} and log @{u}.', []],
  ['GET /users/{id}/posts/{post}.{format} for {team}', ['team']],
  ['Call `f({x})` or ``a ` {y}`` on {z}', ['z']],
  ['```js\nconst {a} = `b`;\nf({c});\n```\nfor {d}', ['d']],
  ['Solve \\frac{a}{b} and match \\p{L}{2}', []],
  ['A lone ` before {topic}', ['topic']],
  ['{{name}} {0} {a, b} {"k": 1}', []],
])('finds the placeholders that must be inputs in %j', (text, names) => {
  expect(findBarePlaceholders(text)).toEqual(names);
});
