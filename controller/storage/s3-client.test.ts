import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http, { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { build } from 'esbuild';
import { afterAll, beforeAll, beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { MiB } from '../../core/limits.ts';
import { resetAwsEnvironment } from '../../tests/support/aws.ts';
import { closeServer, freePort } from '../../tests/support/ports.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { startSeaweed, seaweedBinary, type Seaweed } from '../../tests/support/seaweed.ts';
import { S3Error } from './s3-bucket.ts';
import { AwsS3Bucket, type S3ClientSettings } from './s3-client.ts';

const { signal } = new AbortController();
const content = Buffer.from('content');
const keys = { accessKeyId: 'id', secretAccessKey: 'key' };
const ROLE = 'arn:aws:iam::123456789012:role/skillwave';
const LISTING = '<ListBucketResult><Name>runs</Name></ListBucketResult>';

beforeEach(() => resetAwsEnvironment());
afterAll(() => resetAwsEnvironment());

/** A server on loopback that records its requests. */
async function serve(respond: (response: ServerResponse) => void) {
  const requests: (Pick<IncomingMessage, 'url' | 'headers'> & { body: string })[] = [];
  const server = createServer((request, response) => {
    void text(request).then((body) => {
      requests.push({ url: request.url, headers: request.headers, body });
      respond(response);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => closeServer(server));
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests };
}

const openBucket = (endpoint: string, settings?: Partial<S3ClientSettings>, idleTimeoutMs?: number) =>
  new AwsS3Bucket(
    { endpoint, bucket: 'runs', region: 'us-east-1', prefix: '', credentials: keys, ...settings },
    idleTimeoutMs,
  );

const s3Error = (why: string) => new S3Error(`S3 can't be used at s3://runs/: ${why}`);
const errorXml = (code: string) => `<Error><Code>${code}</Code><Message>Sorry.</Message></Error>`;
const inAnHour = () => new Date(Date.now() + 3_600_000).toISOString();

/** Sets the variables that IRSA gives a pod, with a stand-in for STS. */
async function useWebIdentity(respond: (response: ServerResponse) => void) {
  const sts = await serve(respond);
  resetAwsEnvironment({
    AWS_ROLE_ARN: ROLE,
    AWS_WEB_IDENTITY_TOKEN_FILE: join(scratch({ token: 'pod-token' }), 'token'),
    AWS_ENDPOINT_URL_STS: sts.url,
  });
  return sts;
}

const assumedRole = ({ accessKeyId, secretAccessKey }: typeof keys, sessionToken = '') =>
  '<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>' +
  `<AccessKeyId>${accessKeyId}</AccessKeyId><SecretAccessKey>${secretAccessKey}</SecretAccessKey>` +
  `<SessionToken>${sessionToken}</SessionToken><Expiration>${inAnHour()}</Expiration>` +
  '</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>';

describe('requests', () => {
  it('use path-style addresses and nothing that a compatible server may reject', async () => {
    const s3 = await serve((response) => response.end());
    const bucket = openBucket(`${s3.url.replace('127.0.0.1', 'localhost')}/base/`, { prefix: 'a b' });
    const large = Buffer.alloc(3 * MiB, 'x');
    await bucket.put('key', large, signal);
    await bucket.get('key', signal, MiB);
    await bucket.delete('key', signal);
    expect(s3.requests.map(({ url }) => url)).toEqual(Array(3).fill('/base/runs/a%20b/key'));
    expect(s3.requests[0]!.body).toHaveLength(large.length);
    const headers = s3.requests.flatMap((request) => Object.keys(request.headers));
    expect(headers.filter((name) => /checksum|trailer|expect|encoding/.test(name))).toEqual([]);
  });

  it("are signed for a compatible server's region, whatever its name", async () => {
    const s3 = await serve((response) => response.end());
    await openBucket(s3.url, { region: 'my_region' }).put('key', content, signal);
    expect(s3.requests[0]!.headers.authorization).toContain('/my_region/s3/');
  });

  it("go through Node's global agent, which follows the proxy settings, as do those to STS", async () => {
    const s3 = await serve((response) => response.end());
    const sts = await useWebIdentity((response) => response.end(assumedRole(keys)));
    const connect = vi.spyOn(
      http.globalAgent as unknown as { createConnection(to: { port: number }): unknown },
      'createConnection',
    );
    onTestFinished(() => connect.mockRestore());
    await openBucket(s3.url, { credentials: undefined }).put('key', content, signal);
    const ports = connect.mock.calls.map(([{ port }]) => String(port));
    expect(ports).toEqual([sts, s3].map(({ url }) => new URL(url).port));
  });
});

describe('a failure', () => {
  it.each([
    [503, errorXml('SlowDown'), 'it answered 503 SlowDown Sorry.'],
    [404, errorXml('NoSuchBucket'), 'it answered 404 NoSuchBucket Sorry.'],
    [301, errorXml('PermanentRedirect'), 'it answered 301 PermanentRedirect Sorry.'],
    [404, '', 'it answered 404'],
    [404, 'no such route', 'it answered 404'],
    [502, '<html><body><hr>Bad gateway</body></html>', 'it answered 502'],
  ])('with status %i and body %j is reported after one try', async (status, body, why) => {
    const s3 = await serve((response) => response.writeHead(status).end(body));
    await expect(openBucket(s3.url).get('key', signal, MiB)).rejects.toThrow(s3Error(why));
    expect(s3.requests).toHaveLength(1);
  });

  it('is not reported for deleting an absent key', async () => {
    const s3 = await serve((response) => response.writeHead(404).end(errorXml('NoSuchKey')));
    await openBucket(s3.url).delete('key', signal);
    await expect(openBucket(s3.url).put('key', content, signal)).rejects.toThrow('NoSuchKey');
  });

  it.each(['', '<html><body>Sign in</body></html>', '{}'])('is reported for the listing %j', async (body) => {
    const s3 = await serve((response) => response.end(body));
    await expect(openBucket(s3.url).list('', signal)).rejects.toBeInstanceOf(S3Error);
  });

  it('is reported for a closed port and a reset connection', async () => {
    const closed = openBucket(`http://127.0.0.1:${await freePort()}`);
    await expect(closed.list('', signal)).rejects.toThrow('ECONNREFUSED');
    const s3 = await serve((response) => response.destroy());
    await expect(openBucket(s3.url).list('', signal)).rejects.toThrow(s3Error('socket hang up'));
  });

  it('is reported for an error document that never ends', async () => {
    const s3 = await serve((response) => void response.writeHead(500).write(Buffer.alloc(17 * MiB, 'x')));
    await expect(openBucket(s3.url).list('', signal)).rejects.toThrow(s3Error('it answered 500'));
  });

  describe.each([
    ['before its headers', () => {}],
    ['in its body', (response: ServerResponse) => void response.write('a')],
  ])('of a server that hangs %s', (_, hang) => {
    it('is reported at the idle timeout', async () => {
      const bucket = openBucket((await serve(hang)).url, {}, 200);
      await expect(bucket.get('key', signal, MiB)).rejects.toThrow(s3Error('it did not answer in time'));
    });

    it('is reported on abort, which closes the connection', async () => {
      let isClosed = false;
      const s3 = await serve((response) => hang(response.on('close', () => (isClosed = true))));
      const stop = new AbortController();
      const outcome = openBucket(s3.url, {}, 3_600_000)
        .get('key', stop.signal, MiB)
        .catch((error: unknown) => error);
      await expect.poll(() => s3.requests).toHaveLength(1);
      stop.abort();
      expect(await outcome).toBeInstanceOf(S3Error);
      await expect.poll(() => isClosed).toBe(true);
    });
  });
});

describe('without keys', () => {
  const keyless = { credentials: undefined };

  it('advises on credentials if the chain finds none, and sends nothing to S3', async () => {
    const s3 = await serve((response) => response.end());
    await expect(openBucket(s3.url, keyless).list('', signal)).rejects.toThrow(
      /has no AWS credentials .* Set storage.s3.secret, or .* IRSA or EKS Pod Identity/,
    );
    expect(s3.requests).toEqual([]);
  });

  it("reports STS's refusal, and recovers once STS accepts the token", async () => {
    let isTrusted = false;
    await useWebIdentity((response) =>
      isTrusted
        ? response.end(assumedRole(keys, 'session'))
        : response.writeHead(403).end(`<ErrorResponse>${errorXml('AccessDenied')}</ErrorResponse>`),
    );
    const s3 = await serve((response) => response.end(LISTING));
    const bucket = openBucket(s3.url, keyless);
    await expect(bucket.list('', signal)).rejects.toThrow(/no AWS credentials \(.*403 AccessDenied Sorry/);
    isTrusted = true;
    // The SDK caches a refusal for up to 5 s.
    await expect.poll(() => bucket.list('', signal)).toEqual([]);
    expect(s3.requests[0]!.headers['x-amz-security-token']).toBe('session');
  });

  it('stops waiting for STS on abort', async () => {
    const stop = new AbortController();
    await useWebIdentity(() => stop.abort(new Error('stopped')));
    const s3 = await serve((response) => response.end());
    await expect(openBucket(s3.url, keyless).list('', stop.signal)).rejects.toThrow(s3Error('stopped'));
  });
});

it("prefers the Secret's keys to a role", async () => {
  const sts = await useWebIdentity((response) => response.end(assumedRole({ ...keys, accessKeyId: 'role' })));
  const s3 = await serve((response) => response.end());
  await openBucket(s3.url).put('key', content, signal);
  expect([sts.requests, s3.requests[0]!.headers.authorization]).toEqual([
    [],
    expect.stringContaining('Credential=id/'),
  ]);
});

describe.skipIf(!seaweedBinary)('against SeaweedFS (needs SKILLWAVE_WEED)', () => {
  let s3: Seaweed;
  beforeAll(async () => void (s3 = await startSeaweed()), 150_000);
  afterAll(() => s3.close());

  async function expectRoundTrip(prefix: string) {
    const bucket = new AwsS3Bucket({ ...s3.settings, prefix, credentials: undefined });
    const bytes = randomBytes(3 * MiB);
    await bucket.put('key', bytes, signal);
    expect((await bucket.get('key', signal, 4 * MiB))!.equals(bytes)).toBe(true);
    expect(await bucket.list('', signal)).toEqual(['key']);
  }

  it('uses a web identity, as with IRSA, and exchanges its token once', async () => {
    const sts = await useWebIdentity((response) => response.end(assumedRole(s3.settings.credentials)));
    await expectRoundTrip('irsa');
    expect(sts.requests.map(({ body }) => Object.fromEntries(new URLSearchParams(body)))).toMatchObject([
      { Action: 'AssumeRoleWithWebIdentity', RoleArn: ROLE, WebIdentityToken: 'pod-token' },
    ]);
  });

  it('uses container credentials, as with EKS Pod Identity', async () => {
    const { accessKeyId: AccessKeyId, secretAccessKey: SecretAccessKey } = s3.settings.credentials;
    const agent = await serve((response) =>
      response.end(JSON.stringify({ AccessKeyId, SecretAccessKey, Token: '', Expiration: inAnHour() })),
    );
    resetAwsEnvironment({
      AWS_CONTAINER_CREDENTIALS_FULL_URI: `${agent.url}/v1/credentials`,
      AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: join(scratch({ token: 'pod-token' }), 'token'),
    });
    await expectRoundTrip('pod-identity');
    expect(agent.requests).toMatchObject([{ url: '/v1/credentials', headers: { authorization: 'pod-token' } }]);
  });
});

it('is loaded by the controller only on demand, and is not part of the CLI', async () => {
  const listImports = async (entry: string) => {
    const { metafile } = await build({
      absWorkingDir: join(import.meta.dirname, '../..'),
      entryPoints: [entry],
      bundle: true,
      platform: 'node',
      packages: 'external',
      format: 'esm',
      write: false,
      metafile: true,
    });
    return Object.entries(metafile.inputs).flatMap(([file, { imports }]) =>
      imports.filter(({ path }) => /^@aws-sdk|s3-client/.test(path)).map((each) => ({ file, ...each })),
    );
  };
  expect(await listImports('cli/main.ts')).toEqual([]);
  const imports = await listImports('controller/main.ts');
  expect(imports.filter(({ file }) => !file.endsWith('s3-client.ts'))).toMatchObject([{ kind: 'dynamic-import' }]);
});
