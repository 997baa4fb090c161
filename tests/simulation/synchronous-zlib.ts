// Asynchronous zlib runs on another thread. The virtual clock would advance meanwhile, so a seed would not replay.
import { callbackify } from 'node:util';
import { vi } from 'vitest';

vi.mock(import('node:zlib'), async (original) => {
  const zlib = await original();
  const gzip = callbackify(async (bytes: Buffer) => zlib.gzipSync(bytes));
  const gunzip = callbackify(async (bytes: Buffer, options: object) => zlib.gunzipSync(bytes, options));
  const createGunzip = () => ({ end: (bytes: Buffer) => [zlib.gunzipSync(bytes)] });
  return { ...zlib, gzip, gunzip, createGunzip } as unknown as typeof zlib;
});
