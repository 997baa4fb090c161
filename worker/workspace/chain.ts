import type { Ancestor } from './setting.ts';

/**
 * The steps whose changes can share a commit with those of the next step that changed files. Neither of the two ran
 * beside another that did, so no merge starts from between them. `last` are the steps whose files are wanted.
 */
export function chainedSteps(ancestors: readonly Ancestor[], last: readonly string[]): Set<string> {
  // Bit N stands for `changers[N]`.
  const holdings = new Map<string, bigint>();
  const heldBy = (ids: readonly string[]): bigint => ids.reduce((all, id) => all | (holdings.get(id) ?? 0n), 0n);
  const changers: string[] = [];
  for (const { id, dependsOn, changes } of ancestors) {
    holdings.set(id, heldBy(dependsOn) | (changes ? 1n << BigInt(changers.push(id) - 1) : 0n));
  }

  const chained = new Set<string>();
  let heldByAllLater = heldBy(last);
  let nextRanAlone = false;
  for (const [bit, id] of [...changers.entries()].reverse()) {
    heldByAllLater &= heldBy([id]);
    const ranAlone = heldByAllLater === (2n << BigInt(bit)) - 1n;
    if (ranAlone && nextRanAlone) chained.add(id);
    nextRanAlone = ranAlone;
  }
  return chained;
}
