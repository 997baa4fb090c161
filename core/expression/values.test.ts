import fc from 'fast-check';
import { expect, it } from 'vitest';
import { jsonText, numberText, objectText } from '../../tests/support/json-text.ts';
import { runEvaluation } from './evaluate.ts';

const evaluated = (field: 'when' | 'forEach', source: string, text: string, isJson = true) =>
  runEvaluation({ field, source, inputs: {}, outputs: [{ id: 'a', phase: 'Succeeded', text, isJson }] });

it.each([true, false])("gives a fan's items exactly as they were written (from a schema: %s)", (isJson) => {
  const property = fc.property(fc.array(jsonText), (items) => {
    expect(evaluated('forEach', 'steps.a.output', `[${items.join(',')}]`, isJson)).toEqual({ items });
  });
  fc.assert(property, { examples: [[['1.1', '1.10', '9007199254740993']]] });
});

it('keeps the numbers of objects that are filtered, joined or wrapped', () => {
  const source = '([] + steps.a.output.filter(row, size(row) >= 0)).map(row, {"row": row})';
  const property = fc.property(fc.array(objectText), (rows) => {
    const items = rows.map((row) => `{"row":${row}}`);
    expect(evaluated('forEach', source, `[${rows.join(',')}]`)).toEqual({ items });
  });
  fc.assert(property);
});

it('keeps a number that is taken out of its object', () => {
  const property = fc.property(numberText, (number) => {
    expect(evaluated('forEach', 'steps.a.output.map(row, row.n)', `[{"n":${number}}]`)).toEqual({ items: [number] });
  });
  fc.assert(property);
});

it('fails instead of confusing two numbers that are the same double', () => {
  const rows = '[{"n":0.1},{"n":0.10000000000000000001}]';
  expect(() => evaluated('forEach', 'steps.a.output.map(row, row.n)', rows)).toThrow(/can't tell .* the same double/);
  expect(evaluated('forEach', 'steps.a.output.map(row, row.n)', '[{"n":1.1},{"n":1.10}]')).toEqual({
    items: ['1.1', '1.1'],
  });
});

it('never rounds an integer in arithmetic', () => {
  const output = '{"id":9007199254740993,"most":9007199254740991,"two":2}';
  const items = (source: string) => evaluated('forEach', `[steps.a.output].map(o, ${source})`, output);
  for (const source of ['o.id + o.two', 'o.most + o.two', 'o.id % o.two', 'o.most * 3']) {
    expect(() => items(source)).toThrow(/would be rounded as a double. Convert both sides with int/);
  }
  expect(items('o.id + int(o.two)')).toEqual({ items: ['9007199254740995'] });
  expect(items('o.two * 0.25')).toEqual({ items: ['0.5'] });
});

it('compares a number by its value, however it is written', () => {
  const source = 'steps.a.output.price == 1.1 && steps.a.output.n == 100';
  expect(evaluated('when', source, '{"price":1.10,"n":1e2}')).toEqual({ holds: true });
});
