import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { readDocument } from './document.ts';
import { printManifest } from './yaml.ts';

it.each(['yes', 'No', 'on', 'n', 'Y', '1_000', '0b11', '0o17', '007', '1.10', '1e3', '12:30', '2026-12-25', '~', '<<'])(
  'quotes %s, as a value and as a key',
  (word) => {
    expect(printManifest({ [word]: word })).toBe(`"${word}": "${word}"\n`);
  },
);

it('escapes what YAML 1.1 takes for a line break', () => {
  expect(printManifest({ a: 'x\u2028y\u0085z\n' })).toBe('a: "x\\u2028y\\u0085z\\n"\n');
});

it('writes a shared list twice, long lines whole and paragraphs as blocks', () => {
  const skills = ['a'];
  const line = 'word '.repeat(40).trim();
  expect(printManifest({ a: skills, b: skills, line, text: 'one\ntwo' })).toBe(
    `a:\n  - a\nb:\n  - a\nline: ${line}\ntext: |-\n  one\n  two\n`,
  );
});

it('prints any text so that YAML 1.1 and 1.2 both read it back', () => {
  const pieces = [' ', '\n', '\t', '\r', ':', '#', '-', '---', '"', "'", '\\', '{', 'n', '0', '.', '_', '\u0085', '😀'];
  const text = fc.oneof(fc.string({ unit: fc.constantFrom(...pieces) }), fc.string({ unit: 'binary' }));
  fc.assert(
    fc.property(text, (description) => {
      const value = { steps: [{ description }] };
      const printed = printManifest(value);
      expect(parse(printed, { version: '1.1' })).toEqual(value);
      expect(readDocument(printed, 'w.yaml').value).toEqual(value);
    }),
    { numRuns: 1000 },
  );
});
