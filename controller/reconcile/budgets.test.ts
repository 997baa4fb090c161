import { expect, it } from 'vitest';
import { MiB } from '../../core/limits.ts';
import { VirtualClock } from '../../tests/support/clock.ts';
import type { WorkflowObject } from '../kubernetes/objects.ts';
import { Budgets } from './budgets.ts';

/** With the default budgets, 1 MiB of snapshots, and runs whose statuses show so many MiB. */
function install(shown: Record<string, number>) {
  const clock = new VirtualClock();
  const holds: (string | undefined)[] = [];
  const budgets: Budgets = new Budgets({
    clock,
    signal: new AbortController().signal,
    storage: { runBytes: 64 * MiB, installBytes: 512 * MiB, checkpointRetentionMs: 0 },
    workflows: () =>
      Object.entries(shown).map(
        ([uid, size]) => ({ metadata: { uid }, status: { storage: { bytes: size * MiB } } }) as WorkflowObject,
      ),
    snapshotBytes: () => MiB,
    turned: () => holds.push(budgets.hold?.reason),
  });
  budgets.recount();
  return { budgets, clock, holds };
}

it('counts an open run by what it writes and not also by its status, and a closed one by its status', async () => {
  const shown = { finished: 100, open: 2 };
  const { budgets, clock } = install(shown);
  const account = budgets.open('open', 2 * MiB);
  account.weighed(10 * MiB);
  expect(budgets.bytes).toBe(111 * MiB);
  budgets.recount();
  expect(budgets.bytes).toBe(111 * MiB);

  shown.open = 10;
  account.close();
  await clock.advance(1000);
  expect(budgets.bytes).toBe(111 * MiB);
});

it('holds the install from the write that fills it until a deleted run is purged', async () => {
  const shown: Record<string, number> = { finished: 500 };
  const { budgets, clock, holds } = install(shown);
  budgets.open('open', 0).weighed(11 * MiB);
  expect(holds).toEqual(['StorageFull']);

  delete shown.finished;
  const doomed = budgets.open('finished', 500 * MiB);
  budgets.recount();
  expect(holds).toEqual(['StorageFull']);
  doomed.close();
  await clock.advance(1000);
  expect([holds, budgets.bytes]).toEqual([['StorageFull', undefined], 12 * MiB]);
});

it("admits a blob up to the run's budget, and no byte past it", () => {
  const account = install({}).budgets.open('run', 60 * MiB);
  account.admit(4 * MiB);
  expect(() => account.admit(4 * MiB + 1)).toThrow('has stored 60 MiB and needs 4 MiB more');
  expect(account.excess(false)).toBeUndefined();
  account.weighed(64 * MiB + 1);
  expect(account.excess(false)?.reason).toBe('RunStorageExceeded');
});

it('lets steps at work write in a full install up to the ceiling, and never fails a run that only waits', () => {
  const { budgets } = install({ finished: 630 });
  const account = budgets.open('run', 0);
  account.admit(9 * MiB);
  expect(() => account.admit(9 * MiB + 1)).toThrow('may not take it past 640 MiB');
  account.weighed(10 * MiB);
  expect([account.excess(true)?.reason, account.excess(false)]).toEqual(['StorageCeiling', undefined]);
});
