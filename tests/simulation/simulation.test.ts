import { expect, it } from 'vitest';
import type { Store } from '../../engine/store.ts';
import { simulate } from './simulate.ts';
import type { World } from './world.ts';

/** A deposed leader retries a run under a rate limit; one write holds so many entries that they go to a blob. */
const rareSeeds = [6616, 7287];

/** `SKILLWAVE_SEED=n` replays one seed, and `SKILLWAVE_SEEDS=n` runs that many. */
const { SKILLWAVE_SEED: only, SKILLWAVE_SEEDS: many = '300' } = process.env;
const firstSeeds = Array.from({ length: Number(many) }, (_, index) => index + 1);
const seeds = only === undefined ? [...new Set([...rareSeeds, ...firstSeeds])] : [Number(only)];

const mustReach = [
  ...['Succeeded', 'Failed', 'Cancelled', 'overdue'].map((phase) => `Finished:${phase}`),
  ...['ModelError', 'WorkerCrashed', 'Evicted', 'WorkerLost', 'Timeout', 'StartTimeout'].map((why) => `Failed:${why}`),
  ...['Stalled', 'Rejected', 'ItemsFailed', 'ExpressionFailed'].map((why) => `Failed:${why}`),
  ...['AwaitingApproval', 'AwaitingAnswer', 'BudgetSpent', 'Suspended'].map((why) => `StepSuspended:${why}`),
  ...['Cancel', 'Retry', 'Suspend', 'Resume', 'Approve', 'Reject', 'Answer', 'refused'].map(
    (each) => `CommandReceived:${each}`,
  ),
  ...['Stalled', 'unspent', 'lost', 'queued'].map((news) => `AttemptUpdated:${news}`),
  'Skipped:ConditionFalse',
  'Skipped:DependenciesSkipped',
  'Skipped:DependencyRejected',
  'ConditionMet',
  'FannedOut',
  'ModelCallReserved',
  'SchedulingPaused',
  'WorkerRequested:early',
  'WorkerRequested:shared',
  'WorkerReleased',
  'early worker needed',
  'refused:Revoked',
  'refused:OutOfOrder',
  'messageIsDropped',
  'messageIsRepeated',
  'messageIsLate',
  'Expanded',
  'StartBlocked',
  'LeaderChanged',
  'fenced',
  'store lied',
  'record in a blob',
  'call repeated',
  'refused:Superseded',
  'refused:NotOwner',
];

it('keeps every promise through random faults', { timeout: 60_000 + seeds.length * 500 }, async () => {
  const reached = new Set<string>();
  for (const seed of seeds) {
    const referee = await simulate(seed);
    const story = `${referee.trace.slice(only ? 0 : -25).join('\n')}\nReplay with SKILLWAVE_SEED=${seed}. Broken`;
    expect(referee.violation, story).toBeUndefined();
    for (const kind of referee.reached) reached.add(kind);
  }
  expect(seeds.length < 300 ? [] : mustReach.filter((kind) => !reached.has(kind))).toEqual([]);
});

it('replays a seed exactly', async () => {
  const traces = [];
  for (const seed of [7, 7, 8]) traces.push((await simulate(seed)).trace);
  expect(traces[1]).toEqual(traces[0]);
  expect(traces[2]).not.toEqual(traces[0]);
});

async function firstBroken(sabotage: (world: World) => Store) {
  for (let seed = 1; seed <= 100; seed++) {
    const { violation: broken } = await simulate(seed, sabotage);
    if (broken) return broken;
  }
  return 'nothing';
}

it('fails without the fence', async () => {
  // Any writer's record goes to the end of the log, whatever it has not seen. Only its own repeats are left out.
  const unfenced = ({ store }: World): Store => {
    const written = new Set<string>();
    return {
      ...store,
      async create(_, record, signal) {
        if (written.has(record)) return 'created';
        written.add(record);
        const sequence = store.records.length + 1;
        return store.create(sequence, JSON.stringify({ ...JSON.parse(record), sequence }), signal);
      },
    };
  };
  expect(await firstBroken(unfenced)).toMatch(/once|one attempt|has ended|end of a run|what was observed/);
});

it('fails where a write is acknowledged before it is committed', async () => {
  const hasty = ({ store, clock }: World): Store => ({
    ...store,
    async create(sequence, record, signal) {
      if (!record.includes('"Checkpointed"')) return store.create(sequence, record, signal);
      clock.after(100, () => void store.create(sequence, record, signal));
      return 'created';
    },
  });
  expect(await firstBroken(hasty)).toBe('nothing is acknowledged before it is committed');
});
