import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CreateBucketCommand, S3Client } from '@aws-sdk/client-s3';
import { vi } from 'vitest';
import { AwsS3Bucket } from '../../controller/storage/s3-client.ts';
import { resetAwsEnvironment } from './aws.ts';
import { freePorts } from './ports.ts';

/** The path of the SeaweedFS binary. Tests that need it are skipped without it. */
export const seaweedBinary = process.env.SKILLWAVE_WEED;

const LOOPBACK = '127.0.0.1';

/** A TCP proxy to a loopback port, which can be cut to simulate an outage. */
async function startOutageProxy(host: string, port: number) {
  const sockets = new Set<Socket>();
  let isCut = false;
  const server = createServer((near) => {
    if (isCut) return void near.destroy();
    const far = connect(port, LOOPBACK);
    sockets.add(near.on('close', () => sockets.delete(near)));
    near.on('error', () => {}).on('close', () => far.destroy());
    far.on('error', () => near.destroy());
    near.pipe(far).pipe(near);
  });
  await once(server.listen(0, host), 'listening');
  const setCut = (cut: boolean) => {
    isCut = cut;
    if (cut) for (const socket of sockets) socket.destroy();
  };
  return { url: `http://${host}:${(server.address() as AddressInfo).port}`, setCut, close: () => server.close() };
}

/** A real SeaweedFS with one bucket, which checks signatures. Only its S3 port is offered on `host`. */
export async function startSeaweed(host = LOOPBACK) {
  resetAwsEnvironment();
  const folder = mkdtempSync(join(tmpdir(), 'skillwave-weed-'));
  const keys = { accessKeyId: 'skillwave', secretAccessKey: randomBytes(16).toString('hex') };
  const credentials = [{ accessKey: keys.accessKeyId, secretKey: keys.secretAccessKey }];
  const identities = [{ name: 'test', credentials, actions: ['Admin', 'Read', 'Write', 'List'] }];
  writeFileSync(join(folder, 's3.json'), JSON.stringify({ identities }));
  const services = ['s3', 'master', 'volume', 'filer'].flatMap((each) => [`${each}.port`, `${each}.port.grpc`]);
  const ports = await freePorts(services.length);
  const flags = [
    ...services.map((flag, index) => `-${flag}=${ports[index]}`),
    ...['ip', 'ip.bind', 's3.ip.bind'].map((flag) => `-${flag}=${LOOPBACK}`),
    ...['s3', 'filer'].map((each) => `-${each}.localSocket=${join(folder, `${each}.sock`)}`),
    ...`-s3 -s3.port.iceberg=0 -master.telemetry=false -master.volumeSizeLimitMB=512 -volume.max=32`.split(' '),
    '-volume.minFreeSpace=0',
    `-s3.config=${join(folder, 's3.json')}`,
    `-dir=${folder}`,
  ];
  const child = spawn(seaweedBinary!, ['server', ...flags], { cwd: folder, env: { HOME: folder }, stdio: 'ignore' });
  const exited = once(child, 'exit');
  const door = await startOutageProxy(host, ports[0]!);
  const settings = { endpoint: door.url, bucket: 'runs', region: 'us-east-1', prefix: '', credentials: keys };
  const direct = { ...settings, endpoint: `http://${LOOPBACK}:${ports[0]}` };
  const bucket = new AwsS3Bucket(direct);
  const { signal } = new AbortController();
  const close = async () => {
    door.setCut(true);
    door.close();
    child.kill('SIGKILL');
    await exited;
    rmSync(folder, { recursive: true, force: true });
  };
  const makeBucket = async () => {
    const admin = new S3Client({ ...direct, credentials: { ...keys }, forcePathStyle: true, maxAttempts: 1 });
    // An earlier try may have created it.
    await admin.send(new CreateBucketCommand({ Bucket: 'runs' })).catch(() => {});
    admin.destroy();
    await bucket.put('ready', Buffer.from('yes'), signal);
    await bucket.delete('ready', signal);
  };
  await vi.waitFor(makeBucket, { timeout: 120_000, interval: 300 }).catch(async (error: unknown) => {
    await close();
    throw error;
  });
  return {
    settings,
    /** Lists the bucket's keys that contain this text. It works during a simulated outage. */
    keys: async (part = '') => (await bucket.list('', signal)).filter((key) => key.includes(part)),
    read: (key: string) => bucket.get(key, signal, Infinity),
    /** Begins or ends an outage. */
    setCut: door.setCut,
    close,
  };
}

export type Seaweed = Awaited<ReturnType<typeof startSeaweed>>;
