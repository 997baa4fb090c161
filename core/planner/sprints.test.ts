import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parsePlanDraft, planStepKinds } from './draft.ts';
import { toWorkflowSteps } from './plan.ts';
import { structurePlan } from './sprints.ts';

/** Each step is `id kind dependency…`. */
function structured(complexity: string | undefined, ...lines: string[]) {
  const steps = lines.map((line) => {
    const [id, kind, ...dependencies] = line.split(' ');
    return { id, kind, depends_on: dependencies, description: 'Do it.' };
  });
  const result = structurePlan(parsePlanDraft({ complexity, steps }));
  return { ...result, graph: result.steps.map(({ id, dependsOn }) => [id, ...dependsOn].join(' ')) };
}

describe('a complex plan', () => {
  it('is unchanged if it has planning, a gate for each sprint and a review', () => {
    const lines = ['p plan', 'a build p', 'b build p', 'g gate a b', 'c build g a', 'h gate c', 'r review h c'];
    const { graph, warnings, improvement } = structured('complex', ...lines);
    expect(graph).toEqual(['p', 'a p', 'b p', 'g a b', 'c g a', 'h c', 'r h c']);
    expect([warnings, improvement]).toEqual([[], undefined]);
  });

  it('gets the dependencies that it lacks, and its review last, with no second call', () => {
    const lines = ['r review', 'p plan', 'a build', 'b build', 'g gate a', 'c build a', 'h gate'];
    const { graph, warnings, improvement } = structured('complex', ...lines);
    expect(graph).toEqual(['p', 'a p', 'b p', 'g a b', 'c a g', 'h c', 'r h']);
    expect([warnings.length, warnings[0], improvement]).toEqual([
      6,
      'The planned step "a" was made to wait for "p".',
      undefined,
    ]);
  });

  it('gets its missing design, last gate and review, with unused ids', () => {
    const { graph, improvement } = structured('complex', 'design build', 'gate gate design', 'review build gate');
    expect(graph).toEqual([
      'design-2',
      'design design-2',
      'gate design',
      'review gate',
      'gate-2 review',
      'review-2 design review gate-2',
    ]);
    expect(improvement).toBeUndefined();
  });

  it('is split between two waves if it has one sprint', () => {
    const { graph, improvement } = structured('complex', 'p plan', 'a build p', 'b build p', 'c build a', 'r review c');
    expect(graph).toEqual(['p', 'a p', 'b p', 'gate a b', 'c a gate', 'gate-2 c', 'r c gate-2']);
    expect(improvement).toContain('needs 2 to 4 sprints, and this plan has 1');
  });

  it('keeps five sprints, with a warning', () => {
    const lines = [1, 2, 3, 4, 5].flatMap((n) => [`b${n} build`, `g${n} gate b${n}`]);
    const { steps, warnings, improvement } = structured('complex', ...lines);
    expect([steps.length, improvement]).toEqual([12, expect.stringContaining('this plan has 5')]);
    expect(warnings).toContain('The plan is complex, and runs as 5 sprints.');
  });

  it('includes any plan with several complex steps, whatever its own label', () => {
    const isComplex = (...kinds: string[]) =>
      parsePlanDraft({ steps: kinds.map((complexity) => ({ complexity, description: 'Do it.' })) }).isComplex;
    expect([isComplex('complex', 'simple'), isComplex('complex', 'Complex')]).toEqual([false, true]);
  });

  it('keeps every step and dependency of any graph, and lets no work pass a gate or follow the review', () => {
    const step = fc.record({
      kind: fc.constantFrom(...planStepKinds, 'build'),
      on: fc.array(fc.nat(), { maxLength: 2 }),
    });
    const lines = fc
      .array(step, { minLength: 1, maxLength: 14, size: 'max' })
      .map((all) =>
        all.map(({ kind, on }, at) => [`s${at}`, kind, ...(at ? on.map((n) => `s${n % at}`) : [])].join(' ')),
      )
      .chain((all) => fc.shuffledSubarray(all, { minLength: all.length }));
    fc.assert(
      fc.property(lines, (written) => {
        const { steps } = structured('complex', ...written);
        const before = new Map<string, Set<string>>();
        for (const { id, dependsOn } of steps) {
          expect(dependsOn.filter((other) => !before.has(other))).toEqual([]);
          before.set(id, new Set(dependsOn.flatMap((other) => [other, ...before.get(other)!])));
        }
        expect(before.size).toBe(steps.length);
        for (const [id, , ...on] of written.map((line) => line.split(' '))) {
          expect(steps.find((each) => each.id === id)?.dependsOn).toEqual(expect.arrayContaining(on));
        }
        for (const [at, { id }] of [...steps.entries()].filter(([, { gate }]) => gate)) {
          expect(before.get(id)?.size).toBe(at);
          expect(steps.slice(at + 1).filter((later) => !before.get(later.id)?.has(id))).toEqual([]);
        }
        const last = steps.at(-1)!.id;
        const endsInReview = last === 'review' || written.some((line) => line.startsWith(`${last} review`));
        expect(endsInReview || !written.some((line) => line.includes('build'))).toBe(true);
      }),
      { numRuns: 500 },
    );
  });
});

describe('any other plan', () => {
  it.each(['simple', 'medium', undefined])('gets no extra step if its complexity is %s', (complexity) => {
    const { graph, warnings, improvement } = structured(complexity, 'c build a b', 'a build', 'b build');
    expect([graph, warnings, improvement]).toEqual([['c a b', 'a', 'b'], [], undefined]);
  });

  it('is still blocked by its own gate', () => {
    expect(structured('medium', 'a build', 'g gate a', 'b build a').graph).toEqual(['a', 'g a', 'b a g']);
  });
});

describe('a gate', () => {
  const { steps } = structured('medium', 'g gate', 'hold-g build g');

  it('outputs a verdict, and its dependants wait for an approval only if it fails', () => {
    expect(toWorkflowSteps(steps)).toMatchObject([
      { id: 'g', outputSchema: { $ref: 'skillwave:integration-check' } },
      { id: 'hold-g-2', dependsOn: ['g'], when: expect.stringContaining('steps["g"].output.status != "pass"') },
      { id: 'hold-g', dependsOn: ['g', 'hold-g-2'] },
    ]);
  });

  it('is not bypassed by a default of onFailure: Continue', () => {
    const policies = toWorkflowSteps(steps, { onFailure: 'Continue' }).map(({ onFailure }) => onFailure);
    expect(policies).toEqual(['Fail', 'Fail', undefined]);
  });
});
