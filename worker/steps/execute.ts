import { findCallableAgents } from '../../core/api/step.ts';
import { modelServiceKey } from '../../core/run/services.ts';
import type { Attempt, StepResult } from '../attempt/attempt.ts';
import { createModelOpener, getStepAgent, openMountedCatalog, type StepContext } from '../context/step-context.ts';
import { digestModelIdentity } from '../models/providers.ts';
import { withMask } from '../redact/attempt.ts';
import { AgentKeys, getAttemptSecrets } from '../redact/known-secrets.ts';
import { Mask } from '../redact/mask.ts';
import { runAgentStep } from './agent.ts';

/**
 * Executes one attempt at a step. Rejects with a StepFailure, a StepPause or the signal's reason. Any other error is a
 * crash.
 */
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
  if (work.kind === 'checkout') return (await import('./checkout.ts')).runCheckoutStep(attempt);
  if (work.kind === 'patch') return (await import('./patch.ts')).runPatchStep(attempt);

  const catalog = openCatalog(spec.catalog, attempt.env);
  const keys = new AgentKeys(catalog, attempt.env);
  mask.add(keys.values());
  const context: StepContext = {
    attempt,
    catalog,
    mask,
    keys,
    services,
    openAgentModel: createModelOpener(attempt, catalog),
  };
  if (work.kind === 'script') return (await import('./script.ts')).runScriptStep(context, work);

  // Record every agent now: a resumed attempt may never call an agent whose earlier reply is part of the result.
  for (const id of findCallableAgents([attempt.assignment.step], catalog)) {
    const each = catalog.agents.get(id);
    const digest = each && digestModelIdentity(each, attempt.env);
    if (digest) services[modelServiceKey(id)] = digest;
  }
  const agent = getStepAgent(attempt, catalog, spec.agent ?? '');
  if (work.kind === 'agent' && agent.command !== undefined) {
    return (await import('./coding-agent.ts')).runCodingAgent(context, agent.command);
  }
  const model = await context.openAgentModel(agent.id);
  if (work.kind === 'agent') return runAgentStep(context, model);
  return (await import('./plan.ts')).runPlanStep(attempt, catalog, model);
}
