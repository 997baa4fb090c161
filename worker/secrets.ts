import { isUtf8 } from 'node:buffer';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { firstSet, type Environment } from '../core/environment.ts';
import { decodeText } from '../core/input/text.ts';

/** Values by key. One that is not UTF-8 text, such as a keystore, is undefined. */
export type Secret = ReadonlyMap<string, string | undefined>;

/** A mounted Secret. Undefined where it has no key, which is how the kubelet mounts a missing one. */
export function readSecret(env: Environment, name: string): Secret | undefined {
  const root = firstSet(env, 'SKILLWAVE_SECRETS_DIR');
  if (!root || !secretNames(env).includes(name)) return undefined;
  const folder = join(root, name);
  const keys = namesIn(folder, 'isFile');
  return keys.length > 0 ? new Map(keys.map((key) => [key, textIn(join(folder, key))])) : undefined;
}

/** An editor or `echo` ends a file with a line break or blank lines, which are no part of a value of one line. */
function textIn(path: string): string | undefined {
  const bytes = readFileSync(path);
  return isUtf8(bytes) ? decodeText(bytes, path).replace(/^([^\n]*)\n\s*$/, '$1') : undefined;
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
