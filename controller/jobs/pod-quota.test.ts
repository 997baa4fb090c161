import { expect, it } from 'vitest';
import type { Cause } from '../../core/run/report.ts';
import { VirtualClock } from '../../tests/support/clock.ts';
import { PodQuota } from './pod-quota.ts';

const quotaExceeded = { reason: 'QuotaExceeded', message: 'exceeded quota' };

/** A claim is named `namespace/run/worker`. */
function setUpQuota(pods: number, podsPerNamespace = pods) {
  const clock = new VirtualClock();
  const podQuota = new PodQuota({ pods, podsPerNamespace }, clock);
  const received = { granted: [] as string[], displaced: [] as string[] };
  const waits = new Map<string, Cause>();
  const claims = new Map<string, ReturnType<typeof claim>>();
  function claim(key: string, prewarmed = false) {
    const [namespace, run] = key.split('/') as [string, string];
    return {
      key,
      namespace,
      run,
      prewarmed,
      onGranted: () => void received.granted.push(key),
      onWaiting: (cause: Cause) => void waits.set(key, cause),
      onSlotRevoked: () => void received.displaced.push(key),
      withdraw() {},
      onQueuedForNode() {},
      onPreempted() {},
    };
  }
  /** The callbacks that the claims have received since the last call. */
  async function after(action: () => unknown, ms = 0) {
    action();
    await clock.advance(ms);
    return { granted: received.granted.splice(0), displaced: received.displaced.splice(0) };
  }
  const requestAll =
    (prewarmed: boolean) =>
    (...keys: string[]) =>
      after(() => keys.forEach((key) => podQuota.request(claims.set(key, claim(key, prewarmed)).get(key)!)));
  return {
    podQuota,
    waits,
    after,
    getClaim: (key: string) => claims.get(key)!,
    request: requestAll(false),
    requestPrewarmed: requestAll(true),
    release: (...keys: string[]) => after(() => keys.forEach((key) => podQuota.release(claims.get(key)!))),
    observe: (key: string, present: boolean) => after(() => podQuota.observe(claim(key), present)),
  };
}

it('enforces both limits, and names the one that a claim waits for', async () => {
  const { request, waits } = setUpQuota(3, 2);
  expect((await request('x/a/1', 'x/a/2', 'x/a/3')).granted).toEqual(['x/a/1', 'x/a/2']);
  expect((await request('y/b/1', 'y/b/2')).granted).toEqual(['y/b/1']);
  expect(Object.fromEntries(waits)).toEqual({
    'x/a/3': { reason: 'QuotaExceeded', message: expect.stringMatching(/"x".*2 pods.*limits\.podsPerNamespace/) },
    'y/b/2': { reason: 'QuotaExceeded', message: expect.stringMatching(/install.*3 pods.*limits\.pods /) },
  });
});

it('gives a freed slot to the namespace, and then the run, that has the fewest', async () => {
  const { request, release } = setUpQuota(3);
  await request('x/a/1', 'x/a/2', 'x/a/3', 'x/a/4');
  await request('x/b/1', 'x/c/1', 'y/d/1');
  expect((await release('x/a/1')).granted).toEqual(['y/d/1']);
  expect((await release('x/a/2')).granted).toEqual(['x/b/1']);
});

it('serves namespaces and runs round-robin on a single slot', async () => {
  const { request, release } = setUpQuota(1);
  const order = (await request('x/a/1', 'x/a/2', 'x/b/1', 'x/b/2', 'y/c/1', 'y/c/2')).granted;
  while (order.length < 6) order.push((await release(order.at(-1)!)).granted[0]!);
  expect(order).toEqual(['x/a/1', 'y/c/1', 'x/b/1', 'y/c/2', 'x/a/2', 'x/b/2']);
});

it("counts an earlier leader's Jobs once, until they are gone", async () => {
  const { request, release, observe } = setUpQuota(2);
  await observe('x/a/1', true);
  await observe('x/a/2', true);
  expect((await request('x/b/1', 'x/a/1')).granted).toEqual(['x/a/1']);
  expect((await release('x/a/1')).granted).toEqual([]);
  expect((await observe('x/a/1', false)).granted).toEqual(['x/b/1']);
  expect((await request('x/b/2')).granted).toEqual([]);
  expect((await observe('x/a/2', false)).granted).toEqual(['x/b/2']);
});

it('gives a prewarmed claim only a slot that no needed claim wants, and does not report its wait', async () => {
  const { request, requestPrewarmed, release, waits } = setUpQuota(1);
  await request('x/a/1');
  expect((await requestPrewarmed('x/a/2')).granted).toEqual([]);
  await request('y/b/1');
  expect((await release('x/a/1')).granted).toEqual(['y/b/1']);
  expect((await release('y/b/1')).granted).toEqual(['x/a/2']);
  expect([...waits.keys()]).toEqual(['y/b/1']);
});

