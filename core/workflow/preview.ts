import type { Catalog } from '../catalog/catalog.ts';
import type { Environment } from '../environment.ts';
import { makeOffer, planningOf } from '../plan/offer.ts';
import { planRequest } from '../plan/request.ts';
import { composePrompt, GatedSkillError } from '../prompt/compose.ts';
import type { Prompt } from '../run/transcript.ts';
import type { Materialized } from './materialize.ts';
import { CHECKOUT_STEP, isTask } from './step.ts';
import type { Step, Work } from './step.ts';

/** What a worker would have: the opened snapshot, the run's inputs and its own variables. */
export interface Surroundings {
  catalog: Catalog;
  inputs: Record<string, string>;
  env: Environment;
}

/** A step's first prompt or its script, or why its worker would fail before it had one. */
export type Preview = { warnings: string[] } & (
  { prompt: Prompt } | { script: string } | { error: string } | { approvalAlone: true }
);

/** A run as its author wrote it, without the checkout and the patch, and with a warning of what can't be known yet. */
export function asWritten({ steps, foreseen, workspace, warnings }: Materialized): {
  steps: Step[];
  warnings: string[];
} {
  const written = (foreseen?.steps ?? steps)
    .filter((step) => isTask(step) || step.work.kind === 'plan')
    .map((step) => ({ ...step, dependsOn: step.dependsOn.filter((id) => id !== CHECKOUT_STEP) }));
  if (!foreseen) return { steps: written, warnings };
  const ids = foreseen.uncheckedSkills.map((id) => `"${id}"`).join(', ');
  const effect = ids ? `these could not be checked, and are left out here: ${ids}` : 'they play no part here';
  const unknown = `the skills in the workspace's folder "${workspace?.skills}" are read only when it runs, so ${effect}.`;
  return { steps: written, warnings: [...warnings, unknown] };
}

/** Composes as a worker does, with a stand-in for each dependency's output. */
export function previewStep(step: Step, surroundings: Surroundings): Preview {
  if (step.work.kind === 'plan') return previewPlanning(step.spec.agent ?? '', step.work, surroundings);
  if (step.work.kind === 'script') return { script: step.work.run, warnings: [] };
  if (step.work.kind === 'approval') return { approvalAlone: true, warnings: [] };
  const shown = step.dependsOn.filter((id) => !step.forEach?.reads.includes(id));
  const dependencies = shown.map((id) => ({ id, output: `<the output of step ${id}>` }));
  try {
    const { prompt, warnings } = composePrompt({ ...surroundings, step, dependencies, failures: [] });
    return { prompt, warnings };
  } catch (error) {
    if (error instanceof GatedSkillError) return { error: error.message, warnings: [] };
    throw error;
  }
}

function previewPlanning(agent: string, work: Extract<Work, { kind: 'plan' }>, surroundings: Surroundings): Preview {
  const planner = surroundings.catalog.agents.get(agent);
  if (!planner) throw new Error(`the snapshot lacks the planner "${agent}"`);
  const planning = planningOf(work, { ...surroundings, planner });
  const offer = makeOffer(planning);
  const { prompt, warnings } = planRequest(planning, offer);
  return { prompt, warnings: [...offer.warnings, ...warnings] };
}
