import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { repository } from '../support/paths.ts';
import { pages } from './manual.ts';

/** Returns a page's link targets, relative to the repository root and with their anchors. */
function listTargets({ path, links }: (typeof pages)[number]) {
  const local = links.filter((link) => !/^[a-z]+:/.test(link)).map(decodeURI);
  return local.map((link) => (link.startsWith('#') ? `${path}${link}` : join(dirname(path), link)));
}

function isBroken(target: string) {
  const [path = '', anchor] = target.split('#');
  if (anchor === undefined) return !existsSync(join(repository, path));
  return !pages.find((page) => page.path === path)?.anchors.includes(anchor);
}

it.each(pages)('every link of $path leads to a file or a heading', (page) => {
  expect(listTargets(page).filter(isBroken)).toEqual([]);
});

it('the README links every page', () => {
  const [readme, ...others] = pages;
  const linked = listTargets(readme!).map((target) => target.split('#')[0]);
  expect(others.map(({ path }) => path).filter((path) => !linked.includes(path))).toEqual([]);
});

it('every page that a message, an alert or a comment names is there', () => {
  const folders = 'charts cli client config controller core engine kube scripts server worker'.split(' ');
  const pattern = String.raw`\bdocs/[a-z/-]+\.md(#[a-z-]+)?`;
  const { stdout } = spawnSync('grep', ['-rohE', '--exclude=*.test.ts', pattern, ...folders], {
    cwd: repository,
    encoding: 'utf8',
  });
  const named = stdout.trim().split('\n');
  expect(named).toContain('docs/runbook.md#skillwavenoleader');
  expect(named.filter(isBroken)).toEqual([]);
});
