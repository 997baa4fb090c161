import fc from 'fast-check';
import { expect, it } from 'vitest';
import { toPortableSchema, toPortableToolNames } from './schema.ts';

const convertField = (field: unknown, root = {}) =>
  (toPortableSchema({ type: 'object', properties: { field }, ...root }).schema.properties as { field: unknown }).field;

it.each([
  [{ type: 'array' }, { type: 'array', items: {} }],
  [{ type: ['string', 'null'] }, { anyOf: [{ type: 'string' }, { type: 'null' }] }],
  [
    { type: ['string', 'null'], enum: ['on', 'off'] },
    { anyOf: [{ type: 'string', enum: ['on', 'off'] }, { type: 'null' }] },
  ],
  [
    { type: ['integer', 'null'], minimum: 1, description: 'How many.' },
    { description: 'How many.', anyOf: [{ type: 'integer', minimum: 1 }, { type: 'null' }] },
  ],
  [{ const: 'on' }, { type: 'string', enum: ['on'] }],
  [{ enum: [1, 2] }, { type: 'number', description: '(one of: [1,2])' }],
  [
    { type: 'string', description: 'Where.', format: 'uri', 'x-order': 1 },
    { type: 'string', description: 'Where. (format: "uri")' },
  ],
  [{ oneOf: [{ type: 'string' }, true] }, { anyOf: [{ type: 'string' }, {}] }],
  [
    { type: 'array', items: [{ type: 'string' }, { type: 'number' }] },
    { type: 'array', items: { anyOf: [{ type: 'string' }, { type: 'number' }] } },
  ],
  [
    {
      allOf: [{ properties: { a: { required: true } } }, { properties: { format: {} }, required: ['format', 'gone'] }],
    },
    { type: 'object', properties: { a: {}, format: {} }, required: ['a', 'format'] },
  ],
])('rewrites %j to a form that every provider accepts', (given, wanted) => {
  expect(convertField(given)).toEqual(wanted);
});

it('inlines references, and stops at a recursive one', () => {
  const $defs = { node: { type: 'object', properties: { next: { $ref: '#/$defs/node' } } } };
  expect(convertField({ $ref: '#/$defs/node' }, { $defs })).toEqual({
    type: 'object',
    properties: { next: { type: 'object', properties: {} } },
  });
});

it('bounds a schema whose references multiply', () => {
  const level = (at: number) => ({
    properties: Object.fromEntries([...'abcdef'].map((key) => [key, { $ref: `#/$defs/${at + 1}` }])),
  });
  const $defs = Object.fromEntries(Array.from({ length: 30 }, (_, at) => [at, level(at)]));
  expect(JSON.stringify(convertField({ $ref: '#/$defs/0' }, { $defs })).length).toBeLessThan(200_000);
});

it('makes the top level one object, with valid property names', () => {
  const choice = (name: string) => ({ properties: { kind: { const: name }, [name]: {} }, required: ['kind', name] });
  const { schema, fields } = toPortableSchema({
    $schema: 'x',
    type: 'object',
    oneOf: [choice('id'), choice('$filter')],
  });
  const renamed = [...fields].find(([, own]) => own === '$filter')![0];
  expect(renamed).toMatch(/^_filter_\w{8}$/);
  expect(schema).toEqual({
    type: 'object',
    properties: {
      kind: { anyOf: ['id', '$filter'].map((name) => ({ type: 'string', enum: [name] })) },
      id: {},
      [renamed]: {},
    },
    required: ['kind'],
  });
  expect(toPortableSchema({ type: 'object' }).schema).toEqual({ type: 'object', properties: {} });
});

it("keeps a tool's own name where it can", () => {
  const tools = ['a:find', 'a:list', 'b:list', 'b:read', 'b:get.one'].map((both) => both.split(':'));
  const names = toPortableToolNames(
    tools.map(([server, name]) => ({ server: server!, name: name! })),
    ['read'],
  );
  expect(names).toEqual(['find', 'a_list', 'b_list', 'b_read', 'get_one']);
});

it('gives valid, distinct names that do not depend on the order', () => {
  const name = fc.string({ unit: fc.constantFrom('a', '_', '.', '1', 'é', 'x'.repeat(33)), maxLength: 3 });
  const tools = fc.uniqueArray(fc.record({ server: fc.constantFrom('a', 'a_', '1'), name }), {
    selector: (one) => JSON.stringify(one),
  });
  const property = fc.property(tools, (given) => {
    const names = toPortableToolNames(given, ['a']);
    expect(new Set(['a', ...names]).size).toBe(given.length + 1);
    for (const one of names) expect(one).toMatch(/^[A-Za-z_][\w-]{0,63}$/);
    expect(toPortableToolNames(given.toReversed(), ['a'])).toEqual(names.toReversed());
  });
  fc.assert(property, { numRuns: 1000 });
});
