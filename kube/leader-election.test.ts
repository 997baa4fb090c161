import { expect, it } from 'vitest';
import { VirtualClock } from '../tests/support/clock.ts';
import { LeaderElector, type LeaderElectorOptions } from './leader-election.ts';

interface Lease {
  metadata: { resourceVersion?: string };
}

/** Two replicas, of which `a` starts first, and a Lease with the API server's optimistic locking. */
async function replicas() {
  const clock = new VirtualClock();
  let lease: Lease | undefined;
  let version = 0;

  function replica(name: string) {
    const state = { cutOff: false, terms: [] as AbortSignal[], stopping: new AbortController() };
    const reach = async (action: () => Lease | undefined) => {
      if (state.cutOff) throw new Error('unreachable');
      return action();
    };
    const write = (next: Lease) =>
      reach(() =>
        next.metadata.resourceVersion === lease?.metadata.resourceVersion
          ? (lease = { ...next, metadata: { resourceVersion: String(++version) } })
          : undefined,
      );
    const leases = { get: () => reach(() => lease), create: write, replace: (_: string, next: Lease) => write(next) };
    const election = new LeaderElector({
      leases: leases as unknown as LeaderElectorOptions['leases'],
      name: 'skillwave',
      identity: `${name}@${name}:7000`,
      clock,
      onError() {},
    });
    void election.run((term) => state.terms.push(term), state.stopping.signal);
    return Object.assign(state, { election });
  }

  const [a, b] = [replica('a'), replica('b')];
  await clock.advance(60_000);
  const leaders = () =>
    Object.entries({ a, b }).flatMap(([name, { terms }]) => (terms.at(-1)?.aborted === false ? name : []));
  return { clock, a, b, leaders };
}

it('elects one of two concurrent candidates, and gives the other its address', async () => {
  const { a, b, leaders } = await replicas();
  expect([leaders(), a.terms.length, b.terms.length]).toEqual([['a'], 1, 0]);
  expect([a.election.leaderAddress, b.election.leaderAddress]).toEqual([undefined, 'a:7000']);
});

it('hands over within a second of a clean stop', async () => {
  const { clock, a, leaders } = await replicas();
  a.stopping.abort();
  expect(leaders()).toEqual([]);
  await clock.advance(1000);
  expect(leaders()).toEqual(['b']);
});

it('replaces an unresponsive leader within 20 s, which stops leading when it returns', async () => {
  const { clock, a, leaders } = await replicas();
  a.cutOff = true;
  await clock.advance(12_000);
  expect(leaders()).toEqual(['a']);
  await clock.advance(8000);
  expect(leaders()).toContain('b');
  a.cutOff = false;
  await clock.advance(2000);
  expect([leaders(), a.election.leaderAddress]).toEqual([['b'], 'b:7000']);
});

it('keeps its leader through an outage of the API server', async () => {
  const { clock, a, b, leaders } = await replicas();
  a.cutOff = b.cutOff = true;
  await clock.advance(60_000);
  b.cutOff = false;
  await clock.advance(3000);
  a.cutOff = false;
  await clock.advance(30_000);
  expect([leaders(), a.terms.length, b.terms.length]).toEqual([['a'], 1, 0]);
});

it('restarts leading if another replica has led and left since the last renewal', async () => {
  const { clock, a, b } = await replicas();
  a.cutOff = true;
  await clock.advance(30_000);
  b.stopping.abort();
  await clock.advance(1000);
  a.cutOff = false;
  await clock.advance(3000);
  expect(a.terms.map(({ aborted }) => aborted)).toEqual([true, false]);
});

it('replaces an unresponsive leader even if some reads of the Lease fail', async () => {
  const { clock, a, b, leaders } = await replicas();
  a.cutOff = true;
  for (let second = 0; second < 30; second++) {
    b.cutOff = second % 5 === 0;
    await clock.advance(1000);
  }
  expect(leaders()).toContain('b');
});

it('reports its Lease as stale before another replica can lead', async () => {
  const { clock, a, leaders } = await replicas();
  expect(a.election.isCurrent).toBe(true);
  a.cutOff = true;
  while (!leaders().includes('b')) await clock.advance(100);
  expect(a.election.isCurrent).toBe(false);
});
