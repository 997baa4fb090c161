// Describes the packages inside dist/, which a scanner can't find in the bundles by itself.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

interface BundledPackage {
  name: string;
  version: string;
  license?: string;
  folder: string;
}

/** The innermost package that a bundled file belongs to. */
const PACKAGE_FOLDER = /^(.*node_modules\/(?:@[^/]+\/)?[^/]+)\//;
const NOTICE_FILE = /^(licen[cs]e|copying|notice)\b/i;

const readJson = <T>(path: string): T => JSON.parse(readFileSync(path, 'utf8')) as T;

/**
 * The packages that `inputs`, which are paths from `root`, belong to. Throws if one is only a development dependency,
 * because `npm audit --omit=dev` and licence checkers would overlook it.
 */
export function findBundledPackages(root: string, inputs: readonly string[]): BundledPackage[] {
  const lock = readJson<{ packages: Record<string, { dev?: boolean }> }>(join(root, 'package-lock.json'));
  const packages = new Map<string, BundledPackage>();
  for (const path of new Set(inputs.flatMap((input) => PACKAGE_FOLDER.exec(input)?.[1] ?? []))) {
    const folder = join(root, path);
    const { name, version, license } = readJson<BundledPackage>(join(folder, 'package.json'));
    if (lock.packages[path.slice(path.indexOf('node_modules/'))]?.dev) {
      throw new Error(`${name} is bundled, but is only a development dependency. Run: npm install --save-prod ${name}`);
    }
    packages.set(`${name}@${version}`, { name, version, license, folder });
  }
  return [...packages].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, found]) => found);
}

/** The packages' licence and notice files, as one text. */
export function formatLicences(packages: readonly BundledPackage[]): string {
  const notices = packages.map(({ name, version, license, folder }) => {
    const texts = readdirSync(folder, { withFileTypes: true })
      .filter((entry) => entry.isFile() && NOTICE_FILE.test(entry.name))
      .map((entry) => readFileSync(join(folder, entry.name), 'utf8').trim());
    const heading = `${name} ${version}${license ? ` (${license})` : ''}`;
    return [heading, ...(texts.length > 0 ? texts : ['The package holds no licence file.'])].join('\n\n');
  });
  return `${['Skillwave bundles these packages.', ...notices].join(`\n\n${'-'.repeat(80)}\n\n`)}\n`;
}

/** A CycloneDX bill of materials. It has no time or serial number, so the same sources give the same file. */
export function formatSbom(packages: readonly BundledPackage[]): string {
  const components = packages.map(({ name, version, license }) => ({
    type: 'library',
    name,
    version,
    purl: `pkg:npm/${name.replace('@', '%40')}@${version}`,
    licenses: license ? [{ expression: license }] : [],
  }));
  return `${JSON.stringify({ bomFormat: 'CycloneDX', specVersion: '1.5', version: 1, components }, undefined, 2)}\n`;
}
