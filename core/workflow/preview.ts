import type { Catalog } from '../catalog/catalog.ts';
import type { Environment } from '../environment.ts';
import { makeOffer } from '../plan/offer.ts';
import type { Planning } from '../plan/offer.ts';
import { planRequest } from '../plan/request.ts';
import { composePrompt, GatedSkillError } from '../prompt/compose.ts';
import { createRouter } from '../routing/router.ts';
import type { Prompt } from '../run/transcript.ts';
import { fillInputs } from './placeholders.ts';
import type { Step, Work } from './step.ts';

/** What a worker would have: the opened snapshot, the run's inputs and its own variables. */
export interface Surroundings {
  catalog: Catalog;
  inputs: Record<string, string>;
  env: Environment;
}

/** A step's first prompt, or why its worker would fail before it had one. */
export type Preview = { warnings: string[] } & ({ prompt: Prompt } | { error: string });

/** Composes as a worker does, with a stand-in for each dependency's output. */
export function previewStep(step: Step, surroundings: Surroundings): Preview {
  if (step.work.kind === 'plan') return previewPlanning(step.spec.agent ?? '', step.work, surroundings);
  const dependencies = step.dependsOn.map((id) => ({ id, output: `<the output of step ${id}>` }));
  try {
    const { prompt, warnings } = composePrompt({ ...surroundings, step, dependencies, failures: [] });
    return { prompt, warnings };
  } catch (error) {
    if (error instanceof GatedSkillError) return { error: error.message, warnings: [] };
    throw error;
  }
}

function previewPlanning(agent: string, work: Extract<Work, { kind: 'plan' }>, surroundings: Surroundings): Preview {
  const { catalog, inputs } = surroundings;
  const planner = catalog.agents.get(agent);
  if (!planner) throw new Error(`the snapshot lacks the planner "${agent}"`);
  const planning: Planning = {
    ...surroundings,
    goal: fillInputs(work.goal, inputs),
    writtenGoal: work.goal,
    router: createRouter(catalog),
    planner,
    defaultAgent: work.defaultAgent ?? agent,
  };
  const offer = makeOffer(planning);
  const { prompt, warnings } = planRequest(planning, offer);
  return { prompt, warnings: [...offer.warnings, ...warnings] };
}
