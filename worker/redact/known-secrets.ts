import { isUtf8 } from 'node:buffer';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { getFirstEnv, type Environment } from '../../core/environment.ts';
import { decodeText } from '../../core/parse/document.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { PROVIDER_KEY_VARIABLES } from '../models/providers.ts';
import { findSecrets, isPlaceholderKey } from './classify.ts';

/** The Secret that supplies a worker's environment, and therefore also holds its plain settings. */
export const WORKER_SECRET = 'skillwave-env';

const cache = new WeakMap<Environment, readonly string[]>();

/** Returns every secret value in the worker's environment and in its mounted Secrets. */
export function findKnownSecrets(env: Environment): string[] {
  const mounted = listSecretNames(env).flatMap((secret) =>
    [...(readSecret(env, secret) ?? [])].flatMap(([key, value = '']) =>
      findSecrets(key, value, secret === WORKER_SECRET ? 'worker secret' : 'step secret'),
    ),
  );
  return [...mounted, ...Object.entries(env).flatMap(([name, value = '']) => findSecrets(name, value, 'shell'))];
}

/**
 * Returns the values to mask in an attempt. A worker's variables never change, but its mounted Secrets may, so they are
 * read again for a step that can use them: one with commands, MCP servers or a workspace.
 */
export function getAttemptSecrets({ env, assignment: { step, workspace } }: Attempt): readonly string[] {
  const usesMounted = step.toolContainer !== undefined || step.spec.mcpProviders.length > 0 || workspace !== undefined;
  const secrets = (usesMounted ? undefined : cache.get(env)) ?? findKnownSecrets(env);
  cache.set(env, secrets);
  return secrets;
}

/** The model API keys. Nothing that a model can execute may receive them. */
export class AgentKeys {
  readonly #variables: ReadonlySet<string>;
  /** Keys by variable name, excluding placeholders such as `EMPTY`. */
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

  /** Returns the name of the variable whose key occurs in the text, if any. */
  findKeyIn(text: string): string | undefined {
    return [...this.#values].find(([, key]) => text.includes(key))?.[0];
  }
}

/** The user's environment for a local run, without Skillwave's settings or the model keys under any name. */
export function withoutWorkerVariables(env: Environment, keys: AgentKeys): Environment {
  const isWithheld = (name: string, value = ''): boolean =>
    name.startsWith('SKILLWAVE_') || keys.isVariable(name) || keys.findKeyIn(value) !== undefined;
  return Object.fromEntries(Object.entries(env).filter(([name, value]) => !isWithheld(name, value)));
}

/** A Secret's values by key. A value that is not UTF-8 text, such as a keystore, is undefined. */
export type MountedSecret = ReadonlyMap<string, string | undefined>;

/** Returns undefined if the Secret has no keys, which is how the kubelet mounts a missing optional Secret. */
export function readSecret(env: Environment, name: string): MountedSecret | undefined {
  const root = getFirstEnv(env, 'SKILLWAVE_SECRETS_DIR');
  if (!root || !listSecretNames(env).includes(name)) return undefined;
  const folder = join(root, name);
  const keys = listEntries(folder, 'isFile');
  return keys.length > 0 ? new Map(keys.map((key) => [key, readTextValue(join(folder, key))])) : undefined;
}

/** Editors and `echo` add trailing newlines, which are stripped from a one-line value. */
function readTextValue(path: string): string | undefined {
  const bytes = readFileSync(path);
  return isUtf8(bytes) ? decodeText(bytes, path).replace(/^([^\n]*)\n\s*$/, '$1') : undefined;
}

/** The Secrets that the launcher mounted for this worker. */
function listSecretNames(env: Environment): string[] {
  const root = getFirstEnv(env, 'SKILLWAVE_SECRETS_DIR');
  return root ? listEntries(root, 'isDirectory') : [];
}

/** The kubelet mounts each key as a link into `..data`. No key starts with two dots. */
function listEntries(folder: string, kind: 'isFile' | 'isDirectory'): string[] {
  const stat = (path: string): ReturnType<typeof statSync> => statSync(path, { throwIfNoEntry: false });
  if (!stat(folder)?.isDirectory()) return [];
  return readdirSync(folder)
    .filter((name) => !name.startsWith('..') && stat(join(folder, name))?.[kind]())
    .sort();
}
