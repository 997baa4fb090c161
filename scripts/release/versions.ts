import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';

/** Semantic versions without build metadata, as an image's tag can't hold its `+`. */
const TAG = /^v((?:0|[1-9]\d*)(?:\.(?:0|[1-9]\d*)){2}(?:-[\dA-Za-z.-]+)?)$/;

/** Lists the reasons why the checkout can't be released under this tag, each with its fix. */
export function findVersionMismatches(root: string, tag: string): string[] {
  const version = TAG.exec(tag)?.[1];
  if (version === undefined) return [`The tag "${tag}" is no version. Write it like v1.2.3 or v1.2.3-rc.1.`];
  const read = (path: string): string => readFileSync(join(root, path), 'utf8');
  const field = (path: string, name: string): unknown =>
    Reflect.get(path.endsWith('.json') ? JSON.parse(read(path)) : parse(read(path)), name);
  const [chart, plain] = ['charts/skillwave/Chart.yaml', 'deploy/skillwave.yaml'];
  const bump = `Run: npm version ${version} --no-git-tag-version --allow-same-version`;
  const places = [
    ['package.json', field('package.json', 'version'), bump],
    ['package-lock.json', field('package-lock.json', 'version'), bump],
    [`version in ${chart}`, field(chart, 'version'), 'Edit it.'],
    [`appVersion in ${chart}`, field(chart, 'appVersion'), 'Edit it.'],
    [plain, /image: "?skillwave:([\w.-]+)/.exec(read(plain))?.[1], 'Run: npm run generate'],
  ] as const;
  const mismatches = places
    .filter(([, found]) => found !== version)
    .map(([where, found, fix]) => `${where} has ${String(found)}, and the tag ${version}. ${fix}`);
  const stored = `tests/fixtures/stored/${version}`;
  if (existsSync(join(root, stored))) return mismatches;
  return [...mismatches, `${stored} is missing. Run: npm run build && npx tsx tests/fixtures/add-version.ts`];
}
