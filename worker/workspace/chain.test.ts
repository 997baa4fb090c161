import { expect, it } from 'vitest';
import { chainedSteps } from './chain.ts';

/** A step is its id and then its dependencies, a letter each. A capital changes no file. */
function chained(graph: string, last: string) {
  const ancestors = graph.split(' ').map((step) => {
    const [id = '', ...dependsOn] = step.split('');
    return { id, dependsOn, changes: /[a-z]/.test(id) ? 'patch' : undefined };
  });
  return [...chainedSteps(ancestors, last.split(''))].sort().join('');
}

it.each([
  ['all of a chain but its end', 'a ba Xb cX', 'c', 'ab'],
  ['no step at which branches part', 'a ba cb db ecd fe gf', 'g', 'aef'],
  ['no step of a branch', 'a ba cb d', 'cd', ''],
  ['no step that a late branch starts from', 'a ba cb da', 'cd', ''],
  ['no step to one whose changes are not wanted', 'a ba', 'a', ''],
])('chains %s', (_, graph, last, wanted) => {
  expect(chained(graph, last)).toBe(wanted);
});
