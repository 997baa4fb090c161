import type { Agent } from '../../core/catalog/agent.ts';
import { digestOf } from '../../core/digest.ts';
import type { Environment } from '../../core/environment.ts';
import { withoutCredentials } from '../../core/rerun/services.ts';
import { StepFailure } from '../attempt.ts';
import { resolveEndpoint } from './endpoint.ts';

/** A digest of what decides which model answers for the agent. Undefined where it has no server, or can't be used. */
export function modelDigest(agent: Agent, env: Environment): string | undefined {
  if (agent.type === 'echo' || agent.command !== undefined) return undefined;
  try {
    const { baseUrl, query, model } = resolveEndpoint(agent, env);
    return digestOf(JSON.stringify([withoutCredentials(baseUrl + query), model]));
  } catch (error) {
    if (error instanceof StepFailure) return undefined;
    throw error;
  }
}
