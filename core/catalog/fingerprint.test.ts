import { expect, it } from 'vitest';
import type { Skill } from './catalog.ts';
import { buildSkillUse } from './fingerprint.ts';

const use = (ids: string[], digest = 'd') => buildSkillUse(ids.map((id) => ({ id, digest }) as Skill));

it.each([
  [[], 'none'],
  [['echo_skill'], '517f8f5c9a49'],
  [['b', 'a', 'b'], '3554d2b8a1e3'],
  [['é😀', 'é～'], '03c9dc3cd90b'],
])('gives %j the fingerprint that Python does', (ids, fingerprint) => {
  expect(use(ids).fingerprint).toBe(fingerprint);
});

it('has a digest that changes with content, and not with order', () => {
  expect(use(['a', 'b']).digest).toBe(use(['b', 'a']).digest);
  expect(use(['a', 'b']).digest).not.toBe(use(['a', 'b'], 'edited').digest);
});

it('puts the MCP servers first, where there are any', () => {
  expect(buildSkillUse([], ['b', 'a', 'b']).fingerprint).toBe('3554d2b8a1e3+none');
  expect(buildSkillUse([{ id: 'echo_skill', digest: 'd' } as Skill], ['a', 'b']).fingerprint).toBe(
    '3554d2b8a1e3+517f8f5c9a49',
  );
});
