import { expect, it } from 'vitest';
import { VirtualClock } from '../../tests/support/clock.ts';
import { S3Error } from './s3-bucket.ts';
import { withOutageDetection } from './s3-run-store.ts';

it('reports a lasting outage, and its end only when no blob is failing', async () => {
  const clock = new VirtualClock();
  const { signal } = new AbortController();
  const broken = new Set(['a', 'b']);
  const call = (name: string) => (broken.has(name) ? Promise.reject(new S3Error('down')) : Promise.resolve(undefined));
  let outage: string | undefined;
  const blobs = withOutageDetection({ put: call, get: call }, clock, (failure) => (outage = failure?.message));
  const tryBoth = () => Promise.allSettled([blobs.get('a', signal, 1), blobs.put('b', Buffer.of(), signal, 'payload')]);

  await tryBoth();
  expect(outage).toBeUndefined();
  await clock.advance(2000);
  await tryBoth();
  expect(outage).toBe('down');
  broken.delete('a');
  await blobs.get('a', signal, 1);
  expect(outage).toBe('down');
  broken.clear();
  await tryBoth();
  expect(outage).toBeUndefined();
});

it("reports an outage without the proxy's password", () => {
  const { message } = new S3Error('Failed to establish tunnel to s3:443 via http://ann:hunter2@proxy:3128/: 407');
  expect(message).toBe('Failed to establish tunnel to s3:443 via http://proxy:3128/: 407');
});
