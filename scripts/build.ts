// Bundles the programs into dist/, with every library inside.
import { mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { build, type BuildResult } from 'esbuild';
import { oneStartChunk, slimZod } from './bundle-plugins.ts';
import { findBundledPackages, formatLicences, formatSbom } from './bundled-packages.ts';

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

/** Bundles one program. Programs share no chunks, so none loads code that only another needs. */
function bundle(name: string, entry: string): Promise<BuildResult<{ write: false; metafile: true }>> {
  return build({
    absWorkingDir: root,
    entryPoints: { [name]: entry },
    outdir: dist,
    chunkNames: `${name}-[name]-[hash]`,
    bundle: true,
    splitting: true,
    plugins: [slimZod, ...(name === 'worker' ? [oneStartChunk(join(root, 'worker/steps/execute.ts'))] : [])],
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    // node-fetch wants this only where Node has no URL. It loads `punycode`, which Node 21 and later warn about.
    alias: { 'whatwg-url': 'node:url' },
    banner: { js: commonJsScope },
    // Keep names and short lines, so that a stack trace is readable without a source map, which would slow every start.
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 160,
    legalComments: 'none',
    write: false,
    metafile: true,
    logLevel: 'warning',
  });
}

/** Replaces a file atomically, so a program that starts during a build never reads a partial one. */
function replaceFile(path: string, text: string): void {
  const draft = join(dirname(path), `.draft-${process.pid}`);
  writeFileSync(draft, text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
  renameSync(draft, path);
}

const bundles = Object.entries(programs).map(([name, entry]) => bundle(name, entry));
const results = await Promise.all([...bundles, bundleWebUi()]).catch(() =>
  // esbuild has printed the errors.
  process.exit(1),
);
const files = new Map(results.flatMap(({ outputFiles }) => outputFiles.map((f) => [relative(dist, f.path), f.text])));
const inputs = results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
const packages = findBundledPackages(root, inputs);
files.set('THIRD-PARTY-LICENSES.txt', formatLicences(packages));
files.set('sbom.cdx.json', formatSbom(packages));

const command = files.get('skillwave.js') ?? '';
if (!command.startsWith('#!')) files.set('skillwave.js', `#!/usr/bin/env node\n${command}`);

// Write the chunks first, then the entry points that import them, and then delete stale files.
const isEntry = (file: string): number => Number(Object.keys(programs).some((name) => file === `${name}.js`));
mkdirSync(dist, { recursive: true });
for (const [file, text] of [...files].sort(([a], [b]) => isEntry(a) - isEntry(b))) replaceFile(join(dist, file), text);
for (const file of readdirSync(dist)) {
  if (!files.has(file) && !file.startsWith('.')) rmSync(join(dist, file), { recursive: true, force: true });
}

/** Bundles the web UI as `page.js` and `page.css`. */
function bundleWebUi(): Promise<BuildResult<{ write: false; metafile: true }>> {
  return build({
    absWorkingDir: root,
    entryPoints: [
      { in: 'server/web/main.tsx', out: 'page' },
      { in: 'server/web/styles/page.css', out: 'page' },
    ],
    outdir: dist,
    bundle: true,
    format: 'esm',
    target: ['chrome123', 'firefox120', 'safari17.5'],
    minify: true,
    legalComments: 'none',
    write: false,
    metafile: true,
    logLevel: 'warning',
  });
}