it.each([
  ["its namespace's limit", 9, 1, ['x/a/1']],
  ["the install's limit", 2, 2, ['x/a/1', 'y/b/1']],
])(
  'displaces the prewarmed claims that compete with one that waits for %s',
  async (_, pods, perNamespace, displaced) => {
    const { request, requestPrewarmed } = setUpQuota(pods, perNamespace);
    await requestPrewarmed('x/a/1', 'y/b/1');
    expect(await request('x/c/1')).toEqual({ granted: [], displaced });
  },
);

it('does not displace a claim that has become needed', async () => {
  const { podQuota, getClaim, request, requestPrewarmed } = setUpQuota(1);
  await requestPrewarmed('x/a/1');
  podQuota.promote(Object.assign(getClaim('x/a/1'), { prewarmed: false }));
  expect((await request('x/b/1')).displaced).toEqual([]);
});

it('allows no prewarmed claim anywhere while a needed pod is unschedulable', async () => {
  const { podQuota, getClaim, after, request, requestPrewarmed } = setUpQuota(9);
  await request('x/a/1');
  await requestPrewarmed('y/b/1');
  expect((await after(() => podQuota.markUnschedulable(getClaim('x/a/1'), true))).displaced).toEqual(['y/b/1']);
  expect((await requestPrewarmed('z/c/1')).granted).toEqual([]);
  expect((await after(() => podQuota.markUnschedulable(getClaim('x/a/1'), false))).granted).toEqual(['z/c/1']);
});

it("passes the slot that a quota rejected to another namespace, and displaces its own namespace's prewarmed claims", async () => {
  const { podQuota, getClaim, after, request, requestPrewarmed } = setUpQuota(3);
  await requestPrewarmed('x/a/1', 'y/b/1');
  await request('x/c/1');
  expect((await after(() => podQuota.onQuotaExceeded(getClaim('x/c/1'), quotaExceeded))).displaced).toEqual(['x/a/1']);
  expect((await request('y/b/2')).granted).toEqual(['y/b/2']);
});

it('retries a full quota with one claim at a time, round-robin, at most 5 s apart, and at once when a pod ends', async () => {
  const { podQuota, getClaim, after, request } = setUpQuota(9);
  const { granted } = await request('x/a/1', 'x/a/2', 'x/a/3', 'x/b/1');
  await after(() => granted.forEach((key) => podQuota.onQuotaExceeded(getClaim(key), quotaExceeded)));
  const tries: string[] = [];
  for (let ms = 0; ms < 30_000; ms += 500) {
    for (const key of (await after(() => {}, 500)).granted) {
      podQuota.onQuotaExceeded(getClaim(key), quotaExceeded);
      tries.push(key);
    }
  }
  expect(tries).toEqual(['x/a/1', 'x/b/1', 'x/a/2', 'x/b/1', 'x/a/3', 'x/b/1', 'x/a/1', 'x/b/1']);
  expect((await after(() => podQuota.onPodChange('x'))).granted).toEqual(['x/a/2']);
});

it('allows prewarmed claims again once no claim waits for the quota', async () => {
  const { podQuota, getClaim, after, request, requestPrewarmed } = setUpQuota(9);
  await request('x/a/1');
  await after(() => podQuota.onQuotaExceeded(getClaim('x/a/1'), quotaExceeded));
  expect((await requestPrewarmed('x/a/2')).granted).toEqual([]);
  expect((await after(() => {}, 500)).granted).toEqual(['x/a/1']);
  expect((await after(() => podQuota.onPodChange('x'))).granted).toEqual(['x/a/2']);
});

it.each([
  [200, 100, [100, 75, 3]],
  [12, 100, [9, 1, 1]],
  [64, 100, [56, 1, 1]],
])('reserves a slot for another namespace beside full ones, at limits of %i and %i', async (pods, each, expected) => {
  const { request, waits } = setUpQuota(pods, each);
  const wanting = (namespace: string) => Array.from({ length: 120 }, (_, worker) => `${namespace}/run/${worker}`);
  const granted: number[] = [];
  for (const namespace of ['a', 'b', 'c']) granted.push((await request(...wanting(namespace))).granted.length);
  expect(granted).toEqual(expected);
  expect(waits.get('b/run/119')?.message).toContain('reserved for namespaces');
  expect((await request('small/run/1')).granted).toEqual(['small/run/1']);
});

it('leaves other namespaces their slots if one labels its own Jobs as workers', async () => {
  const { request, observe } = setUpQuota(8, 4);
  for (let job = 0; job < 20; job++) await observe(`x/fake/${job}`, true);
  expect((await request('y/b/1', 'y/b/2')).granted).toHaveLength(2);
});
