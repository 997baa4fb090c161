// Which values are secret. A Secret also holds settings, and masking a folder's name or `true` would damage results.
import { existsSync } from 'node:fs';
import type { Environment } from '../../core/environment.ts';
import type { Attempt } from '../attempt.ts';
import { readSecret, secretNames } from '../secrets.ts';

/** The Secret that is a worker's environment, and so the only place for its settings. */
export const WORKER_SECRET = 'skillwave-env';

const SECRET_NAME =
  /(key|token|secret|password|passwd|passphrase|credentials?|cookie|webhook|\b(pass|pat|auth|authorization|sig))\b/;
const SETTING_NAME =
  /\b(dir|directory|path|file|sock|hosts?|port|model|name|user|username|email|region|branch|method|mode|type|provider|backend|(sort|partition|cache|project) key)$/;
/** The start of agentic-orchestration's settings, which people also give their own keys. */
const SETTING_PREFIX = 'AGENTIC_';
const PASSWORD_NAME = /secret|passw|passphrase|\bpass\b/;
const URL_START = /^[a-z][a-z\d+.-]*:\/\//i;

/** Shorter values are words and placeholders, such as the key `ollama`. */
const SHORTEST = 8;
const SHORTEST_PASSWORD = 4;

/**
 * How likely a value is to be secret when its name doesn't say: `likely` in a Secret made for a step or for git,
 * `possible` among a worker's settings, and `unlikely` in a user's shell.
 */
export type Suspicion = 'likely' | 'possible' | 'unlikely';

const latest = new WeakMap<Environment, readonly string[]>();

/** Every secret value in the worker's environment and in its mounted Secrets. */
export function knownSecrets(env: Environment): string[] {
  const mounted = secretNames(env).flatMap((secret) =>
    [...(readSecret(env, secret) ?? [])].flatMap(([key, value = '']) =>
      secretsIn(key, value, secret === WORKER_SECRET ? 'possible' : 'likely'),
    ),
  );
  return [...mounted, ...Object.entries(env).flatMap(([name, value = '']) => secretsIn(name, value, 'unlikely'))];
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

/** The value, if it is secret, or the secret parts of a URL. */
export function secretsIn(name: string, given: string, suspicion: Suspicion): string[] {
  const value = given.trim();
  const words = wordsOf(name);
  const parts = URL_START.test(value) ? secretsInUrl(value) : [];
  if (SETTING_NAME.test(words)) return parts;
  if (SECRET_NAME.test(words)) {
    const isSetting = /^(true|false)$/i.test(value) || (value.startsWith('/') && existsSync(value));
    const credential = /^(?:Bearer|Basic|Token) +(\S+)$/i.exec(value)?.[1] ?? value;
    const isHarmless = suspicion === 'likely' ? credential.length < SHORTEST_PASSWORD : isPlaceholder(name, credential);
    return isHarmless || isSetting ? parts : [credential, ...parts];
  }
  if (name.startsWith(SETTING_PREFIX)) return parts;
  if (suspicion === 'unlikely' || value.length < SHORTEST || URL_START.test(value)) return parts;
  if (/^\.{0,2}\/[\w./-]*$/.test(value)) return [];
  return suspicion === 'likely' || /^(?=.*\d)(?=.*[a-z])\S{12,}$/i.test(value) ? [value] : [];
}

/**
 * Whether a variable with a secret's name holds a mere word, as `OPENAI_API_KEY=anything` does. Keys and tokens are
 * generated, and so are never one. People do choose words as passwords: only `POSTGRES_PASSWORD=postgres` is no secret.
 */
export function isPlaceholder(name: string, value: string): boolean {
  if (value.length < SHORTEST) return true;
  if (!/^([A-Za-z][a-z]{0,11}|[A-Z]{1,12})$/.test(value)) return false;
  return wordsOf(name).split(' ').includes(value.toLowerCase()) || !PASSWORD_NAME.test(wordsOf(`${name} ${value}`));
}

function wordsOf(name: string): string {
  return name.toLowerCase().replaceAll(/[^a-z\d]+/g, ' ');
}

function secretsInUrl(text: string): string[] {
  if (!URL.canParse(text)) return [];
  const { username, password, searchParams } = new URL(text);
  const query = [...searchParams].flatMap(([name, value]) => secretsIn(name, value, 'unlikely'));
  // A token often stands alone, in the user's place.
  const credential = password || (username.length >= 16 ? username : '');
  const decoded = new URLSearchParams(`v=${credential.replaceAll('+', '%2B')}`).get('v') ?? '';
  return decoded.length >= SHORTEST ? [credential, decoded, ...query] : [...query, ...loginOf(username, password)];
}

/** A short password is masked only beside its user, as it may be a common word. */
function loginOf(username: string, password: string): string[] {
  return password ? [`${username}:${password}@`] : [];
}
