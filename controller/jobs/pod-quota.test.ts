import { expect, it } from 'vitest';
import type { Cause } from '../../core/run/report.ts';
import { VirtualClock } from '../../tests/support/clock.ts';
import { PodQuota } from './pod-quota.ts';

const quota = { reason: 'QuotaExceeded', message: 'exceeded quota' };

/** A claim is named `namespace/run/worker`. */
function room(pods: number, podsPerNamespace = pods) {
  const clock = new VirtualClock();
  const it = new PodQuota({ pods, podsPerNamespace }, clock);
  const told = { granted: [] as string[], displaced: [] as string[] };
  const waits = new Map<string, Cause>();
  const claims = new Map<string, ReturnType<typeof claim>>();
  function claim(key: string, early = false) {
    const [namespace, run] = key.split('/') as [string, string];
    return {
      key,
      namespace,
      run,
      early,
      granted: () => void told.granted.push(key),
      waits: (cause: Cause) => void waits.set(key, cause),
      displaced: () => void told.displaced.push(key),
      withdraw() {},
      queued() {},
      preempted() {},
    };
  }
  /** The callbacks that the claims have received since the last call. */
  async function after(action: () => unknown, ms = 0) {
    action();
    await clock.advance(ms);
    return { granted: told.granted.splice(0), displaced: told.displaced.splice(0) };
  }
  const asking =
    (early: boolean) =>
    (...keys: string[]) =>
      after(() => keys.forEach((key) => it.request(claims.set(key, claim(key, early)).get(key)!)));
  return {
    it,
    waits,
    after,
    of: (key: string) => claims.get(key)!,
    ask: asking(false),
    askEarly: asking(true),
    leave: (...keys: string[]) => after(() => keys.forEach((key) => it.release(claims.get(key)!))),
    see: (key: string, present: boolean) => after(() => it.observe(claim(key), present)),
  };
}

it('enforces both limits, and names the one that a claim waits for', async () => {
  const { ask, waits } = room(3, 2);
  expect((await ask('x/a/1', 'x/a/2', 'x/a/3')).granted).toEqual(['x/a/1', 'x/a/2']);
  expect((await ask('y/b/1', 'y/b/2')).granted).toEqual(['y/b/1']);
  expect(Object.fromEntries(waits)).toEqual({
    'x/a/3': { reason: 'QuotaExceeded', message: expect.stringMatching(/"x".*2 pods.*limits\.podsPerNamespace/) },
    'y/b/2': { reason: 'QuotaExceeded', message: expect.stringMatching(/install.*3 pods.*limits\.pods /) },
  });
});

it('gives a freed slot to the namespace, and then the run, that has the fewest', async () => {
  const { ask, leave } = room(3);
  await ask('x/a/1', 'x/a/2', 'x/a/3', 'x/a/4');
  await ask('x/b/1', 'x/c/1', 'y/d/1');
  expect((await leave('x/a/1')).granted).toEqual(['y/d/1']);
  expect((await leave('x/a/2')).granted).toEqual(['x/b/1']);
});

it('serves namespaces and runs round-robin on a single slot', async () => {
  const { ask, leave } = room(1);
  const order = (await ask('x/a/1', 'x/a/2', 'x/b/1', 'x/b/2', 'y/c/1', 'y/c/2')).granted;
  while (order.length < 6) order.push((await leave(order.at(-1)!)).granted[0]!);
  expect(order).toEqual(['x/a/1', 'y/c/1', 'x/b/1', 'y/c/2', 'x/a/2', 'x/b/2']);
});

it("counts an earlier leader's Jobs once, until they are gone", async () => {
  const { ask, leave, see } = room(2);
  await see('x/a/1', true);
  await see('x/a/2', true);
  expect((await ask('x/b/1', 'x/a/1')).granted).toEqual(['x/a/1']);
  expect((await leave('x/a/1')).granted).toEqual([]);
  expect((await see('x/a/1', false)).granted).toEqual(['x/b/1']);
  expect((await ask('x/b/2')).granted).toEqual([]);
  expect((await see('x/a/2', false)).granted).toEqual(['x/b/2']);
});

it('gives a prewarmed claim only a slot that no needed claim wants, and does not report its wait', async () => {
  const { ask, askEarly, leave, waits } = room(1);
  await ask('x/a/1');
  expect((await askEarly('x/a/2')).granted).toEqual([]);
  await ask('y/b/1');
  expect((await leave('x/a/1')).granted).toEqual(['y/b/1']);
  expect((await leave('y/b/1')).granted).toEqual(['x/a/2']);
  expect([...waits.keys()]).toEqual(['y/b/1']);
});

