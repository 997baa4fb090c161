import fc from 'fast-check';
import { expect, it } from 'vitest';
import { paginate } from './budget.ts';
import { estimateTokens } from './tokens.ts';

it('gives well-formed pages that join to the text, each within a quarter of the window', () => {
  const text = fc.string({ unit: fc.constantFrom('a', ' ', '\n', '技', '😀'), maxLength: 500, size: 'max' });
  fc.assert(
    fc.property(text, fc.integer({ min: 3, max: 100 }), (whole, quarter) => {
      const pages = paginate(whole, 4 * quarter);
      expect(pages.join('')).toBe(whole);
      expect(pages.filter((page) => !page.isWellFormed() || estimateTokens(page) > quarter)).toEqual([]);
    }),
  );
});

it('ends a page at the end of a line', () => {
  const line = `${'x'.repeat(9999)}\n`;
  expect(paginate(line.repeat(3))).toEqual([line.repeat(2), line]);
});
