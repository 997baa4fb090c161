import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { status } from '@grpc/grpc-js';
import { expect, it, onTestFinished, vi } from 'vitest';
import type { WorkerSettings } from '../../core/run/worker-settings.ts';
import { startFakeController } from '../../tests/bench/start/fake-controller.ts';
import { connectToController, isAuthError } from './connection.ts';

/** A real gRPC server behind a TCP relay that can stop forwarding, as when a node loses power. */
async function relayed() {
  const assigner = await startFakeController();
  const sockets: Socket[] = [];
  const relay = createServer((near) => {
    const far = connect(Number(assigner.settings.controller.address.split(':')[1]), '127.0.0.1');
    for (const socket of [near, far]) sockets.push(socket.on('error', () => {}));
    near.pipe(far).pipe(near);
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  const cut = () => sockets.forEach((socket) => socket.destroy());
  onTestFinished(() => (vi.useRealTimers(), cut(), relay.close(), assigner.close()));
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  const stream = await connectToController(assigner.settings, `127.0.0.1:${(relay.address() as AddressInfo).port}`);
  const ended = stream.messages[Symbol.asyncIterator]().next();
  return {
    cut,
    silence: () => sockets.forEach((socket) => socket.unpipe()),
    ended: ended.catch((error: unknown) => error),
  };
}

it('fails the stream when the controller does not answer pings', async () => {
  const { silence, ended } = await relayed();
  silence();
  await vi.advanceTimersByTimeAsync(30_000);
  expect(await ended).toHaveProperty('code', status.UNAVAILABLE);
});

it('reports a broken connection as retryable, not as a normal end or an auth error', async () => {
  const { cut, ended } = await relayed();
  cut();
  expect(await ended).toBeInstanceOf(Error);
  expect(isAuthError(await ended)).toBe(false);
});

it('ignores the proxy variables, which are meant for model calls', async () => {
  let proxied = 0;
  const proxy = createServer((socket) => (proxied++, socket.destroy()));
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const assigner = await startFakeController();
  onTestFinished(() => (vi.unstubAllEnvs(), proxy.close(), assigner.close()));
  for (const name of ['grpc_proxy', 'https_proxy', 'http_proxy']) {
    vi.stubEnv(name, `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`);
  }
  for (const name of ['no_grpc_proxy', 'no_proxy']) vi.stubEnv(name, '');

  const stream = await connectToController(assigner.settings, assigner.settings.controller.address);
  stream.close();
  expect(proxied).toBe(0);
});

it('delivers every report once and in order, however they are split into batches', async () => {
  const assigner = await startFakeController();
  const stream = await connectToController(assigner.settings, assigner.settings.controller.address);
  onTestFinished(() => (stream.close(), assigner.close()));
  const sequences = Array.from({ length: 50 }, (_, at) => at + 1);
  for (const sequence of sequences) {
    stream.send({ $case: 'report', value: { step: 'a', attempt: 1, sequence, warnings: [], calls: [] } });
    if (sequence === 20) stream.send({ $case: 'progress', value: { step: 'a', activity: 'tool shell' } });
  }

  const acknowledged: number[] = [];
  for await (const { message } of stream.messages) {
    if (message?.$case === 'acknowledgement') acknowledged.push(message.value.sequence);
    if (acknowledged.length === sequences.length) break;
  }
  expect(acknowledged).toEqual(sequences);
});

it('gives up on an address that never answers, such as a Service whose pod is gone', async () => {
  // Two connections fill the backlog of a listener that never accepts, so the kernel ignores further ones.
  const script = `const server = require('net').createServer().listen({ host: '127.0.0.1', port: 0, backlog: 1 }, () => {
    require('fs').writeSync(1, String(server.address().port));
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  });`;
  const listener = spawn(process.execPath, ['-e', script], { env: {} });
  const port = Number(String((await once(listener.stdout, 'data'))[0]));
  const queued = [1, 2].map(() => connect(port, '127.0.0.1').on('error', () => {}));
  onTestFinished(() => {
    for (const socket of queued) socket.destroy();
    listener.kill('SIGKILL');
  });
  await Promise.all(queued.map((socket) => once(socket, 'connect')));

  const settings = { controller: { ca: '', serverName: 'controller' }, token: { value: 'token' } } as WorkerSettings;
  await expect(connectToController(settings, `127.0.0.1:${port}`)).rejects.toThrow(
    /can't reach the controller.*: no answer$/,
  );
});
