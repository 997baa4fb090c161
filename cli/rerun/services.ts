import type { Catalog, CatalogAgent } from '../../core/catalog/catalog.ts';
import type { Environment } from '../../core/environment.ts';
import type { ServiceLookup } from '../../core/rerun/outside.ts';
import { KEY_VARIABLES } from '../../worker/models/endpoint.ts';
import { modelDigest } from '../../worker/models/identity.ts';

/** Finds the servers that a worker on this machine would use. Each MCP server is asked once. */
export function localServices(env: Environment, signal: AbortSignal): ServiceLookup {
  const asked = new Map<string, Promise<string | undefined>>();
  return {
    model: (agent) => modelDigest(agent, withAnyKey(agent, env)),
    mcp(id, catalog) {
      const digest = asked.get(id) ?? askServer(id, catalog, env, signal);
      asked.set(id, digest);
      return digest;
    },
  };
}

/** A step that is reused needs no key, and a missing one must not hide a new address. */
function withAnyKey({ apiKeyEnv }: CatalogAgent, env: Environment): Environment {
  const names = [...KEY_VARIABLES, ...(apiKeyEnv ? [apiKeyEnv] : [])];
  return { ...env, ...Object.fromEntries(names.map((name) => [name, 'unused'])) };
}

/** A stdio server is a program, which only a step's tool runner may start. */
async function askServer(
  id: string,
  catalog: Catalog,
  env: Environment,
  signal: AbortSignal,
): Promise<string | undefined> {
  const server = catalog.mcpServers.get(id);
  if (server?.transport.kind !== 'http') return undefined;
  return (await import('../../worker/mcp/probe.ts')).probeServer(server, catalog, env, signal);
}
