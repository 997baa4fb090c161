import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { scratch } from '../../tests/support/scratch.ts';
import { readSecret } from './known-secrets.ts';

it('reads a Secret as the kubelet mounts it, and treats an empty mount as a missing Secret', () => {
  const root = scratch({ 'present/..data/TOKEN': 'value' });
  symlinkSync('..data/TOKEN', join(root, 'present/TOKEN'));
  mkdirSync(join(root, 'absent/..data'), { recursive: true });
  const env = { SKILLWAVE_SECRETS_DIR: root };
  expect(readSecret(env, 'present')).toEqual(new Map([['TOKEN', 'value']]));
  expect(readSecret(env, 'absent')).toBeUndefined();
});

it.each([
  ['token\n', 'token'],
  ['token\n  \t\n', 'token'],
  ['\uFEFFtoken \r\n\r\n', 'token '],
  ['one\r\ntwo\r\n', 'one\ntwo\n'],
  [Buffer.from('caf\xe9', 'latin1'), undefined],
])('reads a key that was saved as %j', (saved, value) => {
  const env = { SKILLWAVE_SECRETS_DIR: scratch({ 'push/KEY': saved }) };
  expect(readSecret(env, 'push')).toEqual(new Map([['KEY', value]]));
});
