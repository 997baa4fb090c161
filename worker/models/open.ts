import type { Agent } from '../../core/catalog/agent.ts';
import type { Environment } from '../../core/environment.ts';
import type { OpenApi } from './api.ts';
import type { Pace } from './backoff.ts';
import { echoModel } from './echo.ts';
import { resolveEndpoint, type Endpoint } from './endpoint.ts';
import type { Model } from './model.ts';

/** A worker's start is part of the gap between two steps, so it loads only the client that it uses. */
const apis: Readonly<Record<Endpoint['api'], () => Promise<{ openApi: OpenApi }>>> = {
  chat: () => import('./chat.ts'),
  responses: () => import('./responses.ts'),
  anthropic: () => import('./anthropic.ts'),
};

/** An agent's model. It sends nothing yet, and fails at once where a key or an address is missing. */
export async function openModel(agent: Agent, env: Environment, pace?: Partial<Pace>): Promise<Model> {
  if (agent.type === 'echo') return echoModel;
  const endpoint = resolveEndpoint(agent, env);
  const [{ RemoteModel }, { openApi }] = await Promise.all([import('./remote.ts'), apis[endpoint.api]()]);
  return new RemoteModel(agent, endpoint, openApi, pace);
}

/** Loads what every model's client needs, and Node's `fetch`, for a worker that would otherwise only wait. */
export async function warmClients(): Promise<void> {
  await import('./remote.ts');
  void new Headers();
}
