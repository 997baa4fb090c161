import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { describe } from 'vitest';
import { shellQuote } from '../../client/text.ts';
import { pages } from '../docs/manual.ts';
import { expectToWork, type Reader } from '../docs/session.ts';
import { repository } from '../support/paths.ts';
import { kubectl } from './harness/kubectl.ts';
import { catalogMap, skillEntry, workflow } from './harness/namespace.ts';
import { it, echoSpec, type Fixtures } from './harness/test.ts';

/** Sets up a reader whose kubeconfig selects the test's namespace, because the manual's commands don't name one. */
async function readerIn({ space, folder }: Pick<Fixtures, 'space' | 'folder'>): Promise<Reader> {
  const config = JSON.parse(await kubectl(['config', 'view', '--minify', '--flatten', '-o', 'json']));
  config.contexts[0].context.namespace = space.name;
  const home = folder({ '.kube/config': JSON.stringify(config) });
  const command = `skillwave() { ${shellQuote(process.execPath)} ${shellQuote(join(repository, 'dist/skillwave.js'))} "$@"; }`;
  const options = { env: { PATH: process.env.PATH, HOME: home } };
  return {
    folder: home,
    shell: (script) =>
      new Promise((resolve) => {
        const child = execFile('sh', ['-c', `${command}\n${script}`], options, (_, stdout, stderr) =>
          resolve({ status: child.exitCode, stdout, stderr }),
        );
      }),
  };
}

describe.concurrent('the manual', () => {
  it.for(pages.filter(({ blocks }) => blocks.some(({ marks }) => 'cluster' in marks)))(
    'the commands of $path work on a cluster as written',
    async ({ blocks }, { space, folder, serve, expect }) => {
      await serve();
      await expectToWork(blocks, 'cluster', await readerIn({ space, folder }), expect);
      expect(await space.names('workflows')).not.toEqual([]);
    },
  );

  it('submit --catalog-name chooses the catalog', async ({ space, folder, cli, expect }) => {
    await space.apply(catalogMap('other', { 'tone.yaml': skillEntry('tone', 'OTHER_TEXT') }, 'other'));
    const steps = [{ id: 'write', skills: ['tone'], description: 'Write.' }];
    const cwd = folder({ 'named.json': JSON.stringify(workflow('named', { ...echoSpec, steps })) });
    const ran = await cli(['submit', 'named.json', '--catalog-name', 'other', '--watch'], { cwd });
    expect(ran).toMatchObject({ status: 0, stdout: expect.stringContaining('OTHER_TEXT') });
  });
});
