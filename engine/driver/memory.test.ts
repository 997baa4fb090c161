import { expect, it } from 'vitest';
import { KiB } from '../../core/limits.ts';
import type { RunEvent } from '../../core/run/events.ts';
import { started, step, succeeded } from '../../tests/support/run.ts';
import { ControllerMemory } from './memory.ts';

const fan = started([step('each', { forEach: { source: '[1]', reads: [] } })]);
const items = (bytes: number): RunEvent => ({ kind: 'FannedOut', step: 'each', items: ['x'.repeat(bytes)] });

function controller() {
  const memory = new ControllerMemory({ inFlight: KiB, open: 900 * KiB });
  return (namespace: string, ...events: RunEvent[]) => {
    const closing = new AbortController();
    const run = memory.open(namespace, closing.signal);
    run.add(events);
    return { ...run, close: () => closing.abort() };
  };
}

it("pauses a namespace's new runs and fans once it uses its share of memory, and no other namespace's", () => {
  const open = controller();
  const [oldest, later, plain] = [open('a', fan), open('a', fan), open('a', started([step('only')]))];
  const large = open('a', fan, items(700 * KiB));
  const holds = () =>
    [oldest, later, plain, open('a'), open('b', fan), open('b')].map((run) => run.findSchedulingPause()?.reason);
  expect(holds()).toEqual([undefined, 'ControllerBusy', undefined, 'ControllerBusy', undefined, undefined]);

  let woken = 0;
  later.onMemoryFreed(() => woken++);
  large.close();
  expect([woken, holds().filter(Boolean)]).toEqual([1, []]);
});

it('starts small runs of a third namespace when two others use all the memory', () => {
  const open = controller();
  for (const namespace of ['a', 'b']) open(namespace, fan, items(500 * KiB));
  open('c', started([step('only')]));
  expect(['a', 'b', 'c'].map((namespace) => open(namespace).findSchedulingPause()?.reason)).toEqual([
    'ControllerBusy',
    'ControllerBusy',
    undefined,
  ]);
});

it("stores short texts as blobs while a run holds many, until its step's checkpoints are dropped", () => {
  const run = controller()('a', started([step('a')]));
  const payload = { text: 'x'.repeat(10 * KiB) };
  run.add(
    Array.from({ length: 10 }, () => ({
      kind: 'Checkpointed',
      step: 'a',
      attempt: 1,
      sequence: 1,
      payload,
      warnings: [],
    })),
  );
  expect(run.isScarce()).toBe(true);
  run.add([succeeded('a')]);
  expect(run.isScarce()).toBe(false);
});
