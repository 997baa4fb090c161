import { count } from '../input/text.ts';
import type { Draft } from './draft.ts';
import { idMaker } from './gates.ts';
import type { PlannedStep } from './plan.ts';
import { inOrder, stagesOf } from './stages.ts';
import type { Sprint, Stages } from './stages.ts';

export const SPRINTS = { least: 2, most: 4 } as const;

export interface Structured {
  steps: PlannedStep[];
  warnings: string[];
  /** What the model could mend better than it was mended here. */
  flaw?: string;
}

/** The steps that are added where a complex plan lacks them. */
const ADDED = {
  design: {
    description:
      'Goal: plan the work before any of it is built. Constraints: build nothing. ' +
      'Done when: the parts, what each expects of the others, and how each will be checked are written down.',
    expectedOutput: 'The design, for those who build from it.',
  },
  gate: {
    description:
      'Goal: check the work of this sprint, whose outputs you are shown. Constraints: later work is built on it. ' +
      'Done when: each result is checked for being whole, right, and in agreement with the others.',
    gate: true,
  },
  review: {
    description:
      'Goal: review the finished work against the overall goal. Constraints: change nothing. ' +
      'Done when: each part of the goal is found met or not met.',
    expectedOutput: 'The result of the work, and then your findings, worst first.',
  },
} as const;

type Add = (name: keyof typeof ADDED, after: readonly PlannedStep[]) => PlannedStep;

/**
 * Makes planning come first, gates hold later work back, and review come last. A complex plan also gets whichever of
 * these it lacks. A plan that marks no step and is not complex stays as it is. The graph must have no cycle.
 */
export function structure({ steps, kinds, isComplex }: Draft): Structured {
  if (!isComplex && kinds.size === 0) return { steps, warnings: [] };
  const stages = stagesOf(steps, kinds);
  if (!isComplex) return inOrder(stages);

  const warnings: string[] = [];
  const freeId = idMaker(steps);
  const add: Add = (name, after) => {
    const id = freeId(name);
    warnings.push(`The plan is complex and lacked a ${name} step, so "${id}" was added.`);
    return { id, dependsOn: after.map((step) => step.id), ...ADDED[name] };
  };
  const whole = completed(stages, add);
  const ordered = inOrder(whole);
  if (!isWellSplit(whole)) warnings.push(`The plan is complex, and runs as ${count(sprintCount(whole), 'sprint')}.`);
  const flaw =
    `the goal is complex, so it needs ${SPRINTS.least} to ${SPRINTS.most} sprints, and this plan has ${sprintCount(stages)}. ` +
    'End each sprint with a step of kind "gate", begin with one of kind "plan", and end with one of kind "review".';
  return { steps: ordered.steps, warnings: [...warnings, ...ordered.warnings], ...(!isWellSplit(stages) && { flaw }) };
}

const sprintCount = ({ sprints }: Stages): number => sprints.filter(({ work }) => work.length > 0).length;

const isWellSplit = (stages: Stages): boolean =>
  sprintCount(stages) >= SPRINTS.least && sprintCount(stages) <= SPRINTS.most;

function completed({ planning, sprints, reviews }: Stages, add: Add): Stages {
  const work = sprints.flatMap((sprint) => sprint.work);
  // A goal such as "design it" or "audit it" has nothing to build.
  if (work.length === 0) return { planning, sprints, reviews };
  const design = planning.length > 0 ? planning : [add('design', [])];
  const split = sprintCount({ planning, sprints, reviews }) < SPRINTS.least ? sprints.flatMap(halves) : sprints;
  const gated = split.map((sprint) => ({ ...sprint, gate: sprint.gate ?? add('gate', sprint.work) }));
  const lastGate = gated.slice(-1).map(({ gate }) => gate);
  return {
    planning: design,
    sprints: gated,
    reviews: reviews.length > 0 ? reviews : [add('review', [...work, ...lastGate])],
  };
}

/** Cut between two waves, so that steps which could run at once still do. Work of one wave stays one sprint. */
function halves({ work, gate }: Sprint): Sprint[] {
  const waves = new Map<string, number>();
  for (const { id, dependsOn } of work) {
    waves.set(id, 1 + dependsOn.reduce((most, other) => Math.max(most, waves.get(other) ?? 0), 0));
  }
  const middle = Math.ceil(Math.max(0, ...waves.values()) / 2);
  const isEarly = ({ id }: PlannedStep): boolean => (waves.get(id) ?? 0) <= middle;
  if (work.every(isEarly)) return [{ work, gate }];
  return [{ work: work.filter(isEarly) }, { work: work.filter((step) => !isEarly(step)), gate }];
}
