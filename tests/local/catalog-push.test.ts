import { join } from 'node:path';
import { expect, it } from 'vitest';
import { answer, scriptedApi } from '../support/api-server.ts';
import { skillwave } from '../support/cli.ts';
import { scratch } from '../support/scratch.ts';
import { skillMd } from '../support/skills.ts';

async function push(handle: Parameters<typeof scriptedApi>[0], more = {}, ...flags: string[]) {
  const { api } = await scriptedApi(handle);
  const config = {
    clusters: [{ name: 'test', cluster: { server: api.server, 'insecure-skip-tls-verify': true } }],
    users: [{ name: 'test' }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    'current-context': 'test',
  };
  const folder = scratch({ config: JSON.stringify(config), 'skills/mail/SKILL.md': skillMd('mail'), ...more });
  return skillwave(['catalog', 'push', join(folder, 'skills'), ...flags], {
    env: { KUBECONFIG: join(folder, 'config') },
  });
}

it('does not overwrite a concurrent push, which may have removed parts that this push relies on', async () => {
  let version = 1;
  const { status, stderr } = await push(({ method, url, body }, response) => {
    const metadata = { name: 'index', resourceVersion: String(version) };
    if (method === 'PUT') return answer(response, JSON.stringify(body).includes(`Version":"${version}"`) ? 200 : 409);
    if (method === 'POST' || !url.pathname.endsWith('/configmaps')) return answer(response, 200, { metadata });
    version++;
    return answer(response, 200, { metadata, items: [] });
  });
  expect(stderr).toContain('someone else pushed catalog "default" at the same time');
  expect(status).toBe(1);
});

it('names a role that may write ConfigMaps', async () => {
  const { stderr } = await push((_, response) => answer(response, 403, { message: 'configmaps is forbidden' }));
  expect(stderr).toContain('Ask for the role edit in namespace default.');
});

it('exits 2 and sends nothing where a skill does not load, unless --allow-errors is given', async () => {
  const methods: (string | undefined)[] = [];
  const handle: Parameters<typeof push>[0] = ({ method }, response) => {
    methods.push(method);
    return answer(response, 200, { metadata: { name: 'index' }, items: [] });
  };
  const broken = { 'skills/bad/SKILL.md': '---\nname: bad' };
  expect(await push(handle, broken)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('"bad" is not loaded'),
  });
  expect(methods).toEqual([]);
  expect(await push(handle, broken, '--allow-errors')).toMatchObject({ status: 0 });
  expect(methods).toContain('PUT');
});
