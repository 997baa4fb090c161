import { rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Environment } from '../../core/environment.ts';
import { GitError, NO_SIDE_EFFECTS_CONFIG, runGit, toUserGitEnvironment } from '../../core/git/git.ts';
import type { GitRepository } from '../../core/git/repository.ts';
import { detectGitTransport, validateGitRef, validateGitUrl } from '../../core/git/url.ts';
import { truncate } from '../../core/text.ts';
import { StepFailure, type Attempt } from '../attempt/attempt.ts';
import { AgentKeys, readSecret, withoutWorkerVariables, type MountedSecret } from '../redact/known-secrets.ts';
import { createPrivateFolder, isLocalWorker, type AssignedGitSource } from './folders.ts';

/** The only variables that git gets in a pod, whose environment also holds the model keys. */
const NETWORK_VARIABLES = /^(PATH|(HTTPS?|ALL|NO)_PROXY|GIT_SSL_CA(INFO|PATH)|SSL_CERT_(FILE|DIR))$/i;

const FETCH = ['fetch', '--quiet', '--no-tags', '--no-recurse-submodules', '--no-write-fetch-head'];

const FETCH_CONFIG = [
  ...NO_SIDE_EFFECTS_CONFIG,
  // Keep the objects in their pack, which is a single file to copy.
  'fetch.unpackLimit=1',
  'fetch.writeCommitGraph=false',
  'http.lowSpeedLimit=1',
  'http.lowSpeedTime=120',
];

/** The repository that a run checks out. Only these git commands use the network or receive credentials. */
export class GitRemote {
  readonly url: string;
  readonly #source: AssignedGitSource;
  readonly #attempt: Attempt;

  constructor(source: AssignedGitSource, attempt: Attempt) {
    const { url, ref } = source;
    refuse('url', validateGitUrl(url));
    if (ref !== undefined) refuse('ref', validateGitRef(ref));
    const isPath = detectGitTransport(url) === 'file';
    if (isPath && !isLocalWorker(attempt.env)) {
      refuse('url', 'is a local path, which a pod cannot read. Give an https://, http://, ssh:// or git:// URL.');
    }
    this.url = isPath && !url.startsWith('file://') ? resolve(url) : url;
    this.#source = source;
    this.#attempt = attempt;
  }

  /** Returns every ref's object id by full name. An annotated tag's commit is under `NAME^{}`. */
  async refs(repository: GitRepository): Promise<Map<string, string>> {
    const listing = await this.#run(repository, ['ls-remote', '--', this.url]).catch((error) => this.#diagnose(error));
    return new Map([...listing.matchAll(/^(\w+)\t(.+)$/gm)].map(([, id = '', name = '']) => [name, id]));
  }

  /** Fetches a commit, without its history if the server allows that, and returns its full id. */
  async fetch(repository: GitRepository, id: string): Promise<string> {
    await this.#transfer(repository, id).catch((error) => this.#diagnose(error));
    const commit = await repository.line(['rev-parse', '--verify', '--quiet', `${id}^{commit}`], { accept: [1, 128] });
    if (commit) return commit;
    const message =
      `${this.#source.url} has no branch, tag or single commit "${id}". Check workspace.git.ref. ` +
      'If the run had pinned that commit, a forced push has removed it: start a new run.';
    throw StepFailure.permanent('RefNotFound', message);
  }

