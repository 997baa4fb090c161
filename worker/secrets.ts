import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { firstSet, type Environment } from '../core/environment.ts';

/** A mounted Secret's values by key. Undefined where it has none, which is how the kubelet mounts a missing one. */
export function readSecret(env: Environment, name: string): Map<string, string> | undefined {
  const root = firstSet(env, 'SKILLWAVE_SECRETS_DIR');
  if (!root || !secretNames(env).includes(name)) return undefined;
  const folder = join(root, name);
  const keys = namesIn(folder, 'isFile');
  return keys.length > 0 ? new Map(keys.map((key) => [key, readFileSync(join(folder, key), 'utf8')])) : undefined;
}

/** The Secrets that the launcher gave this worker. */
export function secretNames(env: Environment): string[] {
  const root = firstSet(env, 'SKILLWAVE_SECRETS_DIR');
  return root ? namesIn(root, 'isDirectory') : [];
}

/** The kubelet makes each key a link into `..data`, and no key starts with two dots. */
function namesIn(folder: string, kind: 'isFile' | 'isDirectory'): string[] {
  const statOf = (path: string): ReturnType<typeof statSync> => statSync(path, { throwIfNoEntry: false });
  if (!statOf(folder)?.isDirectory()) return [];
  return readdirSync(folder)
    .filter((name) => !name.startsWith('..') && statOf(join(folder, name))?.[kind]())
    .sort();
}
