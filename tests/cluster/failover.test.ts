import { afterAll, type ExpectStatic } from 'vitest';
import { dial, getWorkerIdentity } from './harness/dial.ts';
import { startGatedModel, task } from './harness/gated-model.ts';
import { workflow } from './harness/namespace.ts';
import { controllers, leader, metric, release, system, upgrade, waitForControllers } from './harness/release.ts';
import { it, modelSpec, type Fixtures } from './harness/test.ts';

/**
 * Runs a chain of three steps on per-step pods, and another on a shared pod. Calls `disturb` during the second steps'
 * model calls, and expects no call to be repeated.
 */
async function expectToSurvive(
  { space, serve, expect }: Pick<Fixtures, 'space' | 'serve'> & { expect: ExpectStatic },
  disturb: (answer: () => void) => Promise<void>,
) {
  const model = await startGatedModel(serve);
  const chain = (id: string) => [task(`${id}1`), task(`${id}2`, `${id}1`), task(`${id}3`, `${id}2`)];
  const spec = { ...modelSpec, defaults: { retries: 0 } };
  model.answer('p1', 's1');
  await space.apply(
    workflow('per-step', { ...spec, steps: chain('p') }),
    workflow('shared', { ...spec, pods: 'Shared', steps: chain('s') }),
  );
  await expect.poll(() => model.asked.toSorted()).toEqual(['p1', 'p2', 's1', 's2']);

  await disturb(model.answerAll);

  expect((await space.succeeded('per-step')).output).toBe('result of p3');
  expect((await space.succeeded('shared')).output).toBe('result of s3');
  expect(model.asked.toSorted()).toEqual(['p1', 'p2', 'p3', 's1', 's2', 's3']);
  await expect.poll(() => space.names('jobs')).toEqual([]);
}

const patchPod = (spec: object) =>
  system.kubectl(['patch', 'deployment', release.name, '-p', JSON.stringify({ spec: { template: { spec } } })]);

/** The container may exit before the command returns, so errors are ignored and the caller checks the effect. */
async function signalController(pod: string, signal: 'KILL' | 'STOP') {
  const kill = `kill -${signal} $(grep -l "dist/controller[.]js" /proc/[0-9]*/cmdline | cut -d/ -f3)`;
  await system.kubectl(['exec', pod, '--', 'sh', '-c', kill]).catch(() => {});
}

async function getLastExitCode(name: string) {
  const [status] = (await controllers()).find((pod) => pod.metadata?.name === name)?.status?.containerStatuses ?? [];
  return status?.lastState?.terminated?.exitCode;
}

afterAll(async () => {
  await patchPod({ shareProcessNamespace: null });
  await upgrade('replicas=2');
});

// This test must come first. It turns on shareProcessNamespace, which later tests need because PID 1 can't be killed
// from inside.
it('repeats no model call in a rolling update of two replicas', async ({ space, serve, expect }) => {
  await expectToSurvive({ space, serve, expect }, async (answer) => {
    const old = (await controllers()).map((pod) => pod.metadata!.name!);
    expect(old).toHaveLength(2);
    const first = await leader();
    await patchPod({ shareProcessNamespace: true });
    await expect.poll(leader).not.toBe(first);
    answer();
    await waitForControllers();
    expect(old).not.toContain(await leader());
  });
});

it('has a standby redirect workers, and take over from a leader that stops', async ({ space, serve, expect }) => {
  await expectToSurvive({ space, serve, expect }, async (answer) => {
    const first = await leader();
    const pods = await controllers();
    const standby = pods.find((pod) => pod.metadata?.name !== first)!.metadata!.name!;
    const address = `${pods.find((pod) => pod.metadata?.name === first)?.status?.podIP}:7443`;
    expect(await dial(standby, await getWorkerIdentity(space, 'p2'))).toEqual({
      $case: 'redirect',
      value: { address },
    });
    expect(await metric(standby, 'skillwave_leader')).toBe(0);
    expect(await metric(standby, 'skillwave_runs')).toBeUndefined();

    await system.kubectl(['delete', 'pod', first, '--wait=false']);
    answer();
    await expect.poll(leader).toBe(standby);
  });
  await waitForControllers();
});

it('has a standby take over from a leader that stops responding', async ({ space, serve, expect }) => {
  await expectToSurvive({ space, serve, expect }, async (answer) => {
    const first = await leader();
    // Freeze it first. If it were killed, it would restart and lead again before its Lease expired.
    await signalController(first, 'STOP');
    answer();
    await expect.poll(leader).not.toBe(first);
    await signalController(first, 'KILL');
    await expect.poll(() => getLastExitCode(first)).toBe(137);
  });
});

it('repeats no model call when the answer comes while no controller runs', async ({ space, serve, expect }) => {
  await expectToSurvive({ space, serve, expect }, async (answer) => {
    await upgrade('replicas=0');
    answer();
    await upgrade('replicas=1');
  });
});

it('repeats no model call when the only controller is killed outright', async ({ space, serve, expect }) => {
  await expectToSurvive({ space, serve, expect }, async (answer) => {
    expect(await controllers()).toHaveLength(1);
    const only = await leader();
    await signalController(only, 'KILL');
    answer();
    await expect.poll(() => getLastExitCode(only)).toBe(137);
  });
});
