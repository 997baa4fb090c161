import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { repository } from '../../tests/support/paths.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { buildPlainManifests, packChart } from './assets.ts';
import { findVersionMismatches } from './versions.ts';

const release = { version: manifest.version, image: 'registry.example.com/you/skillwave' };
const imagesIn = (manifests: string) => manifests.match(/[\w./]*skillwave:\d[\w.-]*/g);
const twice = Array(2).fill(`${release.image}:${release.version}`);

it('finds one version throughout this checkout, with a fixture of what it stores', () => {
  expect(findVersionMismatches(repository, `v${manifest.version}`)).toEqual([]);
});

it('names each place that differs from the tag', () => {
  expect(findVersionMismatches(repository, 'v99.0.0-rc.1').map((fault) => fault.split(/ has | is /)[0])).toEqual([
    'package.json',
    'package-lock.json',
    'version in charts/skillwave/Chart.yaml',
    'appVersion in charts/skillwave/Chart.yaml',
    'deploy/skillwave.yaml',
    'tests/fixtures/stored/99.0.0-rc.1',
  ]);
});

it.each(['1.2.3', 'v1.2', 'v01.2.3', 'v1.2.3+build', 'v1.2.3/../x'])('refuses the tag %s', (tag) => {
  expect(findVersionMismatches(repository, tag)).toEqual([expect.stringContaining('is no version')]);
});

it("gives the controller and its workers the release's image, in the plain manifests", () => {
  expect(imagesIn(buildPlainManifests(repository, release))).toEqual(twice);
});

it.skipIf(spawnSync('helm', ['version']).status !== 0)("gives them the release's image in the chart", () => {
  const folder = scratch();
  const chart = join(folder, packChart(repository, release, folder));
  const rendered = execFileSync('helm', ['template', chart, '--kube-version', '1.34.0'], { encoding: 'utf8' });
  expect(imagesIn(rendered)).toEqual(twice);
});