it.each([
  ["its namespace's limit", 9, 1, ['x/a/1']],
  ["the install's limit", 2, 2, ['x/a/1', 'y/b/1']],
])(
  'displaces the prewarmed claims that compete with one that waits for %s',
  async (_, pods, perNamespace, displaced) => {
    const { ask, askEarly } = room(pods, perNamespace);
    await askEarly('x/a/1', 'y/b/1');
    expect(await ask('x/c/1')).toEqual({ granted: [], displaced });
  },
);

it('does not displace a claim that has become needed', async () => {
  const { it, of, ask, askEarly } = room(1);
  await askEarly('x/a/1');
  it.promote(Object.assign(of('x/a/1'), { early: false }));
  expect((await ask('x/b/1')).displaced).toEqual([]);
});

it('allows no prewarmed claim anywhere while a needed pod is unschedulable', async () => {
  const { it, of, after, ask, askEarly } = room(9);
  await ask('x/a/1');
  await askEarly('y/b/1');
  expect((await after(() => it.markUnschedulable(of('x/a/1'), true))).displaced).toEqual(['y/b/1']);
  expect((await askEarly('z/c/1')).granted).toEqual([]);
  expect((await after(() => it.markUnschedulable(of('x/a/1'), false))).granted).toEqual(['z/c/1']);
});

it("passes the slot that a quota rejected to another namespace, and displaces its own namespace's prewarmed claims", async () => {
  const { it, of, after, ask, askEarly } = room(3);
  await askEarly('x/a/1', 'y/b/1');
  await ask('x/c/1');
  expect((await after(() => it.onQuotaExceeded(of('x/c/1'), quota))).displaced).toEqual(['x/a/1']);
  expect((await ask('y/b/2')).granted).toEqual(['y/b/2']);
});

it('retries a full quota with one claim at a time, round-robin, at most 5 s apart, and at once when a pod ends', async () => {
  const { it, of, after, ask } = room(9);
  const { granted } = await ask('x/a/1', 'x/a/2', 'x/a/3', 'x/b/1');
  await after(() => granted.forEach((key) => it.onQuotaExceeded(of(key), quota)));
  const tries: string[] = [];
  for (let ms = 0; ms < 30_000; ms += 500) {
    for (const key of (await after(() => {}, 500)).granted) {
      it.onQuotaExceeded(of(key), quota);
      tries.push(key);
    }
  }
  expect(tries).toEqual(['x/a/1', 'x/b/1', 'x/a/2', 'x/b/1', 'x/a/3', 'x/b/1', 'x/a/1', 'x/b/1']);
  expect((await after(() => it.onPodChange('x'))).granted).toEqual(['x/a/2']);
});

it('allows prewarmed claims again once no claim waits for the quota', async () => {
  const { it, of, after, ask, askEarly } = room(9);
  await ask('x/a/1');
  await after(() => it.onQuotaExceeded(of('x/a/1'), quota));
  expect((await askEarly('x/a/2')).granted).toEqual([]);
  expect((await after(() => {}, 500)).granted).toEqual(['x/a/1']);
  expect((await after(() => it.onPodChange('x'))).granted).toEqual(['x/a/2']);
});

it.each([
  [200, 100, [100, 75, 3]],
  [12, 100, [9, 1, 1]],
  [64, 100, [56, 1, 1]],
])('reserves a slot for another namespace beside full ones, at limits of %i and %i', async (pods, each, expected) => {
  const { ask, waits } = room(pods, each);
  const wanting = (namespace: string) => Array.from({ length: 120 }, (_, worker) => `${namespace}/run/${worker}`);
  const granted: number[] = [];
  for (const namespace of ['a', 'b', 'c']) granted.push((await ask(...wanting(namespace))).granted.length);
  expect(granted).toEqual(expected);
  expect(waits.get('b/run/119')?.message).toContain('reserved for namespaces');
  expect((await ask('small/run/1')).granted).toEqual(['small/run/1']);
});

it('leaves other namespaces their slots if one labels its own Jobs as workers', async () => {
  const { ask, see } = room(8, 4);
  for (let job = 0; job < 20; job++) await see(`x/fake/${job}`, true);
  expect((await ask('y/b/1', 'y/b/2')).granted).toHaveLength(2);
});
