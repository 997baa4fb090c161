import { expect, it } from 'vitest';
import { emptyLedger, RATE_WINDOW_MS, reserve } from '../../core/run/spending.ts';
import { VirtualClock } from '../../tests/support/clock.ts';
import type { WorkflowObject } from '../kubernetes/objects.ts';
import { RateBooks } from './rate-books.ts';

const { signal } = new AbortController();
const ref = (uid: string, namespace = 'team') => ({ namespace, name: uid, uid });
const ended = (at: number) => ({ phase: 'Succeeded', completionTime: new Date(at).toISOString() });
const workflow = (uid: string, status?: object) => ({ metadata: ref(uid), status }) as WorkflowObject;

it('keeps a book incomplete until each unfinished run, and each that ended in the last minute, is read', async () => {
  const clock = new VirtualClock();
  await clock.advance(100_000);
  const books = new RateBooks(clock, signal);
  books.takeOver([workflow('running'), workflow('recent', ended(50_000)), workflow('old', ended(30_000))]);
  const book = books.borrow('team', signal);

  expect(['running', 'recent', 'old'].map((uid) => books.awaits(ref(uid)))).toEqual([true, true, false]);
  expect(books.borrow('other', signal).complete).toBe(true);
  books.settle(ref('running'));
  expect(book.complete).toBe(false);
  books.settle(ref('recent'));
  expect(book.complete).toBe(true);
});

it("waits no longer than a minute for a run that can't be opened", async () => {
  const clock = new VirtualClock();
  const books = new RateBooks(clock, signal);
  books.takeOver([workflow('damaged')]);
  const book = books.borrow('team', signal);
  await clock.advance(RATE_WINDOW_MS - 1);
  expect(book.complete).toBe(false);
  await clock.advance(1);
  expect([book.complete, books.awaits(ref('damaged'))]).toEqual([true, false]);
});

it("counts a closed run's calls for the next run, and drops the book a minute after its last run", async () => {
  const clock = new VirtualClock();
  const books = new RateBooks(clock, signal);
  const [first, second] = [new AbortController(), new AbortController()];
  const ledger = emptyLedger();
  reserve(ledger, { tokens: 5, limit: { key: 'model' } }, 0);
  books.borrow('team', first.signal).open('first', ledger);
  first.abort();

  await clock.advance(59_000);
  expect(books.borrow('team', second.signal).callsBeside(emptyLedger(), 'model', clock.now())).toHaveLength(1);
  await clock.advance(600_000);
  expect(books.size).toBe(1);
  second.abort();
  await clock.advance(RATE_WINDOW_MS);
  expect(books.size).toBe(0);
});
