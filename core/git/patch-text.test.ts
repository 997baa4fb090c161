import { expect, it } from 'vitest';
import { WorkspaceRun } from '../../tests/support/workspace.ts';
import { listPatchFiles } from './patch-text.ts';

it('names each changed file once, as a tool would be given it', async () => {
  const run = new WorkspaceRun({});
  await run.step('a', 'echo moved > old; echo kind > kind');
  const script = String.raw`mv old 日本語.md; rm kind; ln -s x kind; touch 'b/ c' 'café "1"' 'd\303'`;
  const { changes } = await run.step('b', `mkdir b; ${script}`, { dependsOn: ['a'] });
  expect(listPatchFiles(changes!)).toEqual(['b/ c', 'café "1"', String.raw`d\303`, 'kind', '日本語.md']);
});
