import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '../../core/environment.ts';
import { transportOf } from '../../core/workspace/address.ts';
import { StepFailure } from '../attempt.ts';
import { readSecret, type Secret } from '../secrets.ts';
import { isLocal, type GitSource } from './setting.ts';

/** What one git command is given so that it can log in. Values are in `env` and in files, never in `config`. */
export interface Credentials {
  env: Environment;
  config: string[];
}

const PASSWORD_HELPER = `!f() { test "$1" != get || printf 'username=%s\\npassword=%s\\n' "$SKILLWAVE_GIT_USERNAME" "$SKILLWAVE_GIT_PASSWORD"; }; f`;

const SSH_COMMAND =
  'ssh -F /dev/null -o BatchMode=yes -o ConnectTimeout=30 -o ServerAliveInterval=30 -o IdentitiesOnly=yes ' +
  '-o IdentityAgent=none -o StrictHostKeyChecking=yes -o "UserKnownHostsFile=\\"$SKILLWAVE_GIT_KEYS/known_hosts\\"" ' +
  '-i "$SKILLWAVE_GIT_KEYS/key"';

/** Reads the source's Secret. Keys that git needs as files are written to `folder`, which the caller removes. */
export function credentialsFor({ url, secret: name }: GitSource, env: Environment, folder: string): Credentials {
  if (name === undefined) return { env: {}, config: [] };
  const secret = readSecret(env, name);
  if (!secret) {
    const mend = isLocal(env)
      ? `Make a folder DIR/${name} with a file for each key, and run with --secrets DIR.`
      : "Create it in the Workflow's namespace.";
    throw StepFailure.lasting(
      'SecretMissing',
      `workspace.git.secret names the Secret "${name}", which is missing. ${mend}`,
    );
  }
  switch (transportOf(url)) {
    case 'http':
      return forHttp(url, name, secret, folder);
    case 'ssh':
      return forSsh(name, secret, folder);
    default:
      return { env: {}, config: [] };
  }
}

function forHttp(url: string, name: string, secret: Secret, folder: string): Credentials {
  const authority = optional(secret, name, 'ca.crt');
  if (authority) writeFileSync(join(folder, 'ca.crt'), authority);
  const trust = authority ? { GIT_SSL_CAINFO: join(folder, 'ca.crt') } : {};
  if (authority && !secret.has('password') && !secret.has('username')) return { env: trust, config: [] };
  const username = optional(secret, name, 'username') ?? 'git';
  const password = required(secret, name, 'password', 'an HTTP');
  if (/[\n\0]/.test(`${username}${password}`)) {
    throw StepFailure.lasting(
      'SecretInvalid',
      `The username and password in the Secret "${name}" must be one line each.`,
    );
  }
  return {
    env: { ...trust, SKILLWAVE_GIT_USERNAME: username, SKILLWAVE_GIT_PASSWORD: password },
    // The empty helper drops the person's own, which would store this password. Ours answers for this one server.
    config: ['credential.helper=', `credential.${new URL(url).origin}.helper=${PASSWORD_HELPER}`],
  };
}

function forSsh(name: string, secret: Secret, folder: string): Credentials {
  const key = required(secret, name, 'ssh-privatekey', 'an SSH');
  writeFileSync(join(folder, 'known_hosts'), required(secret, name, 'known_hosts', 'an SSH'));
  // OpenSSH refuses a key that others can read, or that lacks its last line feed.
  writeFileSync(join(folder, 'key'), `${key.trim()}\n`, { mode: 0o600 });
  return { env: { GIT_SSH_COMMAND: SSH_COMMAND, GIT_SSH_VARIANT: 'ssh', SKILLWAVE_GIT_KEYS: folder }, config: [] };
}

function optional(secret: Secret, name: string, key: string): string | undefined {
  if (!secret.has(key) || secret.get(key) !== undefined) return secret.get(key);
  throw StepFailure.lasting('SecretInvalid', `"${key}" in the Secret "${name}" is not UTF-8 text. Save it as UTF-8.`);
}

function required(secret: Secret, name: string, key: string, kind: string): string {
  const value = optional(secret, name, key);
  if (value?.trim()) return value;
  throw StepFailure.lasting(
    'SecretInvalid',
    `The Secret "${name}" has no value for "${key}", which ${kind} repository needs. Its keys are ${[...secret.keys()].join(', ')}.`,
  );
}
