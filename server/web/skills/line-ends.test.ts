import { expect, it } from 'vitest';
import { restoreLineEndings, toLineFeeds } from './line-ends.ts';

it.each([
  ['a\nb\n', 'a\nnew\nb\n', 'a\nnew\nb\n'],
  ['a\r\nb\r\n', 'a\nnew\nb', 'a\r\nnew\r\nb'],
  ['a\r\nb\nc\nd\re\n', 'a\nnew\nc\nd\ne\n', 'a\r\nnew\nc\nd\re\n'],
])('keeps the line endings of %j through an edit', (stored, edited, saved) => {
  expect(restoreLineEndings(stored, toLineFeeds(stored))).toBe(stored);
  expect(restoreLineEndings(stored, edited)).toBe(saved);
});
