import type { Agent } from '../../core/catalog/agent.ts';
import type { Environment } from '../../core/environment.ts';
import type { OpenApi } from './api.ts';
import type { Pace } from './backoff.ts';
import { openApi as openChat } from './chat.ts';
import { echoModel } from './echo.ts';
import { resolveEndpoint, type Endpoint } from './endpoint.ts';
import { FallbackModel, type Link } from './fallback.ts';
import type { Model } from './model.ts';
import { RemoteModel } from './remote.ts';

/** A worker's start is part of the gap between two steps, so it loads an SDK only to use it. */
export async function loadApi(api: Endpoint['api']): Promise<OpenApi> {
  if (api === 'chat') return openChat;
  return (await (api === 'responses' ? import('./responses.ts') : import('./anthropic.ts'))).openApi;
}

/**
 * The model of an agent, followed by those of its fallbacks. It sends nothing yet, and fails at once where any of them
 * lacks a key or an address: an outage is too late to learn that.
 */
export async function openModel(
  agent: Agent,
  env: Environment,
  { fallbacks = [], pace }: { fallbacks?: readonly Agent[]; pace?: Partial<Pace> } = {},
): Promise<Model> {
  const linkOf = (each: Agent): Link => {
    if (each.type === 'echo') return { agent: each.id, open: () => Promise.resolve(echoModel) };
    const endpoint = resolveEndpoint(each, env);
    return { agent: each.id, open: async () => new RemoteModel(each, endpoint, await loadApi(endpoint.api), pace) };
  };
  const [first, rest] = [linkOf(agent), fallbacks.map(linkOf)];
  return rest.length === 0 ? first.open() : new FallbackModel(await first.open(), rest);
}
