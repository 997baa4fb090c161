import { expect, it } from 'vitest';
import { formatTable } from './table.ts';

it('aligns columns by display width, and keeps each row on one line', () => {
  const rows = [
    ['日本語', 1],
    ['  e\u0301', 'two\nlines'],
  ];
  expect(formatTable(['NAME', 'NOTE'], rows)).toBe('NAME    NOTE\n日本語  1\n  e\u0301     two lines\n');
});
