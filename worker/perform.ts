import type { Agent } from '../core/catalog/agent.ts';
import type { Catalog } from '../core/catalog/catalog.ts';
import { modelService } from '../core/rerun/services.ts';
import { agentsOf } from '../core/workflow/roster.ts';
import { mountedCatalog } from './agent/mounted-catalog.ts';
import { runAgent } from './agent/run-agent.ts';
import { StepFailure, type Attempt, type Result } from './attempt.ts';
import { AgentKeys } from './mask/agent-keys.ts';
import { withMask } from './mask/attempt.ts';
import { secretsFor } from './mask/known.ts';
import { Mask } from './mask/mask.ts';
import { modelDigest } from './models/identity.ts';
import type { Model } from './models/model.ts';
import { openModel } from './models/open.ts';
import type { Setting } from './setting.ts';

/** Does the work of one attempt. It rejects with a StepFailure, with the signal's reason, or by a crash. */
export async function perform(given: Attempt, openCatalog = mountedCatalog): Promise<Result> {
  const mask = new Mask(secretsFor(given));
  const services: Setting['services'] = {};
  const result = await withMask(given, mask, (attempt) => dispatch(attempt, { mask, services }, openCatalog));
  return Object.keys(services).length > 0 ? { ...result, services } : result;
}

/** A worker's start is part of the gap between two steps, so each kind of work loads only its own code. */
async function dispatch(
  attempt: Attempt,
  { mask, services }: Pick<Setting, 'mask' | 'services'>,
  openCatalog: typeof mountedCatalog,
): Promise<Result> {
  const { spec, work } = attempt.assignment.step;
  if (work.kind === 'checkout') return (await import('./workspace/checkout.ts')).checkOut(attempt);
  if (work.kind === 'patch') return (await import('./workspace/patch.ts')).runPatch(attempt);

  const catalog = openCatalog(spec.catalog, attempt.env);
  const keys = new AgentKeys(catalog, attempt.env);
  mask.add(keys.values());
  const setting: Setting = {
    attempt,
    catalog,
    mask,
    keys,
    services,
    openAgent: agentOpener(attempt, catalog),
  };
  if (work.kind === 'script') return (await import('./commands/script.ts')).runScript(setting, work);

  // An attempt that goes on from a checkpoint may not call an agent whose reply is part of the result.
  for (const id of agentsOf([attempt.assignment.step], catalog)) {
    const each = catalog.agents.get(id);
    const digest = each && modelDigest(each, attempt.env);
    if (digest) services[modelService(id)] = digest;
  }
  const agent = agentOf(attempt, catalog, spec.agent ?? '');
  if (work.kind === 'agent' && agent.command !== undefined) {
    return (await import('./commands/coding-agent.ts')).runCodingAgent(setting, agent.command);
  }
  const model = await setting.openAgent(agent.id);
  if (work.kind === 'agent') return runAgent(setting, model);
  return (await import('./planner/plan-goal.ts')).planGoal(attempt, catalog, model);
}

function agentOpener(attempt: Attempt, catalog: Catalog): Setting['openAgent'] {
  const opened = new Map<string, Promise<Model>>();
  const open = async (id: string): Promise<Model> => {
    const agent = agentOf(attempt, catalog, id);
    const fallbacks: Agent[] = [];
    for (let next = agent.fallback; next !== undefined; next = fallbacks.at(-1)?.fallback) {
      const fallback = agentOf(attempt, catalog, next);
      if (fallback === agent || fallbacks.includes(fallback)) break;
      fallbacks.push(fallback);
    }
    return openModel(agent, attempt.env, { fallbacks });
  };
  return (id) => {
    const model = opened.get(id) ?? open(id);
    opened.set(id, model);
    return model;
  };
}

function agentOf(attempt: Attempt, catalog: Catalog, name: string): Agent {
  const { id } = attempt.assignment.step.spec;
  const agent = catalog.agents.get(name);
  if (agent) return agent;
  throw StepFailure.lasting('UnknownAgent', `Step "${id}" names the agent "${name}", which its catalog lacks.`);
}
