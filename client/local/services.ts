import type { Catalog, CatalogAgent } from '../../core/catalog/catalog.ts';
import type { Environment } from '../../core/environment.ts';
import type { ServiceLookup } from '../../engine/reuse/external.ts';
import { digestModelIdentity, PROVIDER_KEY_VARIABLES } from '../../worker/models/providers.ts';

/** Identifies the model and MCP servers that a local worker would use. Each MCP server is probed once. */
export function createLocalServiceLookup(env: Environment, signal: AbortSignal): ServiceLookup {
  const probes = new Map<string, Promise<string | undefined>>();
  const probe = async (id: string, catalog: Catalog): Promise<string | undefined> => {
    const server = catalog.mcpServers.get(id);
    // A stdio server is not probed, because only a step's tool runner may start a program.
    if (server?.transport.kind !== 'http') return undefined;
    return (await import('../../worker/mcp/probe.ts')).probeMcpServer(server, catalog, env, signal);
  };
  return {
    model: (agent) => digestModelIdentity(agent, withPlaceholderKeys(agent, env)),
    mcp(id, catalog) {
      const digest = probes.get(id) ?? probe(id, catalog);
      probes.set(id, digest);
      return digest;
    },
  };
}

/** A reused step needs no key, and a missing key must not hide a changed URL. */
function withPlaceholderKeys({ apiKeyEnv }: CatalogAgent, env: Environment): Environment {
  const names = [...PROVIDER_KEY_VARIABLES, ...(apiKeyEnv ? [apiKeyEnv] : [])];
  return { ...env, ...Object.fromEntries(names.map((name) => [name, 'unused'])) };
}
