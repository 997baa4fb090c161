import { formatCount } from '../text.ts';
import { quoteModelText, type PlanDraft, type PlanStepKind } from './draft.ts';
import { createIdAllocator, type PlannedStep } from './plan.ts';

export const SPRINT_RANGE = { min: 2, most: 4 } as const;

export interface StructuredPlan {
  steps: PlannedStep[];
  warnings: string[];
  /** What the model could mend better than it was mended here. */
  improvement?: string;
}

/** The steps that are added where a complex plan lacks them. */
const DEFAULT_STEPS = {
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

type AddStep = (name: keyof typeof DEFAULT_STEPS, after: readonly PlannedStep[]) => PlannedStep;

/**
 * Makes planning come first, gates hold later work back, and review come last. A complex plan also gets whichever of
 * these it lacks. A plan that marks no step and is not complex stays as it is. The graph must have no cycle.
 */
export function structurePlan({ steps, kinds, isComplex }: PlanDraft): StructuredPlan {
  if (!isComplex && kinds.size === 0) return { steps, warnings: [] };
  const stages = groupIntoStages(steps, kinds);
  if (!isComplex) return linkStages(stages);

  const warnings: string[] = [];
  const allocateId = createIdAllocator(steps);
  const add: AddStep = (name, after) => {
    const id = allocateId(name);
    warnings.push(`The plan is complex and lacked a ${name} step, so "${id}" was added.`);
    return { id, dependsOn: after.map((step) => step.id), ...DEFAULT_STEPS[name] };
  };
  const complete = addMissingStages(stages, add);
  const ordered = linkStages(complete);
  if (!isWellSplit(complete))
    warnings.push(`The plan is complex, and runs as ${formatCount(countSprints(complete), 'sprint')}.`);
  const improvement =
    `the goal is complex, so it needs ${SPRINT_RANGE.min} to ${SPRINT_RANGE.most} sprints, and this plan has ${countSprints(stages)}. ` +
    'End each sprint with a step of kind "gate", begin with one of kind "plan", and end with one of kind "review".';
  return {
    steps: ordered.steps,
    warnings: [...warnings, ...ordered.warnings],
    ...(!isWellSplit(stages) && { improvement }),
  };
}

const countSprints = ({ sprints }: Stages): number => sprints.filter(({ work }) => work.length > 0).length;

const isWellSplit = (stages: Stages): boolean =>
  countSprints(stages) >= SPRINT_RANGE.min && countSprints(stages) <= SPRINT_RANGE.most;

function addMissingStages({ planning, sprints, reviews }: Stages, add: AddStep): Stages {
  const work = sprints.flatMap((sprint) => sprint.work);
  // A goal such as "design it" or "audit it" has nothing to build.
  if (work.length === 0) return { planning, sprints, reviews };
  const design = planning.length > 0 ? planning : [add('design', [])];
  const split =
    countSprints({ planning, sprints, reviews }) < SPRINT_RANGE.min ? sprints.flatMap(splitSprint) : sprints;
  const gated = split.map((sprint) => ({ ...sprint, gate: sprint.gate ?? add('gate', sprint.work) }));
  const lastGate = gated.slice(-1).map(({ gate }) => gate);
  return {
    planning: design,
    sprints: gated,
    reviews: reviews.length > 0 ? reviews : [add('review', [...work, ...lastGate])],
  };
}

/** Cut between two waves, so that steps which could run at once still do. Work of one wave stays one sprint. */
function splitSprint({ work, gate }: Sprint): Sprint[] {
  const waves = new Map<string, number>();
  for (const { id, dependsOn } of work) {
    waves.set(id, 1 + dependsOn.reduce((max, other) => Math.max(max, waves.get(other) ?? 0), 0));
  }
  const middle = Math.ceil(Math.max(0, ...waves.values()) / 2);
  const isEarly = ({ id }: PlannedStep): boolean => (waves.get(id) ?? 0) <= middle;
  if (work.every(isEarly)) return [{ work, gate }];
  return [{ work: work.filter(isEarly) }, { work: work.filter((step) => !isEarly(step)), gate }];
}

interface Sprint {
  work: PlannedStep[];
  /** Only the last sprint can lack one. */
  gate?: PlannedStep;
}

/** A plan's steps in the order in which they must happen. In each list, a step comes after its dependencies. */
interface Stages {
  planning: PlannedStep[];
  sprints: Sprint[];
  reviews: PlannedStep[];
}

/** Sorts the steps of a graph without cycles by their kinds. No step depends on one of a later stage. */
function groupIntoStages(steps: readonly PlannedStep[], kinds: ReadonlyMap<string, PlanStepKind>): Stages {
  const byId = new Map(steps.map((step) => [step.id, step]));
  const ordered = sortTopologically(steps, byId, new Set());
  const planning = new Set<string>();
  for (const { id, dependsOn } of ordered) {
    // What is planned from finished work belongs to a sprint.
    if (kinds.get(id) === 'plan' && dependsOn.every((other) => planning.has(other))) planning.add(id);
  }
  const builtOn = new Set<string>();
  const reviews = new Set<string>();
  for (const { id, dependsOn } of ordered.toReversed()) {
    // So does a review that later work needs.
    if (kinds.get(id) === 'review' && !builtOn.has(id)) reviews.add(id);
    else for (const other of dependsOn) builtOn.add(other);
  }
  const between = ordered.filter(({ id }) => !planning.has(id) && !reviews.has(id));
  return {
    planning: ordered.filter(({ id }) => planning.has(id)),
    sprints: groupIntoSprints(between),
    reviews: ordered.filter(({ id }) => reviews.has(id)),
  };
}

/** A step belongs to the first gate that waits for it, or else to the next gate in the list. */
function groupIntoSprints(steps: readonly PlannedStep[]): Sprint[] {
  const byId = new Map(steps.map((step) => [step.id, step]));
  const gates = steps.filter(({ gate }) => gate);
  const seen = new Set<string>();
  const numbers = new Map(
    gates.flatMap((gate, number) => sortTopologically([gate], byId, seen).map(({ id }) => [id, number] as const)),
  );
  const sprints = [...gates, undefined].map((gate): Sprint => ({ work: [], gate }));
  let passed = 0;
  for (const step of steps) {
    if (step.gate) passed += 1;
    else {
      const earliest = step.dependsOn.reduce((max, id) => Math.max(max, numbers.get(id) ?? 0), passed);
      const number = numbers.get(step.id) ?? earliest;
      numbers.set(step.id, number);
      sprints[number]?.work.push(step);
    }
  }
  return sprints.filter(({ work, gate }) => gate !== undefined || work.length > 0);
}

/** These steps in their order, each after those of its ancestors that were not `seen` before. It does not recurse. */
function sortTopologically(
  steps: readonly PlannedStep[],
  byId: ReadonlyMap<string, PlannedStep>,
  seen: Set<string>,
): PlannedStep[] {
  const ordered: PlannedStep[] = [];
  const pending = steps.toReversed().map((step) => ({ step, isOpen: false }));
  for (let next = pending.pop(); next; next = pending.pop()) {
    const { step, isOpen } = next;
    if (isOpen) ordered.push(step);
    if (seen.has(step.id)) continue;
    seen.add(step.id);
    pending.push({ step, isOpen: true });
    for (const id of step.dependsOn.toReversed()) {
      const dependency = byId.get(id);
      if (dependency) pending.push({ step: dependency, isOpen: false });
    }
  }
  return ordered;
}

/** The steps, stage by stage, with the dependencies that keep each stage from starting before the last has ended. */
function linkStages({ planning, sprints, reviews }: Stages): { steps: PlannedStep[]; warnings: string[] } {
  const stages = [planning, ...sprints.flatMap(({ work, gate }) => [work, gate ? [gate] : []]), reviews];
  const warnings: string[] = [];
  let ends: string[] = [];
  const steps = stages
    .filter((stage) => stage.length > 0)
    .flatMap((stage) => {
      const own = new Set(stage.map(({ id }) => id));
      const linked = stage.map((step) => {
        const named = new Set(step.dependsOn);
        const lacking = step.dependsOn.some((id) => own.has(id)) ? [] : ends.filter((id) => !named.has(id));
        if (lacking.length === 0) return step;
        warnings.push(`The planned step "${step.id}" was made to wait for ${quoteModelText(lacking.join(', '))}.`);
        return { ...step, dependsOn: [...step.dependsOn, ...lacking] };
      });
      const needed = new Set(stage.flatMap(({ dependsOn }) => dependsOn));
      ends = [...own].filter((id) => !needed.has(id));
      return linked;
    });
  return { steps, warnings };
}
