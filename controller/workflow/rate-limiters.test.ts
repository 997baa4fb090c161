import { expect, it } from 'vitest';
import type { WorkflowObject } from '../../core/api/crds/kinds.ts';
import { createEmptyLedger, RATE_WINDOW_MS, reserveCall } from '../../core/run/spending.ts';
import { VirtualClock } from '../../tests/support/clock.ts';
import { NamespaceRateLimiters } from './rate-limiters.ts';

const { signal } = new AbortController();
const ref = (uid: string, namespace = 'team') => ({ namespace, name: uid, uid });
const ended = (at: number) => ({ phase: 'Succeeded', completionTime: new Date(at).toISOString() });
const workflow = (uid: string, status?: object) => ({ metadata: ref(uid), status }) as WorkflowObject;

it('keeps a limiter incomplete until each unfinished run, and each that ended in the last minute, is replayed', async () => {
  const clock = new VirtualClock();
  await clock.advance(100_000);
  const limiters = new NamespaceRateLimiters(clock, signal);
  limiters.takeOver([workflow('running'), workflow('recent', ended(50_000)), workflow('old', ended(30_000))]);
  const limiter = limiters.acquire('team', signal);

  expect(['running', 'recent', 'old'].map((uid) => limiters.needsReplay(ref(uid)))).toEqual([true, true, false]);
  expect(limiters.acquire('other', signal).complete).toBe(true);
  limiters.markReplayed(ref('running'));
  expect(limiter.complete).toBe(false);
  limiters.markReplayed(ref('recent'));
  expect(limiter.complete).toBe(true);
});

it("waits no longer than a minute for a run that can't be opened", async () => {
  const clock = new VirtualClock();
  const limiters = new NamespaceRateLimiters(clock, signal);
  limiters.takeOver([workflow('damaged')]);
  const limiter = limiters.acquire('team', signal);
  await clock.advance(RATE_WINDOW_MS - 1);
  expect(limiter.complete).toBe(false);
  await clock.advance(1);
  expect([limiter.complete, limiters.needsReplay(ref('damaged'))]).toEqual([true, false]);
});

it("counts a closed run's calls for the next run, and drops the limiter a minute after its last run", async () => {
  const clock = new VirtualClock();
  const limiters = new NamespaceRateLimiters(clock, signal);
  const [first, second] = [new AbortController(), new AbortController()];
  const ledger = createEmptyLedger();
  reserveCall(ledger, { tokens: 5, limit: { key: 'model' } }, 0);
  limiters.acquire('team', first.signal).open('first', ledger);
  first.abort();

  await clock.advance(59_000);
  expect(
    limiters.acquire('team', second.signal).getOtherRunsCalls(createEmptyLedger(), 'model', clock.now()),
  ).toHaveLength(1);
  await clock.advance(600_000);
  expect(limiters.size).toBe(1);
  second.abort();
  await clock.advance(RATE_WINDOW_MS);
  expect(limiters.size).toBe(0);
});

it('reports the calls as unknown while another replica may be the leader', () => {
  let holdsLease = false;
  const limiter = new NamespaceRateLimiters(new VirtualClock(), signal, () => holdsLease).acquire('team', signal);
  expect(limiter.getOtherRunsCalls(createEmptyLedger(), 'model', 0)).toBeUndefined();
  holdsLease = true;
  expect(limiter.getOtherRunsCalls(createEmptyLedger(), 'model', 0)).toEqual([]);
});
