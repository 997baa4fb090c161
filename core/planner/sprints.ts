import { formatCount } from '../text.ts';
import { quoteModelText, type PlanDraft, type PlanStepKind } from './draft.ts';
import { createIdAllocator, type PlannedStep } from './plan.ts';

export const SPRINT_RANGE = { min: 2, max: 4 } as const;

interface Sprint {
  work: PlannedStep[];
  /** Only the last sprint can lack one. */
  gate?: PlannedStep;
}

/** A plan's steps, grouped by stage. Each list is in dependency order. */
interface Stages {
  planning: PlannedStep[];
  sprints: Sprint[];
  reviews: PlannedStep[];
}

interface StructuredPlan {
  steps: PlannedStep[];
  warnings: string[];
  /** A defect that was repaired here, but that the model could fix better. */
  improvement?: string;
}

/** The steps that are added to a complex plan that lacks them. */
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

type StepsById = ReadonlyMap<string, PlannedStep>;
type AddStep = (name: keyof typeof DEFAULT_STEPS, after: readonly PlannedStep[]) => PlannedStep;

/**
 * Orders a plan so that planning comes first, gates block later work and review comes last. Missing stages are added to
 * a complex plan. A plan that is not complex and gives no step a kind is unchanged. The graph must be acyclic.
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
  const sprints = formatCount(countSprints(complete), 'sprint');
  if (!isWellSplit(complete)) warnings.push(`The plan is complex, and runs as ${sprints}.`);
  const improvement =
    `the goal is complex, so it needs ${SPRINT_RANGE.min} to ${SPRINT_RANGE.max} sprints, and this plan has ${countSprints(stages)}. ` +
    'End each sprint with a step of kind "gate", begin with one of kind "plan", and end with one of kind "review".';
  warnings.push(...ordered.warnings);
  return { steps: ordered.steps, warnings, ...(!isWellSplit(stages) && { improvement }) };
}

const countSprints = ({ sprints }: Stages): number => sprints.filter(({ work }) => work.length > 0).length;

const isWellSplit = (stages: Stages): boolean =>
  countSprints(stages) >= SPRINT_RANGE.min && countSprints(stages) <= SPRINT_RANGE.max;

function addMissingStages(stages: Stages, add: AddStep): Stages {
  const { planning, sprints } = stages;
  const work = sprints.flatMap((sprint) => sprint.work);
  // A goal such as "design it" or "audit it" has nothing to build.
  if (work.length === 0) return stages;
  const design = planning.length > 0 ? planning : [add('design', [])];
  const split = countSprints(stages) < SPRINT_RANGE.min ? sprints.flatMap(splitSprint) : sprints;
  const gated = split.map((sprint) => ({ ...sprint, gate: sprint.gate ?? add('gate', sprint.work) }));
  const lastGate = gated.slice(-1).map(({ gate }) => gate);
  const reviews = stages.reviews.length > 0 ? stages.reviews : [add('review', [...work, ...lastGate])];
  return { planning: design, sprints: gated, reviews };
}

/** Splits between two waves, so that parallel steps stay parallel. A sprint with only one wave is not split. */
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

/** Groups the steps of an acyclic graph by kind. No step depends on a step of a later stage. */
function groupIntoStages(steps: readonly PlannedStep[], kinds: ReadonlyMap<string, PlanStepKind>): Stages {
  const byId = new Map(steps.map((step) => [step.id, step]));
  const ordered = sortTopologically(steps, byId, new Set());
  const planning = new Set<string>();
  for (const { id, dependsOn } of ordered) {
    // A planning step that depends on build work belongs to a sprint.
    if (kinds.get(id) === 'plan' && dependsOn.every((other) => planning.has(other))) planning.add(id);
  }
  const builtOn = new Set<string>();
  const reviews = new Set<string>();
  for (const { id, dependsOn } of ordered.toReversed()) {
    // A review that later work depends on belongs to a sprint too.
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

/** A step belongs to the first gate that depends on it, or else to the next gate in the list. */
function groupIntoSprints(steps: readonly PlannedStep[]): Sprint[] {
  const byId = new Map(steps.map((step) => [step.id, step]));
  const gates = steps.filter(({ gate }) => gate);
  const seen = new Set<string>();
  const numbers = new Map<string, number>();
  for (const [at, gate] of gates.entries())
    for (const { id } of sortTopologically([gate], byId, seen)) numbers.set(id, at);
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

/** Returns the steps in order, each preceded by its ancestors that are not in `seen`. It is not recursive. */
function sortTopologically(steps: readonly PlannedStep[], byId: StepsById, seen: Set<string>): PlannedStep[] {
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

/** Flattens the stages, adding dependencies so that each stage starts only after the previous one has ended. */
function linkStages({ planning, sprints, reviews }: Stages): { steps: PlannedStep[]; warnings: string[] } {
  const stages = [planning, ...sprints.flatMap(({ work, gate }) => [work, gate ? [gate] : []]), reviews];
  const warnings: string[] = [];
  let ends: string[] = [];
  const steps = stages.flatMap((stage) => {
    if (stage.length === 0) return [];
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
