import { findCallableAgents } from '../../core/api/step.ts';
import type { CatalogAgent } from '../../core/catalog/catalog.ts';
import { modelServiceKey } from '../../core/run/services.ts';
import type { Attempt, StepResult } from '../attempt/attempt.ts';
import { createModelOpener, getStepAgent, openMountedCatalog, type StepContext } from '../context/step-context.ts';
import { digestModelIdentity } from '../models/providers.ts';
import { withMask } from '../redact/attempt.ts';
import { AgentKeys, getAttemptSecrets } from '../redact/known-secrets.ts';
import { Mask } from '../redact/mask.ts';
import { runAgentStep } from './agent.ts';

/** Executes one attempt. Rejects with a StepFailure, a StepPause or the signal's reason. Anything else is a crash. */
export async function executeStep(unmasked: Attempt, openCatalog = openMountedCatalog): Promise<StepResult> {
  const mask = new Mask(getAttemptSecrets(unmasked));
  const services: StepContext['services'] = {};
  const result = await withMask(unmasked, mask, (attempt) => dispatch(attempt, { mask, services }, openCatalog));
  return Object.keys(services).length > 0 ? { ...result, services } : result;
}

/** Worker startup adds to the latency between steps, so each step kind loads only its own code. */
async function dispatch(
  attempt: Attempt,
  { mask, services }: Pick<StepContext, 'mask' | 'services'>,
  openCatalog: typeof openMountedCatalog,
): Promise<StepResult> {
  const { spec, work } = attempt.assignment.step;
  const openContext = (): StepContext => {
    const catalog = openCatalog(spec.catalog, attempt.env);
    const keys = new AgentKeys(catalog, attempt.env);
    mask.add(keys.values());
    return { attempt, catalog, mask, keys, services, openAgentModel: createModelOpener(attempt, catalog) };
  };
  switch (work.kind) {
    case 'agent': {
      const context = openContext();
      const agent = prepareAgents(context);
      if (agent.command === undefined) return runAgentStep(context, await context.openAgentModel(agent.id));
      return (await import('./coding-agent.ts')).runCodingAgent(context, agent.command);
    }
    case 'script': {
      const context = openContext();
      return (await import('./script.ts')).runScriptStep(context, work);
    }
    case 'plan': {
      const context = openContext();
      const model = await context.openAgentModel(prepareAgents(context).id);
      return (await import('./plan.ts')).runPlanStep(attempt, context.catalog, model);
    }
    case 'checkout':
      return (await import('./checkout.ts')).runCheckoutStep(attempt);
    case 'patch':
      return (await import('./patch.ts')).runPatchStep(attempt);
    case 'approval':
      throw new Error(`Step "${spec.id}" is an approval, which no worker runs.`);
  }
}

/**
 * Records the model of every agent that the step can call, and returns the step's own agent. They are recorded up front
 * because an attempt that resumes from a checkpoint may not call an agent whose reply is part of the result.
 */
function prepareAgents({ attempt, catalog, services }: StepContext): CatalogAgent {
  const { step } = attempt.assignment;
  for (const id of findCallableAgents([step], catalog)) {
    const agent = catalog.agents.get(id);
    const digest = agent && digestModelIdentity(agent, attempt.env);
    if (digest) services[modelServiceKey(id)] = digest;
  }
  return getStepAgent(attempt, catalog, step.spec.agent ?? '');
}
