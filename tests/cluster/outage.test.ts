import { attemptsOf, heldModel, task } from './harness/held.ts';
import { kubectl } from './harness/kubectl.ts';
import { workflow } from './harness/namespace.ts';
import { audit, ownCluster, restartPart } from './harness/parts.ts';
import { controllers } from './harness/release.ts';
import { it, onModel } from './harness/test.ts';

const OUTAGE_SECONDS = 30;
const patiently = { timeout: 150_000 };

const isReady = () =>
  kubectl(['get', '--raw=/readyz']).then(
    (answer) => answer === 'ok',
    () => false,
  );

it.skipIf(!ownCluster)(
  'loses and repeats nothing, and asks at a bounded rate, while etcd and then the API server are down for 30 s',
  { timeout: 480_000, tags: ['optional'] },
  async ({ space, serve, cli, expect }) => {
    const model = await heldModel(serve);
    const chain = (id: string) => [task(`${id}1`), task(`${id}2`, `${id}1`), task(`${id}3`, `${id}2`)];
    const spec = { ...onModel, defaults: { retries: 0 } };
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
      await expect.poll(() => model.asked.toSorted(), patiently).toEqual(askedUpTo(n + 1));
      const requests = audit();
      await restartPart(part, OUTAGE_SECONDS);
      const stoppedAt = performance.now();
      const callsBefore = model.asked.length;
      model.answer(`p${n + 1}`, `s${n + 1}`);

      await expect.poll(isReady, patiently).toBe(false);
      await expect.poll(isReady, patiently).toBe(true);
      const count = (await requests()).length;
      console.info(`${count} requests in the outage of ${part}`);
      expect(count, 'requests during the outage and the return').toBeLessThan(20 * OUTAGE_SECONDS);

      await expect.poll(() => model.asked.length, patiently).toBeGreaterThan(callsBefore);
      const nextCallAfter = (model.askedAt[callsBefore]! - stoppedAt) / 1000;
      expect(nextCallAfter, 'nothing follows from a result that is not committed').toBeGreaterThan(OUTAGE_SECONDS - 5);
    }

    model.answerAll();
    for (const run of ['per-step', 'shared']) {
      await space.succeeded(run);
      expect(Object.values(await attemptsOf(cli, run))).toEqual([1, 1, 1]);
    }
    expect(model.asked.toSorted()).toEqual(askedUpTo(3));
    expect(await restarts()).toEqual(before);

    await expect.poll(() => space.names('jobs,pods'), patiently).toEqual([]);
    const idle = audit();
    const writes = async () => (await idle()).filter((request) => !/^(get|list|watch) /.test(request));
    await expect.poll(async () => (await writes()).length).toBeGreaterThanOrEqual(6);
    expect([...new Set(await writes())], "an idle controller's writes").toEqual(['update leases']);
  },
);
