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

/** Writes a release's downloads, and returns their file names. It needs `helm`, and changes no source file. */
export function writeAssets(root: string, release: Release, folder: string): string[] {
  mkdirSync(folder, { recursive: true });
  run(root, 'npm', 'run', 'build', '--silent');
  writeFileSync(join(folder, 'skillwave.yaml'), buildPlainManifests(root, release));
  cpSync(join(root, 'schemas/workflow.schema.json'), join(folder, 'workflow.schema.json'));
  const names = [packCli(root, folder), packChart(root, release, folder), 'skillwave.yaml', 'workflow.schema.json'];
  const checksum = (name: string): string =>
    createHash('sha256')
      .update(readFileSync(join(folder, name)))
      .digest('hex');
  writeFileSync(join(folder, 'SHA256SUMS'), names.map((name) => `${checksum(name)}  ${name}\n`).join(''));
  return [...names, 'SHA256SUMS'];
}

/** Packs the built CLI. Its dependencies are inside its bundles, so the package lists none and installs without a registry. */
export function packCli(root: string, folder: string): string {
  const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')) as { version: string; files: string[] };
  const work = mkdtempSync(join(folder, '.package-'));
  try {
    for (const path of [...manifest.files, 'package.json', 'README.md', 'LICENSE']) {
      cpSync(join(root, path), join(work, path), { recursive: true });
    }
    run(work, 'npm', 'pkg', 'delete', 'dependencies', 'devDependencies', 'scripts');
    run(work, 'npm', 'pack', '--silent', '--pack-destination', folder);
    return `skillwave-${manifest.version}.tgz`;
  } finally {
    rmSync(work, { recursive: true });
  }
}

export function buildPlainManifests(root: string, { version, image }: Release): string {
  return readFileSync(join(root, 'deploy/skillwave.yaml'), 'utf8').replaceAll(
    `skillwave:${version}`,
    `${image}:${version}`,
  );
}

/**
 * Packs the chart, with the release's image as its default. The file is renamed because Helm and npm choose the same
 * name.
 */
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
