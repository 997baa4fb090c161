import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseDocument } from 'yaml';

export interface Release {
  version: string;
  /** The image's repository. Its tag is the version. */
  image: string;
}

function run(cwd: string, program: string, ...args: string[]): void {
  execFileSync(program, args, { cwd, stdio: ['ignore', 'ignore', 'inherit'] });
}

/** Writes what a release offers for download, and gives the files' names. It needs `helm`, and changes no source. */
export function writeAssets(root: string, release: Release, folder: string): string[] {
  mkdirSync(folder, { recursive: true });
  run(root, 'npm', 'pack', '--silent', '--pack-destination', folder);
  writeFileSync(join(folder, 'skillwave.yaml'), manifestsOf(root, release));
  cpSync(join(root, 'schemas/workflow.schema.json'), join(folder, 'workflow.schema.json'));
  const names = [
    `skillwave-${release.version}.tgz`,
    packChart(root, release, folder),
    'skillwave.yaml',
    'workflow.schema.json',
  ];
  const sumOf = (name: string): string =>
    createHash('sha256')
      .update(readFileSync(join(folder, name)))
      .digest('hex');
  writeFileSync(join(folder, 'SHA256SUMS'), names.map((name) => `${sumOf(name)}  ${name}\n`).join(''));
  return [...names, 'SHA256SUMS'];
}

export function manifestsOf(root: string, { version, image }: Release): string {
  return readFileSync(join(root, 'deploy/skillwave.yaml'), 'utf8').replaceAll(
    `skillwave:${version}`,
    `${image}:${version}`,
  );
}

/** The chart, with the release's image as its default. Helm's own name for the file is that of npm's. */
export function packChart(root: string, { version, image }: Release, folder: string): string {
  const name = `skillwave-chart-${version}.tgz`;
  const work = mkdtempSync(join(folder, '.chart-'));
  try {
    cpSync(join(root, 'charts/skillwave'), join(work, 'skillwave'), { recursive: true });
    const path = join(work, 'skillwave/values.yaml');
    const values = parseDocument(readFileSync(path, 'utf8'));
    values.setIn(['image', 'repository'], image);
    writeFileSync(path, values.toString());
    run(work, 'helm', 'package', 'skillwave');
    renameSync(join(work, `skillwave-${version}.tgz`), join(folder, name));
    return name;
  } finally {
    rmSync(work, { recursive: true });
  }
}
