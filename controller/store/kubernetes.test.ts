import { randomBytes } from 'node:crypto';
import { expect, it } from 'vitest';
import { systemClock } from '../../core/clock.ts';
import { droppingApi } from '../../tests/support/api-server.ts';
import { succeeded } from '../../tests/support/run.ts';
import { kubernetesStore } from './kubernetes.ts';
import { Log } from './log.ts';

it('stores each record and each piece of a blob once, though every create drops its connection', async () => {
  const { api, signal, objects } = await droppingApi();
  const store = kubernetesStore(api, { namespace: 'team', name: 'run', uid: 'uid' });
  const faults: unknown[] = [];
  const onFault = (error: unknown) => void faults.push(error);
  const log = new Log({ store, length: 0, writer: 'me', clock: systemClock, signal, onFault });
  const text = randomBytes(700_000).toString('base64');

  const body = await log.storeBody(text);
  await log.append({ at: 1, entries: [succeeded('a')] });

  const names = [...objects.keys()].map((name) => name.replace(/[0-9a-f]{32}/, 'blob'));
  expect(names).toEqual(['uid-blob-0', 'uid-blob-1', 'uid-000001']);
  expect([faults.length, log.length, (await log.readBody(body)) === text]).toEqual([3, 1, true]);
});
