import { setMaxListeners } from 'node:events';
import { setImmediate as turn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { ByteBudget } from './byte-budget.ts';

const { signal } = new AbortController();
setMaxListeners(0, signal);

/** Starts work that holds its bytes until `end` is called with its name. */
function holders(budget: ByteBudget) {
  const started: string[] = [];
  const ends = new Map<string, () => void>();
  const hold = (name: string, bytes: number, abort = signal) =>
    budget.for(name[0]!)(bytes, abort, () => new Promise<void>((end) => (started.push(name), ends.set(name, end))));
  return { started, hold, end: (name: string) => (ends.get(name)!(), turn()) };
}

it("starts another owner's work ahead of one owner's long queue", async () => {
  const { started, hold, end } = holders(new ByteBudget(10));
  for (const name of ['a1', 'a2', 'a3', 'a4', 'b1']) void hold(name, 10);
  await turn();
  await end('a1');
  await end('a2');
  expect(started).toEqual(['a1', 'a2', 'b1']);
});

it("leaves capacity for others while one owner's work never ends", async () => {
  const { started, hold } = holders(new ByteBudget(10, 5));
  for (const name of ['a1', 'a2', 'a3', 'b1']) void hold(name, 2);
  await turn();
  expect(started).toEqual(['a1', 'a2', 'b1']);
});

it("starts others' small work beside one item that is larger than the capacity, and a second such item after it", async () => {
  const { started, hold, end } = holders(new ByteBudget(10, 5));
  for (const [name, bytes] of Object.entries({ a1: 20, b1: 20, c1: 3, d1: 3, e1: 3 })) void hold(name, bytes);
  await turn();
  expect(started).toEqual(['a1', 'c1', 'd1']);
  await end('a1');
  expect(started).toEqual(['a1', 'c1', 'd1', 'b1']);
});

it('never starts work that was aborted while waiting, and frees the bytes of work that throws', async () => {
  const budget = new ByteBudget(10);
  const { started, hold, end } = holders(budget);
  const leaving = new AbortController();
  void hold('a1', 10);
  const left = hold('a2', 10, leaving.signal);
  const failed = budget.for('a')(10, signal, () => Promise.reject(new Error('broken')));
  leaving.abort(new Error('closed'));
  await expect(left).rejects.toThrow('closed');
  await Promise.all([end('a1'), expect(failed).rejects.toThrow('broken')]);
  expect([started, budget.held]).toEqual([['a1'], 0]);
});

it('finishes all work, and never exceeds its capacity by more than one item', async () => {
  const items = fc.array(fc.record({ owner: fc.constantFrom('a', 'b', 'c'), bytes: fc.nat(150), turns: fc.nat(3) }));
  await fc.assert(
    fc.asyncProperty(items, async (all) => {
      const budget = new ByteBudget(100, 50);
      let [held, most] = [0, 0];
      const works = all.map(({ owner, bytes, turns }) =>
        budget.for(owner)(bytes, signal, async () => {
          most = Math.max(most, (held += bytes));
          for (let left = turns; left > 0; left--) await Promise.resolve();
          held -= bytes;
        }),
      );
      await Promise.all(works);
      expect(most).toBeLessThan(100 + Math.max(1, ...all.map(({ bytes }) => bytes)));
      expect(budget.held).toBe(0);
    }),
  );
});
