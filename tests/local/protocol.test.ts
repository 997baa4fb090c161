import { expect, it } from 'vitest';
import { MiB } from '../../core/limits.ts';
import { createCertificateAuthority } from '../../engine/rpc/certificates.ts';
import type { WorkerAuthorization } from '../../engine/rpc/server.ts';
import type { Attempt } from '../../worker/attempt/attempt.ts';
import { connectToController } from '../../worker/session/connection.ts';
import { protocol } from '../support/protocol.ts';

const patiently = { timeout: 30_000 };
const answer = async () => ({ output: 'done' });

it.each([0, MiB])('carries an output of %i times six bytes to the next step, whole', async (times) => {
  const { serve, settingsOf, work, kinds } = await protocol();
  const { address } = await serve();
  const output = '語\0é'.repeat(times);
  await work(settingsOf(address), async () => ({ output }));
  let given: string | undefined;
  await work(settingsOf(address, 2), ({ assignment }) => ((given = assignment.dependencies[0]?.output), answer()));
  expect([given === output, kinds().at(-1)]).toEqual([true, 'Finished']);
});

it('follows a standby to the leader, and resends what it holds when that leader dies', async () => {
  const { serve, settingsOf, work, kinds } = await protocol();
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
  const { serve, settingsOf, work, kinds, refusals } = await protocol();
  let checks = 0;
  const { address } = await serve({
    authenticate: async (token) => (++checks < 3 ? Promise.reject(new Error()) : token),
  });
  await work(settingsOf(address), answer);
  expect([checks, refusals, kinds()]).toEqual([3, [], ['Assigned', 'Succeeded', 'Launched']]);
});

it('stops for good with a bad token or a denied claim, which are counted', async () => {
  const { serve, settingsOf, work, kinds, refusals } = await protocol();
  const { address } = await serve({
    authorize: async (): Promise<WorkerAuthorization> => ({ kind: 'deny', why: 'not your Job' }),
  });
  await expect(work(settingsOf(address, 1, 'stranger'), answer)).rejects.toThrow('UNAUTHENTICATED');
  await expect(work(settingsOf(address), answer)).rejects.toThrow('PERMISSION_DENIED: not your Job');
  expect([refusals, kinds()]).toEqual([['Unauthenticated', 'PermissionDenied'], []]);
});

it('sends its token to no server of another authority', async () => {
  const { serve, settingsOf } = await protocol();
  const settings = settingsOf((await serve()).address);
  settings.controller.ca = (await createCertificateAuthority()).certificate;
  await expect(connectToController(settings, settings.controller.address)).rejects.toThrow(
    /can't reach the controller.*certificate/,
  );
});

it('gives a second pod no work, and aborts the work of the first on a cancellation', async () => {
  const { driver, serve, settingsOf, work, kinds } = await protocol();
  const { address } = await serve();
  const signals: AbortSignal[] = [];
  const hang = ({ signal }: Attempt) => new Promise<never>(() => signals.push(signal));
  const first = work(settingsOf(address), hang);
  await expect.poll(() => signals.length, patiently).toBe(1);
  await work(settingsOf(address, 1, 'pod-twin'), hang);
  await driver.command({ id: '1', action: 'Cancel' });
  await first;
  expect([signals.map(({ aborted }) => aborted), kinds()]).toEqual([
    [true],
    ['Assigned', 'CommandReceived', 'Finished'],
  ]);
});

it('reports an unexpected error as a crash, with its warnings and within bounds', async () => {
  const { serve, settingsOf, work, entries } = await protocol();
  await work(settingsOf((await serve()).address), async (attempt) => {
    for (let number = 0; number < 120; number++) attempt.warn(`warning ${number % 60}`);
    throw new Error('x'.repeat(100_000));
  });
  const failed = entries().find((entry) => entry.kind === 'Failed');
  expect(failed?.failure).toMatchObject({ reason: 'WorkerCrashed', message: expect.stringMatching(/^x.{1000,2000}$/) });
  expect(failed?.warnings.slice(49)).toEqual(['warning 49', '10 more warnings were left out.']);
});
