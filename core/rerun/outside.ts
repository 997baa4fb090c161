import { providerOf } from '../catalog/agent.ts';
import type { Catalog, CatalogAgent } from '../catalog/catalog.ts';
import type { Difference } from '../run/reuse.ts';
import type { StepState } from '../run/run.ts';
import type { Side } from './ingredient.ts';
import { agentsAtWork, runsCommands } from './recipe.ts';
import { mcpService, modelService } from './services.ts';

/** Gives today's digest of a server, as a worker would record it, or nothing where that can't be found out. */
export interface ServiceLookup {
  model(agent: CatalogAgent): string | undefined;
  mcp(server: string, catalog: Catalog): Promise<string | undefined>;
}

export interface OutsideCheck {
  differences: Difference[];
  /** What may have changed unseen, each as the end of a sentence. */
  unchecked: string[];
}

/**
 * Compares what a past result depended on outside its log and its catalog. A controller has no `lookup`, since it
 * reads no tenant's Secret.
 */
export async function checkOutside(past: StepState, now: Side, lookup?: ServiceLookup): Promise<OutsideCheck> {
  const { step, services } = past;
  const check: OutsideCheck = { differences: [], unchecked: [] };
  const agents = agentsAtWork(step, now, past);
  for (const agent of agents) {
    const { id: name, command, baseUrl } = agent;
    if (command !== undefined) check.unchecked.push(`which program and model the coding agent "${name}" runs`);
    const before = services?.[modelService(name)];
    // A worker records each agent whose address is usable. An earlier release recorded none.
    if (command !== undefined || providerOf(agent) === 'echo' || (services && !before)) continue;
    const today = before && lookup?.model(agent);
    if (today && today !== before) {
      check.differences.push({
        reason: 'AgentChanged',
        name,
        message: `the address or the model of agent "${name}" changed`,
      });
    } else if (!today && (!baseUrl?.trim() || baseUrl === 'workflow')) {
      check.unchecked.push(
        `the address of the model of agent "${name}", which a variable such as OPENAI_BASE_URL can set`,
      );
    }
  }
  for (const name of step.spec.mcpProviders) {
    const before = services?.[mcpService(name)];
    const today = before && (await lookup?.mcp(name, now.catalog));
    if (!today) check.unchecked.push(`the address, version and tools of the MCP server "${name}"`);
    else if (today !== before) {
      const message = `the address, version or tools of MCP server "${name}" changed`;
      check.differences.push({ reason: 'McpProviderChanged', name, message });
    }
  }
  for (const id of [...step.spec.skills, ...step.spec.skillsOnDemand]) {
    const { requiredEnv = [], requiredEnvAny = [] } = now.catalog.skills.get(id)?.gates ?? {};
    if (requiredEnv.length + requiredEnvAny.length > 0)
      check.unchecked.push(`the variables that skill "${id}" requires`);
  }
  if (runsCommands(step)) check.unchecked.push('the variables, Secrets, programs and servers that commands use');
  return check;
}

const UNCHECKED = 'the rerun reuses results, here and maybe in other steps, without checking ';

export function uncheckedWarning(what: string): string {
  return `${UNCHECKED}${what}. After a change to that, force the steps with --from.`;
}

export function isUncheckedWarning(warning: string): boolean {
  return warning.includes(UNCHECKED);
}
