import type { Environment } from '../../core/environment.ts';
import type { Attempt } from '../attempt.ts';
import { readSecret, secretNames } from '../secrets.ts';
import { secretsIn } from './classify.ts';

/** The Secret that is a worker's environment, and so the only place for its settings. */
export const WORKER_SECRET = 'skillwave-env';

const latest = new WeakMap<Environment, readonly string[]>();

/** Every secret value in the worker's environment and in its mounted Secrets. */
export function knownSecrets(env: Environment): string[] {
  const mounted = secretNames(env).flatMap((secret) =>
    [...(readSecret(env, secret) ?? [])].flatMap(([key, value = '']) =>
      secretsIn(key, value, secret === WORKER_SECRET ? 'worker secret' : 'step secret'),
    ),
  );
  return [...mounted, ...Object.entries(env).flatMap(([name, value = '']) => secretsIn(name, value, 'shell'))];
}

/**
 * What to mask in an attempt. A worker's variables never change, but its mounted Secrets may, so they are read anew for
 * a step that can use them: one with commands, MCP servers or a workspace.
 */
export function secretsFor({ env, assignment: { step, workspace } }: Attempt): readonly string[] {
  const usesMounted = step.toolContainer !== undefined || step.spec.mcpProviders.length > 0 || workspace !== undefined;
  const secrets = (usesMounted ? undefined : latest.get(env)) ?? knownSecrets(env);
  latest.set(env, secrets);
  return secrets;
}
