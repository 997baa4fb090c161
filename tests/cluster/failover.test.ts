import { afterAll } from 'vitest';
import type { ExpectStatic } from 'vitest';
import { dial, identityOf } from './harness/dial.ts';
import { workflow } from './harness/namespace.ts';
import { controllers, leader, metric, release, settled, system, upgrade } from './harness/release.ts';
import { gate, it, onModel } from './harness/test.ts';
import type { Fixtures } from './harness/test.ts';

/** Runs three steps in a row, calls `disturb` in the middle of the second's model call, and expects no repeat. */
async function expectToSurvive(
  { space, serve, expect }: Pick<Fixtures, 'space' | 'serve'> & { expect: ExpectStatic },
  disturb: (answer: () => void) => Promise<void>,
) {
  const second = gate();
  const taskOf = (prompt: string) => /TASK_\w/.exec(prompt)![0];
  const model = await serve(async ({ prompt }) => {
    if (taskOf(prompt) === 'TASK_b') await second.opened;
    return `after ${prompt.match(/after \d/g)?.length ?? 0}`;
  });
  const steps = ['a', 'b', 'c'].map((id, n, ids) => ({ id, dependsOn: ids.slice(0, n), description: `TASK_${id}` }));
  await space.apply(workflow('chain', { ...onModel, defaults: { retries: 0 }, steps }));
  await expect.poll(() => model.requests.length).toBe(2);

  await disturb(second.open);

  expect((await space.succeeded('chain')).output).toBe('after 2');
  expect(model.requests.map(({ prompt }) => taskOf(prompt))).toEqual(['TASK_a', 'TASK_b', 'TASK_c']);
}

const patchPod = (spec: object) =>
  system.kubectl(['patch', 'deployment', release.name, '-p', JSON.stringify({ spec: { template: { spec } } })]);

afterAll(async () => {
  await patchPod({ shareProcessNamespace: null });
  await upgrade('replicas=1');
});

it('repeats no model call when the answer comes while no controller runs', async ({ space, serve, expect }) => {
  await expectToSurvive({ space, serve, expect }, async (answer) => {
    await upgrade('replicas=0');
    answer();
    await upgrade('replicas=1');
  });
});

it('repeats no model call when the controller is killed outright', async ({ space, serve, expect }) => {
  // A container's first process can't be killed from inside. In a shared namespace, the controller is not the first.
  await patchPod({ shareProcessNamespace: true });
  await settled();
  await expectToSurvive({ space, serve, expect }, async (answer) => {
    const kill = 'kill -KILL $(grep -l "dist/controller[.]js" /proc/[0-9]*/cmdline | cut -d/ -f3)';
    // The container's end may cut the command short; the restart count below shows that it worked.
    await system.kubectl(['exec', await leader(), '--', 'sh', '-c', kill]).catch(() => {});
    answer();
  });
  const [pod] = await controllers();
  expect(pod?.status?.containerStatuses?.[0]).toMatchObject({ lastState: { terminated: { exitCode: 137 } } });
});

it('has a standby redirect workers, and take over from a leader that stops', async ({ space, serve, expect }) => {
  await upgrade('replicas=2');
  await expectToSurvive({ space, serve, expect }, async (answer) => {
    const first = await leader();
    const pods = await controllers();
    const standby = pods.find((pod) => pod.metadata?.name !== first)!.metadata!.name!;
    const address = `${pods.find((pod) => pod.metadata?.name === first)?.status?.podIP}:7443`;
    expect(await dial(standby, await identityOf(space, 'b'))).toEqual({ $case: 'redirect', value: { address } });
    expect(await metric(standby, 'skillwave_leader')).toBe(0);
    expect(await metric(standby, 'skillwave_runs')).toBeUndefined();

    await system.kubectl(['delete', 'pod', first, '--wait=false']);
    answer();
    await expect.poll(leader).not.toBe(first);
  });
});
