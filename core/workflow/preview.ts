import { getKindInfo } from '../api/step-kinds.ts';
import { CHECKOUT_STEP, type Step, type PlanWork } from '../api/step.ts';
import type { Catalog } from '../catalog/catalog.ts';
import type { Environment } from '../environment.ts';
import { buildPlannerOffer, createPlanningContext } from '../planner/offer.ts';
import { buildPlanRequest } from '../planner/request.ts';
import { composePrompt } from '../prompt/compose.ts';
import { GatedSkillError } from '../prompt/skills.ts';
import type { Prompt } from '../run/transcript.ts';
import type { ExpandedWorkflow } from './expand.ts';

/** What a worker would have: the catalog snapshot, the run's inputs and the environment. */
interface PreviewContext {
  catalog: Catalog;
  inputs: Record<string, string>;
  env: Environment;
}

/** A step's first prompt, its script, or the error that its worker would report before prompting. */
export type StepPreview = { warnings: string[] } & (
  { prompt: Prompt } | { script: string } | { error: string } | { approvalAlone: true }
);

/** The steps without the checkout and the patch. Adds a warning if the repository's skills are not yet known. */
export function listAuthoredSteps(workflow: ExpandedWorkflow): Pick<ExpandedWorkflow, 'steps' | 'warnings'> {
  const { steps, provisional, workspace, warnings } = workflow;
  const written = (provisional?.steps ?? steps)
    .filter((step) => getKindInfo(step).shown === 'always')
    .map((step) => ({ ...step, dependsOn: step.dependsOn.filter((id) => id !== CHECKOUT_STEP) }));
  if (!provisional) return { steps: written, warnings };
  const ids = provisional.uncheckedSkills.map((id) => `"${id}"`).join(', ');
  const effect = ids ? `these could not be checked, and are left out here: ${ids}` : 'they are not included here';
  const unknown = `the skills in the workspace's folder "${workspace?.skills}" are read only when it runs, so ${effect}.`;
  return { steps: written, warnings: [...warnings, unknown] };
}

/** Composes the prompt as a worker would, with a placeholder for each dependency's output. */
export function previewStep(step: Step, context: PreviewContext): StepPreview {
  const { spec, work } = step;
  switch (work.kind) {
    case 'agent':
      return previewTask(step, context);
    case 'plan':
      return previewPlanning(spec.agent ?? '', work, context);
    case 'script':
      return { script: work.run, warnings: [] };
    case 'approval':
      return { approvalAlone: true, warnings: [] };
    case 'checkout':
    case 'patch':
      throw new Error(`the system step "${spec.id}" has no preview`);
  }
}

function previewTask(step: Step, context: PreviewContext): StepPreview {
  const shown = step.dependsOn.filter((id) => !step.forEach?.reads.includes(id));
  const dependencies = shown.map((id) => ({ id, output: `<the output of step ${id}>` }));
  try {
    const { prompt, warnings } = composePrompt({ ...context, step, dependencies, failures: [] });
    return { prompt, warnings };
  } catch (error) {
    if (error instanceof GatedSkillError) return { error: error.message, warnings: [] };
    throw error;
  }
}

function previewPlanning(agent: string, work: PlanWork, context: PreviewContext): StepPreview {
  const planner = context.catalog.agents.get(agent);
  if (!planner) throw new Error(`the snapshot lacks the planner "${agent}"`);
  const planning = createPlanningContext(work, { ...context, planner });
  const offer = buildPlannerOffer(planning);
  const { prompt, warnings } = buildPlanRequest(planning, offer);
  return { prompt, warnings: [...offer.warnings, ...warnings] };
}
