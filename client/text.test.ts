import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { formatCommandLine, sanitizeText, shellQuote, toSafeJson } from './text.ts';

const hostile = fc.string({ unit: fc.constantFrom(...'\u001B\u009B\u009D\u0007\b\r\u007F\u202E[]2J;a\n'.split('')) });

it('removes all control characters but newlines and tabs, and keeps JSON exact', () => {
  fc.assert(
    fc.property(hostile, (text) => {
      expect(sanitizeText(text) + toSafeJson(text)).not.toMatch(/[^\P{Cc}\n\t]|\u202E/u);
      expect(JSON.parse(toSafeJson(text))).toBe(text);
    }),
  );
});

it('quotes words so that a shell reads them back as they were', () => {
  const words = ['', 'a b', "it's", '$5', '$(echo x)', '*', '~', '#', 'a;b', '"', '\\', 'a\nb', 'fan:3', '{a,b}'];
  const printed = execFileSync('sh', ['-c', `printf '%s|' ${words.map(shellQuote).join(' ')}`], { encoding: 'utf8' });
  expect(printed).toBe(`${words.join('|')}|`);
  expect(formatCommandLine('get', ['-x'], ['--local'])).toBe('skillwave get --local -- -x');
});
