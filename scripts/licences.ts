import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** The innermost package that a bundled file belongs to. */
const packageFolder = /^(.*node_modules\/(?:@[^/]+\/)?[^/]+)\//;
const noticeFile = /^(licen[cs]e|copying|notice)\b/i;

function notice(folder: string): string {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')) as {
    name: string;
    version: string;
    license?: string;
  };
  const texts = readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isFile() && noticeFile.test(entry.name))
    .map((entry) => readFileSync(join(folder, entry.name), 'utf8').trim());
  const heading = `${name} ${version}${license ? ` (${license})` : ''}`;
  return [heading, ...(texts.length > 0 ? texts : ['The package holds no licence file.'])].join('\n\n');
}

/** The licence and notice files of every package with a file among `inputs`, which are paths from `root`. */
export function thirdPartyLicences(root: string, inputs: readonly string[]): string {
  const folders = new Set(inputs.flatMap((input) => packageFolder.exec(input)?.[1] ?? []));
  const notices = new Set([...folders].map((folder) => notice(join(root, folder))));
  return `${['Skillwave bundles these packages.', ...[...notices].sort()].join(`\n\n${'-'.repeat(80)}\n\n`)}\n`;
}
