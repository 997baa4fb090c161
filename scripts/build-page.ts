import { build, type BuildResult } from 'esbuild';

/** The page of `skillwave ui`, as `page.js` and `page.css`, with every library inside. */
export function bundlePage(root: string, dist: string): Promise<BuildResult<{ write: false; metafile: true }>> {
  return build({
    absWorkingDir: root,
    entryPoints: [
      { in: 'cli/ui/page/main.tsx', out: 'page' },
      { in: 'cli/ui/page/styles/page.css', out: 'page' },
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
