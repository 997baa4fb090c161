import { once, setMaxListeners } from 'node:events';
import type { AddressInfo } from 'node:net';
import pLimit from 'p-limit';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { MiB } from '../../core/limits.ts';
import { memoryStore } from '../../tests/support/memory-store.ts';
import { startSeaweed, seaweedBinary, type Seaweed } from '../../tests/support/seaweed.ts';
import { S3Error } from './s3-bucket.ts';
import { AwsS3Bucket } from './s3-client.ts';
import { serveS3Relay } from './s3-relay.ts';
import { EncryptedBlobs, S3RunStore } from './s3-run-store.ts';

const { signal } = new AbortController();
setMaxListeners(0, signal);
const content = Buffer.from('PLAIN TEXT');

describe.skipIf(!seaweedBinary)('against SeaweedFS (needs SKILLWAVE_WEED)', () => {
  let s3: Seaweed;
  beforeAll(async () => void (s3 = await startSeaweed()), 150_000);
  afterAll(() => s3.close());

  const openBucket = (settings: object) => new AwsS3Bucket({ ...s3.settings, ...settings });
  const openS3Store = (prefix: string, install = 'ours') =>
    new S3RunStore(openBucket({ prefix }), install, { namespace: 'system', service: 'blobs' });
  const run = { namespace: 'team', uid: 'uid' };
  /** Like the API server, it keeps the first of two blobs with one name. */
  function keeper() {
    const { blobs, held } = memoryStore();
    return { ...blobs, put: async (name: string, bytes: Uint8Array) => void held.set(name, held.get(name) ?? bytes) };
  }

  it.each(['', '/a/b/', 'with space & <ünicode>+='])(
    'puts, lists, gets and deletes under the prefix "%s"',
    async (prefix) => {
      const bucket = openBucket({ prefix });
      await bucket.put('one/0123', content, signal);
      expect([await bucket.list('one/', signal), await bucket.get('one/0123', signal, MiB)]).toEqual([
        ['one/0123'],
        content,
      ]);
      await bucket.delete('one/0123', signal);
      await bucket.delete('one/0123', signal);
      expect([await bucket.list('one/', signal), await bucket.get('one/0123', signal, MiB)]).toEqual([[], undefined]);
    },
  );

  it('lists more keys than a page holds', async () => {
    const bucket = openBucket({ prefix: 'pages' });
    const keys = Array.from({ length: 1001 }, (_, index) => `k${index}`);
    await pLimit(16).map(keys, (key) => bucket.put(key, Buffer.of(), signal));
    expect((await bucket.list('k', signal)).sort()).toEqual(keys.sort());
  }, 180_000);

  it.each([
    [{ credentials: { accessKeyId: 'skillwave', secretAccessKey: 'wrong' } }, 'SignatureDoesNotMatch'],
    [{ bucket: 'absent' }, 'NoSuchBucket'],
  ])('does not take a wrong setting for a missing blob: %j', async (settings, code) => {
    const fault = await openBucket(settings)
      .get('key', signal, MiB)
      .catch((error: unknown) => error);
    expect(fault).toBeInstanceOf(S3Error);
    expect(String(fault)).toContain(code);
  });

  it("shows neither a blob's text nor its name in the bucket, and lets a later leader read and add", async () => {
    const [keys, s3Store] = [keeper(), openS3Store('sealed')];
    await new EncryptedBlobs(run, keys, s3Store).put('first', content, signal);
    const later = new EncryptedBlobs(run, keys, s3Store);
    await later.put('second', content, signal);

    const objects = await s3.keys('sealed/runs/');
    expect(objects).toEqual(Array(2).fill(expect.stringMatching(/^sealed\/runs\/team\/uid\/[0-9a-f]{32}$/)));
    expect((await s3.read(objects[0]!))!.includes(content)).toBe(false);
    expect([await later.get('first', signal, MiB), await later.get('third', signal, MiB)]).toEqual([
      content,
      undefined,
    ]);

    await later.deleteExcept(new Set(['second']), signal);
    const [left] = await s3.keys('sealed/runs/');
    expect([await later.get('first', signal, MiB), await later.get('second', signal, MiB)]).toEqual([
      undefined,
      content,
    ]);
    await openBucket({}).put(left!, Buffer.alloc(50), signal);
    await expect(later.get('second', signal, MiB)).rejects.toThrow('blob second is damaged');
  });

  it("treats a run's blobs in a bucket that is no longer configured as an outage, and not as lost", async () => {
    const keys = keeper();
    await new EncryptedBlobs(run, keys, openS3Store('before')).put('blob', content, signal);
    for (const way of [openS3Store('after'), 'off'] as const) {
      await expect(new EncryptedBlobs(run, keys, way).get('blob', signal, MiB)).rejects.toThrow(
        new S3Error('the run has blobs at s3://runs/before/, which storage.s3 no longer names'),
      );
    }
  });

  it("lists only its own install's runs in a shared prefix, and deletes one completely", async () => {
    const [ours, theirs] = [openS3Store('shared'), openS3Store('shared', 'theirs')];
    await new EncryptedBlobs(run, keeper(), ours).put('blob', content, signal);
    await new EncryptedBlobs({ ...run, uid: 'uid2' }, keeper(), theirs).put('blob', content, signal);
    expect(await ours.listClaimed(signal)).toEqual([run]);
    await ours.deleteRun(run, signal);
    expect(await s3.keys('shared/')).toEqual(Array(2).fill(expect.stringContaining('uid2')));
  });

  it("relays a run's object, and nothing else in the bucket", async () => {
    const bucket = openBucket({ prefix: 'relayed' });
    const key = `runs/team/uid/${'a'.repeat(32)}`;
    await Promise.all([key, 'other'].map((each) => bucket.put(each, content, signal)));
    const relay = serveS3Relay(0, bucket);
    onTestFinished(() => relay.close().closeAllConnections());
    await once(relay, 'listening');
    const ask = (path: string, method = 'GET') =>
      fetch(`http://127.0.0.1:${(relay.address() as AddressInfo).port}/${path}`, { method });

    expect(await (await ask(key)).text()).toBe(String(content));
    const others = await Promise.all([
      ask('other'),
      ask('runs/'),
      ask(`${key}?acl`),
      ask(key, 'DELETE'),
      ask(key.replace('uid', 'x')),
    ]);
    expect(others.map(({ status }) => status)).toEqual([400, 400, 400, 400, 410]);
  });
});
