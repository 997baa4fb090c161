import fc from 'fast-check';
import { expect, it } from 'vitest';
import { dropUnneededPatches, listPatchSources, planReplay, type AncestorStep } from './replay-plan.ts';

/** Replays on symbolic terms instead of files, so that two results are equal only if they come from the same merges. */
function replayToTerm(ancestors: AncestorStep<string>[]) {
  const states = ['base'];
  for (const each of planReplay(ancestors)) {
    states.push(
      each.kind === 'merge'
        ? `merge(${states[each.base]}, ${states[each.ours]}, ${states[each.theirs]})`
        : each.sources.reduce(
            (term, { ancestor, field }) =>
              field === 'snapshot' ? ancestor.snapshot! : `${term}+${ancestor.changes!.trim()}`,
            states[each.to]!,
          ),
    );
  }
  return states.at(-1)!;
}

/**
 * Each step is written as its id followed by its dependencies, one letter each. A step with a capital id changes no
 * file.
 */
const graph = (text: string) =>
  text.split(' ').map((step) => {
    const [id = '', ...dependsOn] = step.split('');
    return { id, dependsOn, changes: /[a-z]/.test(id) ? id : undefined };
  });

it.each([
  ['a ba Xb cX', 'base+a+b+c'],
  ['a ca ba', 'merge(base+a, base+a+b, base+a+c)'],
  ['a b c', 'merge(base, merge(base, base+a, base+b), base+c)'],
  ['a b ca dab', 'merge(base+a, base+a+c, merge(base, base+a, base+b)+d)'],
])("merges %s from the branches' common ancestor", (text, term) => {
  expect(replayToTerm(graph(text))).toBe(term);
});

it('makes the same merges in any graph, whichever steps have snapshots', () => {
  const step = fc.record({
    after: fc.array(fc.nat(), { maxLength: 3 }),
    changes: fc.boolean(),
    snapshot: fc.boolean(),
  });
  const property = fc.property(fc.array(step, { maxLength: 14, size: 'max' }), (steps) => {
    const done: AncestorStep<string>[] = [];
    const plain = (all: AncestorStep<string>[]) => all.map((each) => ({ ...each, snapshot: undefined }));
    for (const [at, { after, changes, snapshot }] of steps.entries()) {
      const dependsOn = at === 0 ? [] : after.map((n) => `s${n % at}`);
      const needed = new Set(dependsOn);
      for (const each of done.toReversed()) if (needed.has(each.id)) for (const id of each.dependsOn) needed.add(id);
      const ancestors = done.filter(({ id }) => needed.has(id));
      const start = replayToTerm(dropUnneededPatches(ancestors));
      expect(start).toBe(replayToTerm(plain(ancestors)));
      done.push({
        id: `s${at}`,
        dependsOn,
        changes: changes ? `s${at}` : undefined,
        snapshot: snapshot ? start : undefined,
      });
    }
    expect(replayToTerm(dropUnneededPatches(done))).toBe(replayToTerm(plain(done)));
  });
  fc.assert(property, { numRuns: 1000 });
});

it.each([
  ['chain', (at: number) => [`${at - 1}`], 1],
  ['fan', () => [], 9999],
])('plans a %s of 5,000 steps without snapshots, with every patch', (_, dependsOn, operations) => {
  const ancestors = Array.from({ length: 5000 }, (_, at) => ({ id: `${at}`, dependsOn: dependsOn(at), changes: 'x' }));
  const plan = planReplay(ancestors);
  expect([plan.length, listPatchSources(plan).length]).toEqual([operations, 5000]);
});
