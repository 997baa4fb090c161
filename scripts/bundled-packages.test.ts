import { expect, it } from 'vitest';
import { scratch } from '../tests/support/scratch.ts';
import { findBundledPackages, formatLicences, formatSbom } from './bundled-packages.ts';

const project = () =>
  scratch({
    'package-lock.json': JSON.stringify({ packages: { 'node_modules/@a/b': {}, 'node_modules/tool': { dev: true } } }),
    'node_modules/@a/b/package.json': JSON.stringify({ name: '@a/b', version: '1.2.3', license: 'MIT' }),
    'node_modules/@a/b/LICENSE': 'The terms.',
    'node_modules/tool/package.json': JSON.stringify({ name: 'tool', version: '2.0.0' }),
  });

it('lists each bundled package once, with its version and its licence', () => {
  const packages = findBundledPackages(project(), ['cli/main.ts', 'node_modules/@a/b/x.js', 'node_modules/@a/b/y.js']);
  expect(JSON.parse(formatSbom(packages)).components).toMatchObject([
    { purl: 'pkg:npm/%40a/b@1.2.3', licenses: [{ expression: 'MIT' }] },
  ]);
  expect(formatLicences(packages)).toContain('@a/b 1.2.3 (MIT)\n\nThe terms.');
});

it('refuses to bundle a development dependency', () => {
  expect(() => findBundledPackages(project(), ['node_modules/tool/x.js'])).toThrow('npm install --save-prod tool');
});
