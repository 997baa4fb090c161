import { build } from 'esbuild';
import { expect, it } from 'vitest';
import { repository } from '../../tests/support/paths.ts';

it('loads no model library until an agent needs one', async () => {
  const { metafile } = await build({
    absWorkingDir: repository,
    entryPoints: ['worker/steps/execute.ts'],
    bundle: true,
    platform: 'node',
    packages: 'external',
    write: false,
    metafile: true,
    format: 'esm',
  });
  const listLibraries = (entry: string) => {
    const loaded = new Set([entry]);
    for (const file of loaded) {
      for (const { path, kind } of metafile.inputs[file]?.imports ?? [])
        if (kind === 'import-statement') loaded.add(path);
    }
    return [...loaded].filter((path) => path.startsWith('@ai-sdk/')).sort();
  };
  expect(listLibraries('worker/steps/execute.ts')).toEqual([]);
  expect(listLibraries('worker/models/anthropic.ts')).toEqual(['@ai-sdk/anthropic', '@ai-sdk/provider']);
});