  async #transfer(repository: GitRepository, id: string): Promise<void> {
    try {
      if (id.length === 40 || id.length === 64) {
        await this.#run(repository, [...FETCH, '--depth=1', '--', this.url, id]);
        return;
      }
    } catch (error) {
      if (!(error instanceof GitError && REFUSES_SHALLOW_FETCH.test(error.detail))) throw error;
    }
    const { ref } = this.#source;
    const named = ref?.startsWith('refs/') ? [`+${ref}:refs/fetched/named`] : [];
    const everything = ['+refs/heads/*:refs/fetched/heads/*', '+refs/tags/*:refs/fetched/tags/*', ...named];
    await this.#run(repository, [...FETCH, '--', this.url, ...everything]);
  }

  #diagnose(error: unknown): never {
    throw error instanceof GitError ? diagnoseGitError(this.#source, error.detail) : error;
  }

  async #run(repository: GitRepository, args: string[]): Promise<string> {
    const { env, signal } = this.#attempt;
    const keys = createPrivateFolder(env, 'keys');
    try {
      const credentials = loadCredentials(this.#source, env, keys);
      const { stdout } = await runGit(args, {
        cwd: repository.dir,
        env: { ...networkEnvironment(env), ...credentials.env, GIT_DIR: repository.dir },
        config: [...FETCH_CONFIG, ...credentials.config],
        signal,
      });
      return stdout.toString();
    } finally {
      rmSync(keys, { recursive: true, force: true });
    }
  }
}

function refuse(field: string, problem: string | undefined): void {
  if (problem) throw StepFailure.permanent('InvalidWorkspace', `workspace.git.${field} ${problem}`);
}

/** In a local run the user's credential helpers, SSH agent and URL rewrites apply. None can change an object. */
function networkEnvironment(env: Environment): Environment {
  if (isLocalWorker(env)) {
    const withoutKeys = withoutWorkerVariables(env, new AgentKeys({ agents: new Map() }, env));
    return { ...toUserGitEnvironment(withoutKeys), GIT_ALLOW_PROTOCOL: 'https:http:ssh:git:file' };
  }
  return {
    ...Object.fromEntries(Object.entries(env).filter(([name]) => NETWORK_VARIABLES.test(name))),
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_CONFIG_GLOBAL: '/dev/null',
    GIT_ALLOW_PROTOCOL: 'https:http:ssh:git',
  };
}

/** Credentials for one git command. Secret values are in `env` and in files, never in `config`. */
interface GitCredentials {
  env: Environment;
  config: string[];
}

const PASSWORD_HELPER = `!f() { test "$1" != get || printf 'username=%s\\npassword=%s\\n' "$SKILLWAVE_GIT_USERNAME" "$SKILLWAVE_GIT_PASSWORD"; }; f`;

const SSH_COMMAND =
  'ssh -F /dev/null -o BatchMode=yes -o ConnectTimeout=30 -o ServerAliveInterval=30 -o IdentitiesOnly=yes ' +
  '-o IdentityAgent=none -o StrictHostKeyChecking=yes -o "UserKnownHostsFile=\\"$SKILLWAVE_GIT_KEYS/known_hosts\\"" ' +
  '-i "$SKILLWAVE_GIT_KEYS/key"';

/** Reads the source's Secret. Keys that git needs as files are written to `folder`, which the caller must remove. */
function loadCredentials({ url, secret: name }: AssignedGitSource, env: Environment, folder: string): GitCredentials {
  if (name === undefined) return { env: {}, config: [] };
  const secret = readSecret(env, name);
  if (!secret) {
    const advice = isLocalWorker(env)
      ? `Make a folder DIR/${name} with a file for each key, and run with --secrets DIR.`
      : "Create it in the Workflow's namespace.";
    const message = `workspace.git.secret names the Secret "${name}", which is missing. ${advice}`;
    throw StepFailure.permanent('SecretMissing', message);
  }
  const transport = detectGitTransport(url);
  if (transport === 'http') return loadHttpCredentials(url, name, secret, folder);
  return transport === 'ssh' ? loadSshCredentials(name, secret, folder) : { env: {}, config: [] };
}

function loadHttpCredentials(url: string, name: string, secret: MountedSecret, folder: string): GitCredentials {
  const authority = readOptionalKey(secret, name, 'ca.crt');
  if (authority) writeFileSync(join(folder, 'ca.crt'), authority);
  const trust = authority ? { GIT_SSL_CAINFO: join(folder, 'ca.crt') } : {};
  if (authority && !secret.has('password') && !secret.has('username')) return { env: trust, config: [] };
  const username = readOptionalKey(secret, name, 'username') ?? 'git';
  const password = readRequiredKey(secret, name, 'password', 'an HTTP');
  if (/[\n\0]/.test(`${username}${password}`)) {
    const message = `The username and password in the Secret "${name}" must be one line each.`;
    throw StepFailure.permanent('SecretInvalid', message);
  }
  return {
    env: { ...trust, SKILLWAVE_GIT_USERNAME: username, SKILLWAVE_GIT_PASSWORD: password },
    // The empty helper disables the user's own, which would store this password. Ours answers only for this server.
    config: ['credential.helper=', `credential.${new URL(url).origin}.helper=${PASSWORD_HELPER}`],
  };
}

