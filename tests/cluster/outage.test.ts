import { ownCluster, restartComponent, trackApiRequests } from './harness/control-plane.ts';
import { countAttempts, startGatedModel, task } from './harness/gated-model.ts';
import { kubectl } from './harness/kubectl.ts';
import { workflow } from './harness/namespace.ts';
import { controllers } from './harness/release.ts';
import { it, modelSpec } from './harness/test.ts';

const OUTAGE_SECONDS = 30;
const longPoll = { timeout: 150_000 };

const isReady = () =>
  kubectl(['get', '--raw=/readyz']).then(
    (answer) => answer === 'ok',
    () => false,
  );

it.skipIf(!ownCluster)(
  'loses and repeats nothing, and limits its request rate, while etcd and then the API server are down for 30 s',
  { timeout: 480_000, tags: ['optional'] },
  async ({ space, serve, cli, expect }) => {
    const model = await startGatedModel(serve);
    const chain = (id: string) => [task(`${id}1`), task(`${id}2`, `${id}1`), task(`${id}3`, `${id}2`)];
    const spec = { ...modelSpec, defaults: { retries: 0 } };
    await space.apply(
      workflow('per-step', { ...spec, steps: chain('p') }),
      workflow('shared', { ...spec, pods: 'Shared', steps: chain('s') }),
    );
    const restarts = async () => (await controllers()).map((pod) => pod.status?.containerStatuses?.[0]?.restartCount);
    const before = await restarts();
    const askedUpTo = (last: number) =>
      ['p', 's'].flatMap((id) =>
        chain(id)
          .slice(0, last)
          .map((each) => each.id),
      );

    for (const [n, part] of (['etcd', 'apiserver'] as const).entries()) {
      await expect.poll(() => model.asked.toSorted(), longPoll).toEqual(askedUpTo(n + 1));
      const requests = trackApiRequests();
      await restartComponent(part, OUTAGE_SECONDS);
      const stoppedAt = performance.now();
      const callsBefore = model.asked.length;
      model.answer(`p${n + 1}`, `s${n + 1}`);

      await expect.poll(isReady, longPoll).toBe(false);
      await expect.poll(isReady, longPoll).toBe(true);
      const count = (await requests()).length;
      console.info(`${count} requests in the outage of ${part}`);
      expect(count, 'requests during the outage and the return').toBeLessThan(20 * OUTAGE_SECONDS);

      await expect.poll(() => model.asked.length, longPoll).toBeGreaterThan(callsBefore);
      const nextCallAfter = (model.askedAt[callsBefore]! - stoppedAt) / 1000;
      expect(nextCallAfter, 'no step starts before the previous result is committed').toBeGreaterThan(
        OUTAGE_SECONDS - 5,
      );
    }

    model.answerAll();
    for (const run of ['per-step', 'shared']) {
      await space.succeeded(run);
      expect(Object.values(await countAttempts(cli, run))).toEqual([1, 1, 1]);
    }
    expect(model.asked.toSorted()).toEqual(askedUpTo(3));
    expect(await restarts()).toEqual(before);

    await expect.poll(() => space.names('jobs,pods'), longPoll).toEqual([]);
    const idle = trackApiRequests();
    const writes = async () => (await idle()).filter((request) => !/^(get|list|watch) /.test(request));
    await expect.poll(async () => (await writes()).length).toBeGreaterThanOrEqual(6);
    expect([...new Set(await writes())], "an idle controller's writes").toEqual(['update leases']);
  },
);
