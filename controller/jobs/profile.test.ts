import { expect, it } from 'vitest';
import { checkPodProfile, podProfileSchema } from './profile.ts';

const profiles = new Map([
  ['deploy', { namespaces: ['ops', 'release'] }],
  ['sandboxed', { namespaces: ['*'] }],
]);

it('allows a profile in each of its namespaces, and one with "*" in all', () => {
  expect(checkPodProfile(profiles, 'deploy', 'release')).toBeUndefined();
  expect(checkPodProfile(profiles, 'sandboxed', 'docs')).toBeUndefined();
});

it("refuses another namespace's profile with the same message as an unknown one", () => {
  const refusal = checkPodProfile(profiles, 'deploy', 'docs');
  expect(refusal).toBe(
    'this install has no profile "deploy" for the namespace "docs". ' +
      'Add it to "profiles" in the chart\'s values, with "docs" among its namespaces.',
  );
  expect(checkPodProfile(new Map(), 'deploy', 'docs')).toBe(refusal);
});

it('suggests only a profile that the namespace may use', () => {
  expect(checkPodProfile(profiles, 'deplo', 'ops')).toContain('Did you mean "deploy"?');
  expect(checkPodProfile(profiles, 'deplo', 'docs')).not.toContain('"deploy"');
});

it('rejects a profile that lists no namespace, or that sets any other pod field', () => {
  expect(podProfileSchema.safeParse({ namespaces: [] }).success).toBe(false);
  expect(podProfileSchema.safeParse({ namespaces: ['ops'], hostPID: true }).success).toBe(false);
});
