import { expect, it } from 'vitest';
import { scratch } from '../../tests/support/scratch.ts';
import { outerRules } from './outer-rules.ts';

it('reads a .gitignore with a byte-order mark and CRLF as git does', () => {
  const top = scratch({ '.gitignore': '\uFEFF/app/dist\r\n*.log\r\n' });
  expect(outerRules(top, ['app'], [])).toEqual(['/dist', '*.log']);
});
