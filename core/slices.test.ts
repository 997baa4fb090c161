import { expect, it } from 'vitest';
import { define, manifestText, smallCatalog } from '../tests/support/workflow.ts';
import { systemClock } from './clock.ts';
import { runInSlices, type SlicedWork } from './slices.ts';
import { expandWorkflow, expandWorkflowInSlices } from './workflow/expand.ts';

/** Each reading advances it by 10 ms, so a slice holds two units of work. */
function slowClock(trace: string[] = []) {
  let now = 0;
  return { ...systemClock, now: () => (now += 10), yield: () => (trace.push('|'), systemClock.yield()) };
}

it('yields between slices, and queues only long work behind other long work', async () => {
  const trace: string[] = [];
  const clock = slowClock(trace);
  function* work(name: string, pieces: number): SlicedWork<string> {
    for (let piece = 0; piece < pieces; piece++) yield void trace.push(name);
    return name;
  }
  const all = [work('a', 5), work('b', 3), work('c', 1)].map((each) => runInSlices(each, clock));
  expect([await Promise.all(all), trace.join('')]).toEqual([['a', 'b', 'c'], 'aabbc|aa|a|b']);
});

it('expands a workflow identically in slices, yielding while indexing skills and between steps', async () => {
  const library = Array.from({ length: 40 }, (_, n) => [`agent_skills/s${n}/SKILL.md`, `Does chore ${n}.`]);
  const catalog = smallCatalog(Object.fromEntries(library));
  const slicesFor = async (length: number) => {
    const steps = Array.from({ length }, (_, n) => ({ id: `s${n}`, skills: 'auto', description: 'Cut a release.' }));
    const { definition } = define(manifestText({ model: 'echo', steps }));
    const trace: string[] = [];
    expect(await runInSlices(expandWorkflowInSlices(definition, catalog), slowClock(trace))).toEqual(
      expandWorkflow(definition, catalog),
    );
    return trace.length;
  };
  const [few, many] = [await slicesFor(1), await slicesFor(21)];
  expect(few).toBeGreaterThan(40);
  expect(many - few).toBe(20);
});
