import { expect, it } from 'vitest';
import type { ControllerContext } from '../../kube/client.ts';
import { answer, scriptedApi } from '../../tests/support/api-server.ts';
import { findOrphanRuns } from './garbage-collector.ts';

it('finds orphans despite a forbidden namespace, and treats no run there as an orphan', async () => {
  const { api, signal } = await scriptedApi(({ url }, response) =>
    url.pathname.includes('/closed/')
      ? answer(response, 403)
      : answer(response, 200, { metadata: {}, items: [{ metadata: { uid: 'alive' } }] }),
  );
  const runs = [
    { namespace: 'closed', uid: 'unknown' },
    { namespace: 'team', uid: 'alive' },
    { namespace: 'team', uid: 'gone' },
  ];
  expect(await findOrphanRuns({ api, signal } as ControllerContext, runs)).toEqual([
    { namespace: 'team', uid: 'gone' },
  ]);
});
