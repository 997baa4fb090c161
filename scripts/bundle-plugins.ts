import { join, relative } from 'node:path';
import type { Plugin } from 'esbuild';

/** Leaves out zod's messages in other languages. They are half of its code, and esbuild can't tell that none is used. */
export const slimZod: Plugin = {
  name: 'slim-zod',
  setup(build) {
    build.onLoad({ filter: /zod[\\/]v4[\\/]locales[\\/]index\.js$/ }, () => ({
      contents: "export { default as en } from './en.js';",
    }));
  },
};

const LAZY = 'lazy';

/**
 * Keeps `start` and all its imports in one chunk. esbuild makes a chunk for each set of lazy modules that share code,
 * and each extra file slows a program's start. This makes every lazy module import `start`, so there is only one set.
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
