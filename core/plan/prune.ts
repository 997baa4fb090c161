import type { Offer, Planning } from './offer.ts';
import type { PlannedStep } from './plan.ts';

export interface Pruned {
  steps: PlannedStep[];
  warnings: string[];
}

/** Takes from a plan the skills that have nothing to do with the goal, and adds those that fit if none remains. */
export function pruneSkills(planned: readonly PlannedStep[], planning: Planning, offer: Offer): Pruned {
  const { goal, catalog, router } = planning;
  const fitsGoal = new Set(offer.matches.map(({ id }) => id));
  const nearGoal = router.related(goal);
  const warnings: string[] = [];

  const steps = planned.map((step) => {
    const doubtful = (step.skills ?? []).filter((id) => !fitsGoal.has(id));
    const nearStep = doubtful.length > 0 ? router.related(step.description) : new Set();
    // An author's keywords say which goals a skill is for. Without them, the planner's judgement gets more trust.
    const pruned = doubtful.filter((id) => {
      const hasKeywords = Boolean(catalog.skills.get(id)?.keywords.length);
      if (!hasKeywords && (nearGoal.has(id) || nearStep.has(id))) return false;
      const why = hasKeywords ? 'its keywords miss the goal' : 'it has nothing in common with the goal or the step';
      warnings.push(`The skill "${id}" was pruned from the planned step "${step.id}": ${why}.`);
      return true;
    });
    return withSkills(
      step,
      (step.skills ?? []).filter((id) => !pruned.includes(id)),
    );
  });
  if (steps.some(({ skills }) => skills)) return { steps, warnings };
  const added = addMatching(steps, planning, offer);
  return { steps: added.steps, warnings: [...warnings, ...added.warnings] };
}

/** Each goes to the steps that touch its subject, or to all where none does. */
function addMatching(steps: readonly PlannedStep[], { goal, router }: Planning, offer: Offer): Pruned {
  const usable = new Set(offer.matches.map(({ id }) => id));
  const matches = router.choose(goal).filter(({ id }) => usable.has(id));
  if (matches.length === 0) return { steps: [...steps], warnings: [] };

  const subjects = steps.map((step) => ({ step, related: router.related(step.description) }));
  const additions = matches.map((match) => {
    const touching = subjects.filter(({ related }) => related.has(match.id)).map(({ step }) => step);
    return { ...match, to: new Set(touching.length > 0 ? touching : steps) };
  });
  return {
    steps: steps.map((step) =>
      withSkills(
        step,
        additions.filter(({ to }) => to.has(step)).map(({ id }) => id),
      ),
    ),
    warnings: additions.map(({ id, why, to }) => {
      const where = to.size === steps.length ? 'every step' : Array.from(to, (step) => `"${step.id}"`).join(', ');
      return `The plan had no skill, so "${id}" was added to ${where}: ${why}.`;
    }),
  };
}

/** The planner never sees the Workflow's default skills, so its empty list must not switch them off. */
function withSkills(step: PlannedStep, skills: string[]): PlannedStep {
  return { ...step, skills: skills.length > 0 ? skills : undefined };
}
