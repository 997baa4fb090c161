import type { Catalog } from '../../core/catalog/catalog.ts';
import type { Environment } from '../../core/environment.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { listSecretNames, readSecret } from '../attempt/secrets.ts';
import { PROVIDER_KEY_VARIABLES } from '../models/providers.ts';
import { findSecrets, isPlaceholderKey } from './classify.ts';

/** The Secret that is a worker's environment, and so the only place for its settings. */
export const WORKER_SECRET = 'skillwave-env';

const cache = new WeakMap<Environment, readonly string[]>();

/** Every secret value in the worker's environment and in its mounted Secrets. */
export function findKnownSecrets(env: Environment): string[] {
  const mounted = listSecretNames(env).flatMap((secret) =>
    [...(readSecret(env, secret) ?? [])].flatMap(([key, value = '']) =>
      findSecrets(key, value, secret === WORKER_SECRET ? 'worker secret' : 'step secret'),
    ),
  );
  return [...mounted, ...Object.entries(env).flatMap(([name, value = '']) => findSecrets(name, value, 'shell'))];
}

/**
 * What to mask in an attempt. A worker's variables never change, but its mounted Secrets may, so they are read anew for
 * a step that can use them: one with commands, MCP servers or a workspace.
 */
export function getAttemptSecrets({ env, assignment: { step, workspace } }: Attempt): readonly string[] {
  const usesMounted = step.toolContainer !== undefined || step.spec.mcpProviders.length > 0 || workspace !== undefined;
  const secrets = (usesMounted ? undefined : cache.get(env)) ?? findKnownSecrets(env);
  cache.set(env, secrets);
  return secrets;
}

/** The keys of the models, which nothing that a model can execute may be given. */
export class AgentKeys {
  readonly #variables: ReadonlySet<string>;
  /** By variable. A placeholder, such as `EMPTY`, is not among them. */
  readonly #values: ReadonlyMap<string, string>;

  constructor(catalog: Pick<Catalog, 'agents'>, env: Environment) {
    const named = [...catalog.agents.values()].flatMap(({ apiKeyEnv }) => apiKeyEnv ?? []);
    this.#variables = new Set([...PROVIDER_KEY_VARIABLES, ...named]);
    const set = Object.entries(env).map(([name, value = '']) => [name, value.trim()] as const);
    this.#values = new Map(set.filter(([name, value]) => this.#variables.has(name) && !isPlaceholderKey(value)));
  }

  values(): Iterable<string> {
    return this.#values.values();
  }

  isVariable(name: string): boolean {
    return this.#variables.has(name);
  }

  /** The variable whose key is in this text, under whatever name the text goes. */
  findKeyIn(text: string): string | undefined {
    return [...this.#values].find(([, key]) => text.includes(key))?.[0];
  }
}

/** For a local run: the user's environment, less Skillwave's settings and the agents' keys under any name. */
export function withoutWorkerVariables(env: Environment, keys: AgentKeys): Environment {
  const isWithheld = (name: string, value = ''): boolean =>
    name.startsWith('SKILLWAVE_') || keys.isVariable(name) || keys.findKeyIn(value) !== undefined;
  return Object.fromEntries(Object.entries(env).filter(([name, value]) => !isWithheld(name, value)));
}
