import { describe, expect, it } from 'vitest';
import { InputError } from '../parse/diagnostics.ts';
import { evaluateForEach, evaluateWhen } from './evaluate.ts';

const buildScope = (output: unknown, phase = 'Succeeded') => ({
  inputs: { mode: 'full' },
  steps: { a: { output, phase } },
});
const range = (length: number) => Array.from({ length }, (_, index) => index);

describe('when', () => {
  it.each([
    'inputs.mode == "full" && steps.a.phase == "Succeeded"',
    'steps.a.output.n + 1 > 3',
    '10 - steps.a.output.n == 7',
    'steps.a.output.n / 2 == 1.5',
    'steps.a.output.n % 2 == 1',
    'steps.a.output.n in [1, 2, 3]',
    'size(steps.a.output.list) == steps.a.output.n - 1',
    'steps.a.output.list[steps.a.output.n - 2] == "y"',
    'string(steps.a.output.n) == "3"',
    '!has(steps.a.output.constructor) && steps["a"].output["$typeName"] == "x"',
    '" Yes\\n".trim().lowerAscii().matches("^yes$")',
  ])('evaluates %s to true', (source) => {
    expect(evaluateWhen(source, buildScope({ n: 3, list: ['x', 'y'], $typeName: 'x' }))).toBe(true);
  });

  it("reads a script's output without its last line break", () => {
    expect(evaluateWhen('steps.a.output == "yes"', buildScope('yes\n'))).toBe(true);
    expect(evaluateWhen('int(steps.a.output) == 3', buildScope('3\r\n'))).toBe(true);
    expect(evaluateForEach('steps.a.output.split("\\n")', buildScope(' a\nb \n'))).toEqual([' a', 'b ']);
  });

  it('does not accept a string as a boolean', () => {
    expect(() => evaluateWhen('steps.a.output', buildScope('false'))).toThrow(/the text "false", not true or false/);
  });

  it('says how to guard against a step that did not succeed, and the guard works', () => {
    const scope = buildScope(null, 'Skipped');
    expect(() => evaluateWhen('steps.a.output.ok', scope)).toThrow(/is Skipped.*steps\["a"\].phase == "Succeeded"/);
    expect(evaluateWhen('steps["a"].phase == "Succeeded" && steps.a.output.ok', scope)).toBe(false);
  });

  it('names a field that is absent', () => {
    expect(() => evaluateWhen('steps.a.output.ok', buildScope({}))).toThrow(/ok.*has\(/);
  });

  it('stops an expression that would run for hours, and evaluates the next', () => {
    const source = 'steps.a.output.all(x, steps.a.output.all(y, steps.a.output.all(z, x + y + z >= 0)))';
    expect(() => evaluateWhen(source, buildScope(range(5000)))).toThrow(/takes over 2 seconds/);
    expect(evaluateWhen('1 < 2', buildScope(null))).toBe(true);
  });

  it.each([
    `size(["ab"]${'.map(s, s + s)'.repeat(40)}[0]) > 0 || true`,
    `size([[1]]${'.map(l, l + l)'.repeat(40)}[0]) > 0`,
    'steps.a.output.replace("x", steps.a.output) == ""',
    'steps.a.output.split("").join(steps.a.output) == ""',
  ])('refuses to allocate gigabytes (%#)', (source) => {
    expect(() => evaluateWhen(source, buildScope('x'.repeat(100_000)))).toThrow(/builds over 64 MiB/);
  });
});

describe('forEach', () => {
  it('gives plain JSON', () => {
    const items = evaluateForEach('[1, 2u, 2.5, null, {"a": [true]}] + steps.a.output', buildScope([{ b: 'c' }]));
    expect(items).toStrictEqual([1, 2, 2.5, null, { a: [true] }, { b: 'c' }]);
  });

  it('parses a string that holds a JSON list', () => {
    expect(evaluateForEach('steps.a.output', buildScope(' ["x", 1]\n'))).toEqual(['x', 1]);
  });

  it('filters and maps a long list, in order', () => {
    const items = evaluateForEach('steps.a.output.filter(n, n % 2 == 0).map(n, n / 2)', buildScope(range(10_000)));
    expect(items).toEqual(range(5000));
  });

  it('keeps the results of nested maps apart', () => {
    expect(evaluateForEach('[1, 2].map(a, [10, 20].map(b, b > 10, a + b))', buildScope(null))).toEqual([[21], [22]]);
  });

  it.each([
    ['steps.a.output', /the text "x\\ny", not a list.*split/],
    ['{"a": 1}', /a map, not a list/],
    ['[1.0 / 0.0]', /Infinity, which JSON can't/],
    ['[duration("1s")]', /a duration, which JSON can't/],
    [`["${'x'.repeat(1000)}"]${'.map(l, [l, l])'.repeat(30)}`, /items come to over 8 MiB/],
  ])('rejects a result that is not a list of JSON values (%#)', (source, message) => {
    expect(() => evaluateForEach(source, buildScope('x\ny'))).toThrow(message);
    expect(() => evaluateForEach(source, buildScope('x\ny'))).toThrow(InputError);
  });
});
