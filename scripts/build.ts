// Bundles the programs into dist/, with every library inside.
import { mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { build, type BuildResult } from 'esbuild';
import { bundlePage } from './build-page.ts';
import { oneStartChunk, slimZod, withoutGrpc } from './bundle-plugins.ts';
import { thirdPartyLicences } from './licences.ts';

const root = join(import.meta.dirname, '..');
const dist = join(root, 'dist');

const programs = {
  skillwave: 'cli/main.ts',
  worker: 'worker/main.ts',
  controller: 'controller/main.ts',
  tasks: 'controller/tasks/main.ts',
  runner: 'worker/runner/main.ts',
};

/** What bundled CommonJS libraries expect to find in scope. */
const commonJsScope = [
  "import{createRequire as __createRequire}from'node:module';",
  'const require=__createRequire(import.meta.url),__filename=import.meta.filename,__dirname=import.meta.dirname;',
].join('');

/** A program shares no chunk with another, so none loads code that only another needs. */
function bundle(name: string, entry: string): Promise<BuildResult<{ write: false; metafile: true }>> {
  return build({
    absWorkingDir: root,
    entryPoints: { [name]: entry },
    outdir: dist,
    chunkNames: `${name}-[name]-[hash]`,
    bundle: true,
    splitting: true,
    plugins: [
      slimZod,
      ...(name === 'worker' ? [withoutGrpc, oneStartChunk(join(root, 'worker/steps/execute.ts'))] : []),
    ],
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    // node-fetch wants this only where Node has no URL. It loads `punycode`, which Node 21 and later warn about.
    alias: { 'whatwg-url': 'node:url' },
    banner: { js: commonJsScope },
    // Names stay and lines are short, so a stack trace reads without a source map, which would slow every start.
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 160,
    legalComments: 'none',
    write: false,
    metafile: true,
    logLevel: 'warning',
  });
}

/** Whoever runs a program during a build sees the old file or the new one, never a part. */
function replaceFile(path: string, text: string): void {
  const draft = join(dirname(path), `.draft-${process.pid}`);
  writeFileSync(draft, text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
  renameSync(draft, path);
}

const bundles = Object.entries(programs).map(([name, entry]) => bundle(name, entry));
const results = await Promise.all([...bundles, bundlePage(root, dist)]).catch(() =>
  // esbuild has printed the errors.
  process.exit(1),
);
const files = new Map(results.flatMap(({ outputFiles }) => outputFiles.map((f) => [relative(dist, f.path), f.text])));
const inputs = results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
files.set('THIRD-PARTY-LICENSES.txt', thirdPartyLicences(root, inputs));

const command = files.get('skillwave.js') ?? '';
if (!command.startsWith('#!')) files.set('skillwave.js', `#!/usr/bin/env node\n${command}`);

// Chunks first, then the entries that import them, then what nothing imports any more.
const isEntry = (file: string): number => Number(Object.keys(programs).some((name) => file === `${name}.js`));
mkdirSync(dist, { recursive: true });
for (const [file, text] of [...files].sort(([a], [b]) => isEntry(a) - isEntry(b))) replaceFile(join(dist, file), text);
for (const file of readdirSync(dist)) {
  if (!files.has(file) && !file.startsWith('.')) rmSync(join(dist, file), { recursive: true, force: true });
}