function loadSshCredentials(name: string, secret: MountedSecret, folder: string): GitCredentials {
  const key = readRequiredKey(secret, name, 'ssh-privatekey', 'an SSH');
  writeFileSync(join(folder, 'known_hosts'), readRequiredKey(secret, name, 'known_hosts', 'an SSH'));
  // OpenSSH rejects a key that others can read, or that lacks a final line feed.
  writeFileSync(join(folder, 'key'), `${key.trim()}\n`, { mode: 0o600 });
  return { env: { GIT_SSH_COMMAND: SSH_COMMAND, GIT_SSH_VARIANT: 'ssh', SKILLWAVE_GIT_KEYS: folder }, config: [] };
}

function readOptionalKey(secret: MountedSecret, name: string, key: string): string | undefined {
  if (!secret.has(key) || secret.get(key) !== undefined) return secret.get(key);
  throw StepFailure.permanent('SecretInvalid', `"${key}" in the Secret "${name}" is not UTF-8 text. Save it as UTF-8.`);
}

function readRequiredKey(secret: MountedSecret, name: string, key: string, kind: string): string {
  const value = readOptionalKey(secret, name, key);
  if (value?.trim()) return value;
  const message = `The Secret "${name}" has no value for "${key}", which ${kind} repository needs. Its keys are ${[...secret.keys()].join(', ')}.`;
  throw StepFailure.permanent('SecretInvalid', message);
}

const REFUSED =
  /Authentication failed|could not read (Username|Password)|Permission denied \(|error: 40[13]|Access denied/i;
const UNTRUSTED = /Host key verification failed|certificate verif|SSL certificate problem|certificate subject name/i;
const ABSENT =
  /repository .*not found|not appear to be a git repository|not a git repository|not valid: is this a git|not exported|error: 404/i;

/** Explains why git could not read a repository. An error that is not known to be permanent is retryable. */
function diagnoseGitError(source: AssignedGitSource, stderr: string): StepFailure {
  const { url, secret } = source;
  const detail = `Git said: ${truncate(stderr.replaceAll(/@{3,} ?/g, ''), 600)}`;
  const isSsh = detectGitTransport(url) === 'ssh';
  const keys = isSsh ? 'ssh-privatekey and known_hosts' : 'username and password';
  if (UNTRUSTED.test(stderr)) {
    const advice = `Put ${isSsh ? 'its host key in known_hosts' : "its authority's certificate in ca.crt"}`;
    const message = `The server of ${url} is not trusted. ${advice}, in the Secret that workspace.git.secret names. ${detail}`;
    return StepFailure.permanent('GitServerUntrusted', message);
  }
  if (REFUSED.test(stderr)) {
    const message =
      secret === undefined
        ? `${url} needs credentials. Name a Secret with ${keys} in workspace.git.secret.`
        : `${url} refused the credentials in the Secret "${secret}". Check its ${keys}.`;
    return StepFailure.permanent('GitAuthenticationFailed', `${message} ${detail}`);
  }
  if (ABSENT.test(stderr)) {
    const message = `There is no repository at ${url}, or the credentials may not see it. Check workspace.git.url. ${detail}`;
    return StepFailure.permanent('RepositoryNotFound', message);
  }
  return StepFailure.retryable('GitUnavailable', `The repository at ${url} could not be read. ${detail}`);
}

/** The server refused to send a single commit. It may still send its whole history. */
const REFUSES_SHALLOW_FETCH =
  /not our ref|unadvertised object|does not support shallow|couldn't find remote ref|bad object/i;
