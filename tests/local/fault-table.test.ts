import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { repository } from '../support/paths.ts';

const read = (path: string) => readFileSync(join(repository, path), 'utf8');

const ON_CLUSTER = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 22, 23, 24, 25, 26, 27, 28, 29];

const rows = [...read('docs/reliability.md').matchAll(/^\| (\d+) +\|.*\|(.*)\|$/gm)].map(([, number, cell]) => ({
  number: Number(number),
  tests: cell!.split('<br>').flatMap((part) => {
    const file = /`(.*?)`/.exec(part)?.[1] ?? '';
    return [...part.matchAll(/“(.*?)”/g)].map(([, name]) => ({ file, name: name! }));
  }),
}));

it('names a test for each of the 29 faults, and a cluster test for each that is about Kubernetes', () => {
  const withTestIn = (folder: string) =>
    rows.filter(({ tests }) => tests.some(({ file }) => file.startsWith(folder))).map(({ number }) => number);
  expect(withTestIn('')).toEqual(Array.from({ length: 29 }, (_, index) => index + 1));
  expect(withTestIn('tests/cluster/')).toEqual(expect.arrayContaining(ON_CLUSTER));
});

it('names only tests that exist', () => {
  const exists = ({ file, name }: { file: string; name: string }) =>
    [`('${name}',`, `("${name}",`].some((call) => read(file).replaceAll(/\(\s+/g, '(').includes(call));
  expect(rows.flatMap(({ tests }) => tests).filter((test) => !exists(test))).toEqual([]);
});
