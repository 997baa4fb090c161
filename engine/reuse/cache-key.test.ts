import { describe, expect, it } from 'vitest';
import type { StepKind } from '../../core/api/step-kinds.ts';
import type { Step, StepWork } from '../../core/api/step.ts';
import { getStep } from '../../core/run/run.ts';
import { replayEvents, started, step, succeeded } from '../../tests/support/run.ts';
import { smallCatalog } from '../../tests/support/workflow.ts';
import { buildCacheKey, diffCacheKeys } from './cache-key.ts';

const toolContainer = { secrets: [], modelShell: false };

const works: { [Kind in StepKind]: Extract<StepWork, { kind: Kind }> } = {
  agent: { kind: 'agent', description: 'Do.', maxTurns: 5, dependencyOutputs: 'Whole', routed: [], acceptance: [] },
  script: { kind: 'script', run: 'true' },
  approval: { kind: 'approval' },
  plan: { kind: 'plan', goal: 'A goal.' },
  checkout: { kind: 'checkout', expands: false },
  patch: { kind: 'patch' },
};

/** Returns why the result of `before` cannot be reused for `after`. With `forEach`, it compares their first items. */
function listDifferences(before: Step, after: Step) {
  const catalog = smallCatalog();
  const id = before.forEach ? 'a:0' : 'a';
  const fanOut = before.forEach ? [{ kind: 'FannedOut' as const, step: 'a', items: ['1'] }] : [];
  const past = replayEvents(started([before]), ...fanOut, succeeded(id));
  const keys = [past, replayEvents(started([after]), ...fanOut)].map((run) =>
    buildCacheKey(getStep(run, id), { run, catalog }, getStep(past, id)),
  );
  return diffCacheKeys(keys[0]!, keys[1]!).map(({ message }) => message);
}

describe.each(Object.values(works))('the key of a step of the kind $kind', (work) => {
  const before = step('a', { work, toolContainer });

  it.each([
    ['the step', { ...before, added: 1 }, 'its task'],
    ['its work', { ...before, work: { ...work, added: 1 } }, 'its task'],
    ['its spec', { ...before, spec: { ...before.spec, added: 1 } }, 'its configuration'],
    ['its tool container', { ...before, toolContainer: { ...toolContainer, added: 1 } }, 'its configuration'],
  ])('includes a new field of %s by default', (_, after, part) => {
    expect(listDifferences(before, after)).toEqual([`${part} changed (added)`]);
  });
});

it("includes a new field of a fan in its items' keys", () => {
  const before = step('a', { forEach: { source: '[1]', reads: [] } });
  const after = { ...before, added: 1 };
  expect(listDifferences(before, after)).toEqual(['its task changed (added)']);
});

it('does not let a new field of the step hide a field of its work with the same name', () => {
  const script = (run: string) => ({ ...step('a', { work: { kind: 'script', run } }), run: 'same' });
  expect(listDifferences(script('make'), script('make test'))).toEqual(['its task changed (run)']);
});

it('still matches a stored step that lacks a new field, while that field is not set', () => {
  const before = step('a');
  const after = { ...before, added: undefined };
  expect(listDifferences(before, after)).toEqual([]);
});

it("ignores a step's scheduling, its resources, and why its skills were chosen", () => {
  const before = step('a', { work: works.agent, toolContainer });
  const after = step('a', {
    spec: { ...before.spec, catalog: 'c1' },
    work: { ...works.agent, routed: [{ id: 'style', why: 'it matches' }] },
    wave: 3,
    retries: 9,
    timeoutMs: 1,
    startTimeoutMs: 1,
    stallTimeoutMs: 1,
    when: { source: 'true', reads: [] },
    onFailure: 'Ask',
    // Release 0.1 did not store `onlyHttpServers`.
    toolContainer: { ...toolContainer, resources: { limits: { memory: '1Gi' } }, onlyHttpServers: true },
  });
  expect(listDifferences(before, after)).toEqual([]);
});

it.each<[Partial<Step>, string]>([
  [{ scope: ['docs/'] }, 'its task changed (scope)'],
  [{ approval: 'Go?' }, 'its task changed (approval)'],
  [{ profile: 'gpu' }, 'its configuration changed (profile)'],
  [{ toolContainer: { ...toolContainer, image: 'node' } }, 'its configuration changed (image)'],
  [{ toolContainer: { ...toolContainer, secrets: ['db'] } }, 'its configuration changed (secrets)'],
])('names the change %j once', (fields, message) => {
  expect(listDifferences(step('a'), step('a', fields))).toEqual([message]);
});
