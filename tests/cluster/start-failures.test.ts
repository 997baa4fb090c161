import { describe, type ExpectStatic } from 'vitest';
import { untilTime } from '../support/real-time.ts';
import { countAttempts, quota, task } from './harness/gated-model.ts';
import { workflow, type TestNamespace } from './harness/namespace.ts';
import { release } from './harness/release.ts';
import { echoSpec, it } from './harness/test.ts';
import { getEventsJson } from './harness/tools.ts';
import { mutatePods } from './harness/webhook.ts';

const START_SECONDS = 25;
const runs = ['per-step', 'shared'];

/**
 * Two runs of the same two steps: one on per-step pods, where the second would be prewarmed, and one on a shared pod.
 */
function both() {
  const defaults = { retries: 0, startTimeout: `${START_SECONDS}s` };
  const spec = { ...echoSpec, defaults, steps: [task('a'), task('b', 'a')] };
  return [workflow('per-step', spec), workflow('shared', { ...spec, pods: 'Shared' })];
}

const formatEvent = ({ reason, message }: { reason: string; message: string }) => `${reason}: ${message}`;

async function expectBlocked(space: TestNamespace, expect: ExpectStatic, cause: RegExp) {
  for (const run of runs) {
    await expect.poll(() => space.state(run)).toEqual({ phase: 'Blocked', text: expect.stringMatching(cause) });
    await expect
      .poll(async () =>
        JSON.parse(await getEventsJson(space, run))
          .items.map(formatEvent)
          .join('\n'),
      )
      .toMatch(cause);
  }
}

async function expectStartTimeout(space: TestNamespace, expect: ExpectStatic, cause: RegExp) {
  for (const run of runs) {
    expect(await space.finished(run)).toMatchObject({
      phase: 'Failed',
      reason: 'StartTimeout',
      message: expect.stringMatching(cause),
    });
    await expect.poll(() => getEventsJson(space, run)).toMatch(cause);
  }
  await expect.poll(() => space.names('jobs,pods')).toEqual([]);
}

describe.concurrent('a worker that cannot start', () => {
  it.for(['count/jobs.batch', 'pods'])(
    'waits past its start deadline for a full quota of %s, uses no retry, and continues once the quota allows one',
    async (resource, { space, cli, expect }) => {
      await space.apply(quota({ [resource]: 0 }));
      await expect.poll(() => space.kubectl(['get', 'quota', '-o', 'jsonpath={..used}'])).toContain(resource);
      await space.apply(...both());
      await expectBlocked(space, expect, /QuotaExceeded.*exceeded quota: room/);
      const blockedAt = Date.now();
      const records = (await space.names('runrecords')).length;

      await untilTime(blockedAt + START_SECONDS * 1000);
      await expectBlocked(space, expect, /QuotaExceeded/);
      expect((await space.names('runrecords')).length, 'a wait writes nothing').toBeLessThanOrEqual(records + 4);
      await space.apply(quota({ [resource]: 1 }));

      for (const run of runs) {
        await space.succeeded(run);
        expect(await countAttempts(cli, run)).toEqual({ a: 1, b: 1 });
      }
    },
  );

  it('names the LimitRange that refuses its pod, until the start deadline', async ({ space, expect }) => {
    const limits = [{ type: 'Container', max: { memory: '200Mi' } }];
    await space.apply({ apiVersion: 'v1', kind: 'LimitRange', metadata: { name: 'small' }, spec: { limits } });
    await space.apply(...both());
    await expectBlocked(space, expect, /PodRefused.*maximum memory usage per Container/);
    await expectStartTimeout(space, expect, /maximum memory usage per Container/);
  });

  it('names the Pod Security Standard that refuses its pod', async ({ space, expect, onTestFinished }) => {
    onTestFinished(await mutatePods(space, [{ op: 'add', path: '/spec/securityContext/runAsUser', value: 0 }]));
    await space.apply(...both());
    await expectBlocked(space, expect, /PodRefused.*violates PodSecurity/);
  });

  it('names the Secret that a volume lacks, until the start deadline', async ({ space, expect, onTestFinished }) => {
    const patch = [
      { op: 'add', path: '/spec/volumes/-', value: { name: 'keys', secret: { secretName: 'absent-keys' } } },
      { op: 'add', path: '/spec/containers/0/volumeMounts/-', value: { name: 'keys', mountPath: '/keys' } },
    ];
    onTestFinished(await mutatePods(space, patch));
    await space.apply(...both());
    await expectBlocked(space, expect, /FailedMount.*absent-keys/);
    await expectStartTimeout(space, expect, /absent-keys/);
  });

  it("names NetworkPolicy when it can't reach the controller", async ({ space, expect, onTestFinished }) => {
    // Resolve the Service's name to the pod itself, where nothing listens.
    const value = [{ ip: '127.0.0.1', hostnames: [`${release.name}.${release.namespace}.svc`] }];
    onTestFinished(await mutatePods(space, [{ op: 'add', path: '/spec/hostAliases', value }]));
    await space.apply(...both());
    await expectStartTimeout(space, expect, /has not reached the controller. A NetworkPolicy/);
  });
});
