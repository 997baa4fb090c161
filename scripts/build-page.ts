import { build, type BuildResult } from 'esbuild';

/** The page of `skillwave ui`, as `page.js` and `page.css`, with every library inside. */
export function bundlePage(root: string, dist: string): Promise<BuildResult<{ write: false; metafile: true }>> {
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
