import { applyPatch } from 'diff';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { formatDiff } from '../../cli/output/diff.ts';
import { diffPatches } from './steps.ts';
import { diffNamed, diffOutputs, diffTexts } from './text-diff.ts';

const numbered = (length: number, word: string) => Array.from({ length }, (_, at) => `${word} ${at}\n`).join('');
const listLines = (diff: ReturnType<typeof diffTexts>) => diff?.hunks.flatMap(({ lines }) => lines) ?? [];

it('gives hunks that turn the first text into the second', () => {
  const text = fc.array(fc.constantFrom('a\n', '-b\n', '+c\n', ' \n', '\n', '\\ d\n')).map((lines) => lines.join(''));
  fc.assert(
    fc.property(text, text, (before, after) => {
      const hunks = (diffTexts({ before, after })?.hunks ?? []).map(({ lines, ...starts }) => ({
        oldStart: starts.before,
        newStart: starts.after,
        oldLines: lines.filter((line) => !line.startsWith('+')).length,
        newLines: lines.filter((line) => !line.startsWith('-')).length,
        lines,
      }));
      expect(applyPatch(before, { oldFileName: '', newFileName: '', oldHeader: '', newHeader: '', hunks })).toBe(after);
    }),
  );
});

it('keeps both sides of two unrelated texts, and counts the omitted lines', () => {
  const diff = diffTexts({ before: numbered(10_000, 'old'), after: numbered(10_000, 'new') });
  expect(listLines(diff)).toHaveLength(200);
  expect(listLines(diff)).toEqual(expect.arrayContaining(['-old 99', '+new 99']));
  expect(diff?.notes).toEqual([expect.stringContaining('too much'), 'Not shown: 19,800 more changed lines.']);
});

it('shows where a line of megabytes starts to differ', () => {
  const start = 'x'.repeat(4_000_000);
  const diff = diffTexts({ before: `${start} yes`, after: `${start} no` });
  expect(listLines(diff)).toEqual([expect.stringMatching(/^-…x{99} yes$/), expect.stringMatching(/^\+…x{99} no$/)]);
  expect(diff?.notes).toEqual([expect.stringContaining('2 long lines')]);
});

it('indents JSON, without rounding a number or hiding a difference', () => {
  expect(listLines(diffOutputs({ before: '{"a":1,"b":2}', after: '{"a":1,"b":3}' }))).toContain('+  "b": 3');
  const [before, after] = ['[1234567890123456789]', '[1234567890123456788]'];
  expect(listLines(diffOutputs({ before, after }))).toEqual([`-${before}`, `+${after}`]);
  expect(listLines(diffOutputs({ before: '[1]', after: '[ 1 ]' }))).toEqual(['-[1]', '+[ 1 ]']);
  expect(diffOutputs({ before: 'a', after: 'a\n' })?.notes).toEqual([expect.stringContaining('line break')]);
});

it('counts the files beyond the limit', () => {
  const files = (text: string) => new Map(Array.from({ length: 25 }, (_, at) => [`${at}.md`, text]));
  expect(diffNamed({ before: files('a'), after: files('b') })).toMatchObject({ diffs: { length: 20 }, more: 5 });
});

it('compares patches file by file, and shows no binary data', () => {
  const edit = (path: string, line: string) =>
    `diff --git a/${path} b/${path}\nindex 1..${line.length} 100644\n--- a/${path}\n+++ b/${path}\n@@ -1 +1 @@\n-old\n+${line}\n`;
  const binary = (hash: string) =>
    `diff --git a/c.png b/c.png\nindex 0..${hash}\nGIT binary patch\nliteral 3\nKcmYdH\n`;
  const { diffs } = diffPatches({
    before: edit('a.txt', 'same') + edit('b.txt', 'one') + binary('aaa'),
    after: edit('a.txt', 'same') + edit('b.txt', 'three') + binary('bbb') + edit('d.txt', 'new'),
  });
  expect(diffs.map((diff) => [diff.name, listLines(diff).filter((line) => !line.startsWith(' ')), diff.notes])).toEqual(
    [
      ['b.txt', ['-+one', '++three'], []],
      ['c.png', ['-index 0..aaa', '+index 0..bbb'], []],
      ['d.txt', ['+@@ -1 +1 @@', '+-old', '++new'], ['Only the later run has it.']],
    ],
  );
});

it('prints two columns only if they fit, and shows control characters as symbols', () => {
  const diff = {
    name: 'Output',
    ...diffTexts({ before: 'same\n日本 a\r\n', after: `same\n\u001B[2J${'word '.repeat(14)}\n` })!,
  };
  expect(formatDiff(diff, { colour: false })).toBe(`Output\n 1   same\n 2 - 日本 a␍\n 2 + ␛[2J${'word '.repeat(14)}\n`);
  expect(formatDiff(diff, { colour: false, width: 120 }).split('\n')).toEqual([
    'Output',
    `${' 1   same'.padEnd(58)} │  1   same`,
    `${' 2 - 日本 a␍'.padEnd(56)} │  2 + ␛[2J${'word '.repeat(10).trim()}`,
    expect.stringMatching(/^ {58} │ {4}\+ +word word word word$/),
    '',
  ]);
});
