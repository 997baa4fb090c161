import { join, relative } from 'node:path';
import type { Plugin } from 'esbuild';

const LAZY = 'lazy';

/**
 * Keeps `start` and all that it imports in one chunk. esbuild makes a chunk for each set of lazy parts that share some
 * code, and every further file lengthens a program's start. Here each lazy part imports `start`, so there is one set.
 */
export function oneStartChunk(start: string): Plugin {
  return {
    name: 'one-start-chunk',
    setup(build) {
      build.onResolve({ filter: /^\..*\.ts$/ }, ({ kind, resolveDir, path }) =>
        kind === 'dynamic-import'
          ? { namespace: LAZY, path: relative(import.meta.dirname, join(resolveDir, path)) }
          : undefined,
      );
      build.onLoad({ namespace: LAZY, filter: /./ }, ({ path }) => ({
        contents: `import ${JSON.stringify(start)}; export * from ${JSON.stringify(path)};`,
        resolveDir: import.meta.dirname,
      }));
    },
  };
}
