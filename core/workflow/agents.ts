import { misfitsOf, modelNameOf, providerOf } from '../catalog/agent.ts';
import type { AgentType } from '../catalog/agent.ts';
import type { Catalog, CatalogAgent } from '../catalog/catalog.ts';
import { agentLayer, mergeCatalogs } from '../catalog/layers.ts';
import type { Findings } from './findings.ts';
import type { WorkflowSpec } from './manifest.ts';
import type { Grants } from './step.ts';

/** The id of the agent that `spec.model` supplies where none is named. */
export const MODEL_AGENT = '_model';

/** The catalog as the run sees it: the workflow's own agents on top, and `spec.model` in every agent. */
export function withAgents(catalog: Catalog, spec: WorkflowSpec, findings: Findings): Catalog {
  const own = new Map<string, CatalogAgent>();
  for (const [index, agent] of (spec.agents ?? []).entries()) {
    if (own.has(agent.id)) findings.error(['agents', index, 'id'], `two agents have the id "${agent.id}". Rename one.`);
    for (const { field, message } of misfitsOf(agent)) findings.error(['agents', index, field], message, 'key');
    own.set(agent.id, agent);
  }
  const { model } = spec;
  if (model === undefined) return own.size > 0 ? mergeCatalogs([catalog, agentLayer([...own.values()])]) : catalog;
  const supplied = spec.defaults?.agent === undefined ? [[MODEL_AGENT, { id: MODEL_AGENT }] as const] : [];
  const all = new Map([...supplied, ...catalog.agents, ...own]);
  return mergeCatalogs([catalog, agentLayer([...all.values()].map((agent) => withModel(agent, model)))]);
}

/** The agent of a step that names none, nor inherits one. Planned steps are left to their planner's. */
export function fallbackAgent(spec: WorkflowSpec): string | undefined {
  return spec.model === undefined ? spec.planner : MODEL_AGENT;
}

/** An address and a key belong to one provider: they must not be sent to another. */
function withModel({ price, ...agent }: CatalogAgent, choice: string): CatalogAgent {
  const [type, ...name] = choice.split('/') as [AgentType, ...string[]];
  const { baseUrl: _address, apiKeyEnv: _key, model: _model, command, ...persona } = agent;
  const chosen = { type, ...(name.length > 0 && { model: name.join('/') }) };
  if (command !== undefined) {
    const warning = `Agent "${agent.id}" is a coding agent, and the model ${choice} replaces it. It has only the tools that its steps name.`;
    return { ...persona, ...chosen, warnings: [...(agent.warnings ?? []), warning] };
  }
  const sameProvider = providerOf(agent) === providerOf(chosen);
  const changed = { ...(sameProvider ? agent : persona), ...chosen };
  if (!price || (type === 'echo' && !sameProvider)) return changed;
  if (sameProvider && modelNameOf(agent) === modelNameOf(chosen)) return { ...changed, price };
  const warning = `The price of agent "${agent.id}" is that of another model, and is not used for ${choice}.`;
  return { ...changed, warnings: [...(agent.warnings ?? []), warning] };
}

/** A plan may use no shell and no coding agent that the workflow's author did not grant. */
export function grantsOf({ agents = [], defaults = {} }: WorkflowSpec): Grants {
  const named = [...agents.map(({ id }) => id), ...(defaults.agent === undefined ? [] : [defaults.agent])];
  return { agents: [...new Set(named)], shell: defaults.tools?.includes('shell') ?? false };
}
