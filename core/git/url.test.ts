import { expect, it } from 'vitest';
import { detectGitTransport, validateGitRef, validateGitUrl } from './url.ts';

it.each([
  ['https://example.com/team/app.git', 'http'],
  ['http://[::1]:3000/a@b', 'http'],
  ['ssh://git@example.com:2222/app', 'ssh'],
  ['git@example.com:team/app.git', 'ssh'],
  ['git://example.com/app', 'git'],
  ['../my app', 'file'],
  ['/srv/a:b', 'file'],
  ['file:///srv/app', 'file'],
])('detects in %s the transport %s', (url, transport) => {
  expect([detectGitTransport(url), validateGitUrl(url)]).toEqual([transport, undefined]);
});

it.each([
  '',
  '--upload-pack=x',
  'ext::x',
  'fd::3',
  'ftp://example.com/a',
  'ssh://-oX=y/a',
  'git@-oX:a',
  'https://a\nb',
  'https://',
])('refuses the address %j', (url) => expect(validateGitUrl(url)).toBeDefined());

it.each(['https://me:hunter2@example.com/a', 'https://hunter2@example.com/a', 'ssh://me:hunter2@example.com/a'])(
  'refuses the credentials in %s without repeating them',
  (url) => {
    expect(validateGitUrl(url)).toMatch(/^holds credentials/);
    expect(validateGitUrl(url)).not.toContain('hunter2');
  },
);

it('accepts ref names, and rejects options, refspecs and revisions', () => {
  expect(['main', 'release/1.2', 'refs/pull/7/head', 'größe', 'a1b2c3d'].filter(validateGitRef)).toEqual([]);
  expect(
    ['', '-x', 'a:b', 'a b', 'main~1', 'a..b', 'refs/*', 'a@{1}', 'a/'].filter((ref) => !validateGitRef(ref)),
  ).toEqual([]);
});
