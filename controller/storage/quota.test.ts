import { expect, it } from 'vitest';
import type { WorkflowObject } from '../../core/api/crds/kinds.ts';
import { MiB } from '../../core/limits.ts';
import { VirtualClock } from '../../tests/support/clock.ts';
import { StorageQuota } from './quota.ts';

const runIn = (namespace: string, uid = `open in ${namespace}`) => ({ namespace, uid });

/** Uses the default budgets. Each namespace has a finished run of the same name, whose status shows the given MiB. */
function install(shown: Record<string, number>, namespaceBytes?: number) {
  const clock = new VirtualClock();
  const state = { turns: 0, snapshots: new Map<string, number>() };
  const quota = new StorageQuota({
    clock,
    signal: new AbortController().signal,
    storage: { runBytes: 64 * MiB, installBytes: 512 * MiB, namespaceBytes, checkpointRetentionMs: 0 },
    workflows: () =>
      Object.entries(shown).map(
        ([uid, size]) => ({ metadata: runIn(uid, uid), status: { storage: { bytes: size * MiB } } }) as WorkflowObject,
      ),
    snapshotBytes: () => state.snapshots,
    onHoldChange: () => state.turns++,
  });
  quota.recount();
  /** Writes blobs of the given MiB from running steps, each in its own run, until one is refused. */
  function fill(namespace: string, size: number) {
    for (let run = 0; ; run++) {
      const account = quota.open(runIn(namespace, `${namespace}-${run}`), 0);
      try {
        account.admit(size * MiB);
      } catch (error) {
        return String(error);
      }
      account.setBytes(size * MiB);
    }
  }
  return { quota, clock, state, fill };
}

it('counts an open run by what it writes and not also by its status, and a closed one by its status', async () => {
  const shown = { finished: 100, open: 2 };
  const { quota, clock, state } = install(shown);
  state.snapshots.set('open', MiB);
  const account = quota.open(runIn('open', 'open'), 2 * MiB);
  account.setBytes(10 * MiB);
  expect(quota.bytes).toBe(110 * MiB);
  quota.recount();
  expect(quota.bytes).toBe(111 * MiB);

  shown.open = 10;
  account.close();
  await clock.advance(1000);
  expect(quota.namespaces()).toEqual([
    { namespace: 'open', bytes: 11 * MiB, budget: 348 * MiB },
    { namespace: 'finished', bytes: 100 * MiB, budget: 384 * MiB },
  ]);
});

it('holds only the namespace that fills three quarters of the install, until its deleted run is purged', async () => {
  const shown: Record<string, number> = { big: 380, other: 20 };
  const { quota, clock, state } = install(shown);
  expect(quota.getHold('big')).toBeUndefined();
  quota.open(runIn('big'), 0).setBytes(4 * MiB);
  expect(quota.getHold('big')).toEqual({
    reason: 'StorageFull',
    message: expect.stringMatching(/"big".*384 MiB.*storage\.namespaceBudget/),
  });
  expect([state.turns, quota.getHold('other'), quota.getHold('new')]).toEqual([1, undefined, undefined]);

  delete shown.big;
  const doomed = quota.open(runIn('big', 'big'), 380 * MiB);
  quota.recount();
  expect(quota.getHold('big')).toBeDefined();
  doomed.close();
  await clock.advance(1000);
  expect([state.turns, quota.getHold('big')]).toEqual([2, undefined]);
});

it.each([0.1, 3, 11, 60])(
  'leaves room for a small namespace beside three whose running steps write blobs of %d MiB without end',
  (size) => {
    const { quota, fill } = install({});
    expect(fill('a', size)).toContain('Then retry the run');
    expect(quota.bytes).toBeGreaterThan(384 * MiB);
    for (const namespace of ['b', 'c']) fill(namespace, size);
    expect(quota.bytes).toBeLessThanOrEqual(496 * MiB);
    expect(quota.getHold('small')).toBeUndefined();
    quota.open(runIn('small'), 0).admit(8 * MiB);
  },
);

it("holds a large namespace once another's writes reach the reserve, and says which value would help", async () => {
  const { quota, clock, state } = install({ a: 250, b: 197, small: 0.5 });
  quota.open(runIn('small'), 0).setBytes(MiB);
  await clock.advance(1000);
  expect(state.turns).toBe(1);
  expect(quota.getHold('a')?.message).toMatch(/reserved.*4 MiB.*Delete.*storage\.installBudget/);
  expect(quota.getHold('small')).toBeUndefined();
});

it('tells no namespace to delete runs that it does not have, where the whole install is full', () => {
  const { quota } = install({ big: 512 }, 512 * MiB);
  expect(quota.getHold('big')?.message).toContain('Delete');
  expect(quota.getHold('new')).toEqual({ reason: 'StorageFull', message: expect.not.stringContaining('Delete') });
});

it("admits a blob up to the run's budget, and no byte past it", () => {
  const account = install({}).quota.open(runIn('team'), 60 * MiB);
  account.admit(4 * MiB);
  expect(() => account.admit(4 * MiB + 1)).toThrow('has stored 60 MiB and needs 4 MiB more');
  expect(account.findExcess(false)).toBeUndefined();
  account.setBytes(64 * MiB + 1);
  expect(account.findExcess(false)?.reason).toBe('RunStorageExceeded');
});

it("lets running steps write up to the install's ceiling where the share is the whole budget, and fails no run that only waits", () => {
  expect(install({ team: 511 }, 512 * MiB).quota.getHold('team')).toBeUndefined();
  const account = install({ team: 630 }, 512 * MiB).quota.open(runIn('team'), 0);
  account.admit(10 * MiB);
  expect(() => account.admit(10 * MiB + 1)).toThrow('may not take it past 640 MiB');
  account.setBytes(11 * MiB);
  expect([account.findExcess(true)?.reason, account.findExcess(false)]).toEqual(['StorageCeiling', undefined]);
});
