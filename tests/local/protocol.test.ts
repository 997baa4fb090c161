import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { expect, it, onTestFinished, vi } from 'vitest';
import { MiB } from '../../core/limits.ts';
import { createCertificateAuthority } from '../../engine/rpc/certificates.ts';
import type { WorkerAuthorization } from '../../engine/rpc/server.ts';
import type { Attempt } from '../../worker/attempt/attempt.ts';
import { connectToController } from '../../worker/session/connection.ts';
import { setUpProtocol } from '../support/protocol.ts';
import { started, step } from '../support/run.ts';

const longPoll = { timeout: 30_000 };
const answer = async () => ({ output: 'done' });

it.each([0, MiB])('passes an output of %i times six bytes to the next step intact', async (times) => {
  const { serve, settingsOf, work, kinds } = await setUpProtocol();
  const { address } = await serve();
  const output = '語\0é'.repeat(times);
  await work(settingsOf(address), async () => ({ output }));
  let given: string | undefined;
  await work(settingsOf(address, 2), ({ assignment }) => ((given = assignment.dependencies[0]?.output), answer()));
  expect([given === output, kinds().at(-1)]).toEqual([true, 'Finished']);
});

it("follows a standby's redirect to the leader, and resends unacknowledged reports when that leader dies", async () => {
  const { serve, settingsOf, work, kinds } = await setUpProtocol();
  const leaders = [await serve(), await serve()];
  const standby = await serve({ authorize: async () => ({ kind: 'redirect', address: leaders[0]!.address }) });
  let performed = 0;
  await work(settingsOf(standby.address), async (attempt) => {
    performed++;
    await attempt.checkpoint({ messages: [] });
    leaders.shift()!.close();
    await attempt.checkpoint({ messages: [] });
    return answer();
  });
  expect([performed, kinds()]).toEqual([1, ['Assigned', 'Checkpointed', 'Checkpointed', 'Succeeded', 'Launched']]);
});

it("dials again while its token can't be checked", async () => {
  const { serve, settingsOf, work, kinds, refusals } = await setUpProtocol();
  let checks = 0;
  const { address } = await serve({
    authenticate: async (token) => (++checks < 3 ? Promise.reject(new Error()) : token),
  });
  await work(settingsOf(address), answer);
  expect([checks, refusals, kinds()]).toEqual([3, [], ['Assigned', 'Succeeded', 'Launched']]);
});

it('stops permanently on a bad token or denied authorization, and both are counted', async () => {
  const { serve, settingsOf, work, kinds, refusals } = await setUpProtocol();
  const { address } = await serve({
    authorize: async (): Promise<WorkerAuthorization> => ({ kind: 'deny', why: 'not your Job' }),
  });
  await expect(work(settingsOf(address, 1, 'stranger'), answer)).rejects.toThrow('UNAUTHENTICATED');
  await expect(work(settingsOf(address), answer)).rejects.toThrow('PERMISSION_DENIED: not your Job');
  expect([refusals, kinds()]).toEqual([['Unauthenticated', 'PermissionDenied'], []]);
});

it('does not send its token to a server with a certificate from another CA', async () => {
  const { serve, settingsOf } = await setUpProtocol();
  const settings = settingsOf((await serve()).address);
  settings.controller.ca = (await createCertificateAuthority()).certificate;
  await expect(connectToController(settings, settings.controller.address)).rejects.toThrow(
    /can't reach the controller.*certificate/,
  );
});

it('gives a second pod no work, and aborts the work of the first on a cancellation', async () => {
  const { driver, serve, settingsOf, work, kinds } = await setUpProtocol();
  const { address } = await serve();
  const signals: AbortSignal[] = [];
  const hang = ({ signal }: Attempt) => new Promise<never>(() => signals.push(signal));
  const first = work(settingsOf(address), hang);
  await expect.poll(() => signals.length, longPoll).toBe(1);
  await work(settingsOf(address, 1, 'pod-twin'), hang);
  await driver.command({ id: '1', action: 'Cancel' });
  await first;
  expect([signals.map(({ aborted }) => aborted), kinds()]).toEqual([
    [true],
    ['Assigned', 'CommandReceived', 'Finished'],
  ]);
});

it('reports an unexpected error as a crash, with its warnings and within bounds', async () => {
  const { serve, settingsOf, work, entries } = await setUpProtocol();
  await work(settingsOf((await serve()).address), async (attempt) => {
    for (let number = 0; number < 120; number++) attempt.warn(`warning ${number % 60}`);
    throw new Error('x'.repeat(100_000));
  });
  const failed = entries().find((entry) => entry.kind === 'Failed');
  expect(failed?.failure).toMatchObject({ reason: 'WorkerCrashed', message: expect.stringMatching(/^x.{1000,2000}$/) });
  expect(failed?.warnings.slice(49)).toEqual(['warning 49', '10 more warnings were left out.']);
});

it("commits a step's last checkpoint and its result in one write", async () => {
  const { serve, settingsOf, work, store } = await setUpProtocol();
  await work(settingsOf((await serve()).address), async (attempt) => {
    void attempt.checkpoint({ messages: [] }).catch(() => {});
    return answer();
  });
  expect(store.records.filter((record) => /"Checkpointed".*"Succeeded"/.test(record))).toHaveLength(1);
});

it("delivers an assignment that is larger than gRPC's default limit, with its unpaired surrogates", async () => {
  const inputs = { long: 'x'.repeat(5 * MiB), half: 'a\ud83db' };
  const { serve, settingsOf, work } = await setUpProtocol({ ...started([step('a')]), inputs });
  let given: Record<string, string> = {};
  await work(settingsOf((await serve()).address), ({ assignment }) => ((given = assignment.inputs), answer()));
  expect([given.long === inputs.long, given.half]).toEqual([true, inputs.half]);
});

it('connects to the controller directly when a proxy is set for model calls', async () => {
  const { serve, settingsOf, work, kinds } = await setUpProtocol();
  const proxy = createServer((socket) => socket.destroy());
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void (vi.unstubAllEnvs(), proxy.close()));
  vi.stubEnv('https_proxy', `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`);
  vi.stubEnv('no_proxy', '');
  await work(settingsOf((await serve()).address), answer);
  expect(kinds()).toContain('Succeeded');
});

it('rejects a worker whose protocol version it does not know', async () => {
  const { serve, settingsOf, kinds } = await setUpProtocol();
  const { address } = await serve();
  const stream = await connectToController(settingsOf(address), address);
  onTestFinished(() => stream.close());
  const hello = { namespace: 'team', workflow: 'run', runUid: 'uid', worker: 1, held: [], protocolVersion: 99 };
  stream.send({ $case: 'hello', value: hello });
  await expect(stream.messages[Symbol.asyncIterator]().next()).rejects.toThrow(/PERMISSION_DENIED.*version 99/);
  expect(kinds()).toEqual([]);
});
