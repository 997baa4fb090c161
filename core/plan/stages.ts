import { quote } from './draft.ts';
import type { StepKind } from './draft.ts';
import type { PlannedStep } from './plan.ts';

export interface Sprint {
  work: PlannedStep[];
  /** Only the last sprint can lack one. */
  gate?: PlannedStep;
}

/** A plan's steps in the order in which they must happen. In each list, a step comes after its dependencies. */
export interface Stages {
  planning: PlannedStep[];
  sprints: Sprint[];
  reviews: PlannedStep[];
}

/** Sorts the steps of a graph without cycles by their kinds. No step depends on one of a later stage. */
export function stagesOf(steps: readonly PlannedStep[], kinds: ReadonlyMap<string, StepKind>): Stages {
  const byId = new Map(steps.map((step) => [step.id, step]));
  const ordered = withAncestors(steps, byId, new Set());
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
    sprints: sprintsOf(between),
    reviews: ordered.filter(({ id }) => reviews.has(id)),
  };
}

/** A step belongs to the first gate that waits for it, or else to the next gate in the list. */
function sprintsOf(steps: readonly PlannedStep[]): Sprint[] {
  const byId = new Map(steps.map((step) => [step.id, step]));
  const gates = steps.filter(({ gate }) => gate);
  const seen = new Set<string>();
  const numbers = new Map(
    gates.flatMap((gate, number) => withAncestors([gate], byId, seen).map(({ id }) => [id, number] as const)),
  );
  const sprints = [...gates, undefined].map((gate): Sprint => ({ work: [], gate }));
  let passed = 0;
  for (const step of steps) {
    if (step.gate) passed += 1;
    else {
      const earliest = step.dependsOn.reduce((most, id) => Math.max(most, numbers.get(id) ?? 0), passed);
      const number = numbers.get(step.id) ?? earliest;
      numbers.set(step.id, number);
      sprints[number]?.work.push(step);
    }
  }
  return sprints.filter(({ work, gate }) => gate !== undefined || work.length > 0);
}

/** These steps in their order, each after those of its ancestors that were not `seen` before. It does not recurse. */
function withAncestors(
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
export function inOrder({ planning, sprints, reviews }: Stages): { steps: PlannedStep[]; warnings: string[] } {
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
        warnings.push(`The planned step "${step.id}" was made to wait for ${quote(lacking.join(', '))}.`);
        return { ...step, dependsOn: [...step.dependsOn, ...lacking] };
      });
      const needed = new Set(stage.flatMap(({ dependsOn }) => dependsOn));
      ends = [...own].filter((id) => !needed.has(id));
      return linked;
    });
  return { steps, warnings };
}
