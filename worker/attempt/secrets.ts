import { isUtf8 } from 'node:buffer';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { getFirstEnv, type Environment } from '../../core/environment.ts';
import { decodeText } from '../../core/parse/document.ts';

/** A Secret's values by key. A value that is not UTF-8 text, such as a keystore, is undefined. */
export type MountedSecret = ReadonlyMap<string, string | undefined>;

/**
 * Reads a mounted Secret. Returns undefined if it has no keys, which is how the kubelet mounts a missing optional
 * Secret.
 */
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
export function listSecretNames(env: Environment): string[] {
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
