import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { scratch } from '../tests/support/scratch.ts';
import { readSecret } from './secrets.ts';

it('reads a Secret as the kubelet mounts it, and takes an empty mount for a missing Secret', () => {
  const root = scratch({ 'present/..data/TOKEN': 'value' });
  symlinkSync('..data/TOKEN', join(root, 'present/TOKEN'));
  mkdirSync(join(root, 'absent/..data'), { recursive: true });
  const env = { SKILLWAVE_SECRETS_DIR: root };
  expect(readSecret(env, 'present')).toEqual(new Map([['TOKEN', 'value']]));
  expect(readSecret(env, 'absent')).toBeUndefined();
});

it('reads a key as Windows saves it, and has no value for one that is not text', () => {
  const root = scratch({ 'git/key': '\uFEFFone\r\ntwo\r\n', 'git/store': Buffer.from('caf\xe9', 'latin1') });
  expect([...readSecret({ SKILLWAVE_SECRETS_DIR: root }, 'git')!]).toEqual([
    ['key', 'one\ntwo\n'],
    ['store', undefined],
  ]);
});
