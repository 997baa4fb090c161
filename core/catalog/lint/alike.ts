import { warningAt } from '../../input/problem.ts';
import type { Problem } from '../../input/problem.ts';
import { createWordReader } from '../../routing/words.ts';
import type { Skill } from '../catalog.ts';

/** The cosine of two descriptions' words, each weighted by how rare it is in the catalog. */
const TOO_ALIKE = 0.7;

/** One warning for each skill whose description is much like an earlier one's, in the words that the router sees. */
export function checkAlike(all: readonly Skill[]): Problem[] {
  const skills = all.filter(({ modelInvocable }) => modelInvocable);
  const earlier = new Map<string, [Skill, number][]>();
  const problems: Problem[] = [];
  for (const [skill, vector] of vectorsOf(skills)) {
    const cosines = new Map<Skill, number>();
    for (const [term, weight] of vector) {
      const holders = earlier.get(term) ?? [];
      for (const [other, its] of holders) cosines.set(other, (cosines.get(other) ?? 0) + weight * its);
      holders.push([skill, weight]);
      earlier.set(term, holders);
    }
    const [nearest] = [...cosines].filter(([, cosine]) => cosine >= TOO_ALIKE).sort(([, a], [, b]) => b - a);
    if (!nearest) continue;
    const pair = `"${skill.id}" and "${nearest[0].id}"`;
    const message = `the descriptions of ${pair} are too alike to route between. Say in each what sets it apart.`;
    problems.push(warningAt({ path: skill.source }, message));
  }
  return problems;
}

function vectorsOf(skills: readonly Skill[]): [Skill, [term: string, weight: number][]][] {
  const readWords = createWordReader();
  const described = skills.map((skill) => ({
    skill,
    terms: new Set(readWords(skill.description).map(({ term }) => term)),
  }));
  const holders = new Map<string, number>();
  for (const term of described.flatMap(({ terms }) => [...terms])) holders.set(term, (holders.get(term) ?? 0) + 1);
  // Smoothed, so that in a small catalog the words that two skills share still count.
  const rarity = (term: string): number => 1 + Math.log((skills.length + 10) / ((holders.get(term) ?? 0) + 10));
  return described.map(({ skill, terms }) => {
    const length = Math.sqrt([...terms].reduce((sum, term) => sum + rarity(term) ** 2, 0));
    return [skill, [...terms].map((term) => [term, rarity(term) / length])];
  });
}
