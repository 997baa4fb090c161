import { resolveProvider } from '../../core/catalog/agent.ts';
import type { Catalog, CatalogAgent } from '../../core/catalog/catalog.ts';
import type { ReuseDifference } from '../../core/run/events.ts';
import type { StepState } from '../../core/run/run.ts';
import { mcpServiceKey, modelServiceKey } from '../../core/run/services.ts';
import { findInvolvedAgents, runsCommands, type RunWithCatalog } from './cache-key.ts';

/** Returns a server's current digest, as a worker would record it, or undefined if it cannot be determined. */
export interface ServiceLookup {
  model(agent: CatalogAgent): string | undefined;
  mcp(server: string, catalog: Catalog): Promise<string | undefined>;
}

export interface ExternalCheck {
  differences: ReuseDifference[];
  /** What may have changed without being detected, each as a noun phrase. */
  unchecked: string[];
}

/** Checks what a result used outside its log and catalog. The controller reads no Secrets, so it has no `lookup`. */
export async function checkExternalServices(
  past: StepState,
  now: RunWithCatalog,
  lookup?: ServiceLookup,
): Promise<ExternalCheck> {
  const { step, services } = past;
  const differences: ReuseDifference[] = [];
  const unchecked: string[] = [];
  for (const agent of findInvolvedAgents(step, now, past)) {
    const { id: name, command, baseUrl } = agent;
    if (command !== undefined) unchecked.push(`which program and model the coding agent "${name}" runs`);
    const before = services?.[modelServiceKey(name)];
    // A worker records every agent that has a usable address. Earlier releases recorded none.
    if (command !== undefined || resolveProvider(agent) === 'echo' || (services && !before)) continue;
    const current = before && lookup?.model(agent);
    if (current && current !== before) {
      const message = `the address or the model of agent "${name}" changed`;
      differences.push({ reason: 'AgentChanged', name, message });
    } else if (!current && (!baseUrl?.trim() || baseUrl === 'workflow')) {
      unchecked.push(`the address of the model of agent "${name}", which a variable such as OPENAI_BASE_URL can set`);
    }
  }
  for (const name of step.spec.mcpProviders) {
    const before = services?.[mcpServiceKey(name)];
    const current = before && (await lookup?.mcp(name, now.catalog));
    if (!current) unchecked.push(`the address, version and tools of the MCP server "${name}"`);
    else if (current !== before) {
      const message = `the address, version or tools of MCP server "${name}" changed`;
      differences.push({ reason: 'McpProviderChanged', name, message });
    }
  }
  for (const id of [...step.spec.skills, ...step.spec.skillsOnDemand]) {
    const { requiredEnv = [], requiredEnvAny = [] } = now.catalog.skills.get(id)?.gates ?? {};
    if (requiredEnv.length + requiredEnvAny.length > 0) unchecked.push(`the variables that skill "${id}" requires`);
  }
  if (runsCommands(step)) unchecked.push('the variables, Secrets, programs and servers that commands use');
  return { differences, unchecked };
}

const UNCHECKED = 'the rerun reuses results, here and maybe in other steps, without checking ';

export function formatUncheckedWarning(what: string): string {
  return `${UNCHECKED}${what}. After a change to that, force the steps with --from.`;
}

export function isUncheckedWarning(warning: string): boolean {
  return warning.includes(UNCHECKED);
}
