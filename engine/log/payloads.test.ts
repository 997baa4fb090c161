import { gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { createKubernetesStore } from '../../controller/storage/kubernetes-store.ts';
import { sha256Hex } from '../../core/digest.ts';
import { KiB, MiB } from '../../core/limits.ts';
import { answer, scriptedApi } from '../../tests/support/api-server.ts';
import { memoryStore } from '../../tests/support/memory-store.ts';
import { LogReader } from './log.ts';
import { packPayload, readPayload } from './payloads.ts';

const { signal } = new AbortController();

/** 8 GiB of zeros in 8 MiB: gzip members may follow each other. */
const member = gzipSync(Buffer.alloc(MiB));
const bomb = Buffer.concat(Array.from({ length: 8192 }, () => member));

it.each([
  [20 * KiB, 'is damaged'],
  [0, 'is damaged'],
  [-1, 'is damaged'],
  [8192 * MiB, 'the limit is'],
])('refuses a compression bomb that claims %i bytes, as a payload and as a record', async (bytes, message) => {
  const store = memoryStore();
  const payload = { blob: 'bomb', bytes, start: '' };
  store.held.set('bomb', bomb);
  store.records.push(JSON.stringify({ version: 3, sequence: 1, writer: '', at: 0, events: payload }));
  await expect(readPayload(store.blobs, payload, signal)).rejects.toThrow(message);
  await expect(new LogReader(store, signal).readNew()).rejects.toThrow(message);
  expect(process.resourceUsage().maxRSS * KiB).toBeLessThan(1024 * MiB);
});

it('refuses a blob that is shorter than its payload says', async () => {
  const store = memoryStore();
  const blob = sha256Hex('short').slice(0, 32);
  store.held.set(blob, gzipSync('short'));
  await expect(readPayload(store.blobs, { blob, bytes: 6, start: '' }, signal)).rejects.toThrow('is damaged');
});

it('fetches no more chunks than the stated size can fill', async () => {
  let fetched = 0;
  const piece = { spec: { pieces: 1e9, data: Buffer.alloc(512 * KiB).toString('base64') } };
  const { api } = await scriptedApi((_, response) => (fetched++, answer(response, 200, piece)));
  const { blobs } = createKubernetesStore(api, { namespace: 'team', name: 'run', uid: 'uid' });
  await expect(readPayload(blobs, { blob: 'endless', bytes: MiB, start: '' }, signal)).rejects.toThrow('is damaged');
  expect(fetched).toBe(3);
});

it('writes no payload that it would refuse to read', async () => {
  await expect(packPayload('x'.repeat(64 * MiB + 1))).rejects.toThrow('the limit is 64 MiB');
});
