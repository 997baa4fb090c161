import { randomBytes } from 'node:crypto';
import { expect, it } from 'vitest';
import { systemClock } from '../../core/clock.ts';
import { RunLog } from '../../engine/log/log.ts';
import { answer, droppingApi, scriptedApi } from '../../tests/support/api-server.ts';
import { succeeded } from '../../tests/support/run.ts';
import { createKubernetesStore } from './kubernetes-store.ts';

it('stores each record and each chunk of a blob once, though every create drops its connection', async () => {
  const { api, signal, objects } = await droppingApi();
  const store = createKubernetesStore(api, { namespace: 'team', name: 'run', uid: 'uid' });
  const errors: unknown[] = [];
  const onError = (error: unknown) => void errors.push(error);
  const log = new RunLog({ store, length: 0, writer: 'me', clock: systemClock, signal, onRetry: onError });
  const text = randomBytes(700_000).toString('base64');

  const body = await log.storeText(text);
  await log.append({ at: 1, events: [succeeded('a')] });

  const names = [...objects.keys()].map((name) =>
    name.replace(/[0-9a-f]{32}/, 'blob').replace(/[0-9a-f]{16}/, 'packing'),
  );
  expect(names).toEqual(['uid-blob-packing.1', 'uid-blob-0', 'uid-000001']);
  expect([errors.length, log.length, (await log.readPayload(body)) === text]).toEqual([3, 1, true]);
});

it.each([0, 1, 2, 3])(
  'never mixes two compressions of a blob if the first writer stopped after %i chunks',
  async (written) => {
    const objects = new Map<string, object>();
    let room = written;
    const { api, signal } = await scriptedApi(({ method, url, body }, response) => {
      const found = objects.get(method === 'GET' ? url.pathname.split('/').at(-1)! : body.metadata.name);
      if (method === 'GET') return answer(response, found ? 200 : 404, found);
      if (found || room-- <= 0) return answer(response, found ? 409 : 503);
      objects.set(body.metadata.name, body);
      return answer(response, 201);
    });
    const blobs = () => createKubernetesStore(api, { namespace: 'team', name: 'run', uid: 'uid' }).blobs;
    // One text, as the zlib of two releases or two processors compresses it.
    const [first, second] = [randomBytes(1_200_000), randomBytes(1_100_000)];

    await blobs()
      .put('blob', first, signal, 'payload')
      .catch(() => undefined);
    room = Infinity;
    await blobs().put('blob', second, signal, 'payload');

    const stored = await blobs().get('blob', signal, Infinity);
    expect((written === 3 ? first : second).equals(stored!)).toBe(true);
  },
);
