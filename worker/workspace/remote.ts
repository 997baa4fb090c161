import { rmSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Environment } from '../../core/environment.ts';
import { refFault, transportOf, urlFault } from '../../core/workspace/address.ts';
import { git, GitError, personalEnvironment, QUIET_CONFIG } from '../../core/workspace/git.ts';
import type { Repository } from '../../core/workspace/repository.ts';
import { StepFailure, type Attempt } from '../attempt.ts';
import { AgentKeys } from '../mask/agent-keys.ts';
import { localVariables } from '../tools/variables.ts';
import { credentialsFor } from './credentials.ts';
import { diagnose, refusesOneCommit } from './diagnose.ts';
import { isLocal, privateFolder, type GitSource } from './setting.ts';

/** All that git sees of a pod's environment, which also holds the model keys. */
const NETWORK_VARIABLES = /^(PATH|(HTTPS?|ALL|NO)_PROXY|GIT_SSL_CA(INFO|PATH)|SSL_CERT_(FILE|DIR))$/i;

const FETCH = ['fetch', '--quiet', '--no-tags', '--no-recurse-submodules', '--no-write-fetch-head'];

const FETCH_CONFIG = [
  ...QUIET_CONFIG,
  // Objects stay in the pack that they came in, which is one file to copy.
  'fetch.unpackLimit=1',
  'fetch.writeCommitGraph=false',
  'http.lowSpeedLimit=1',
  'http.lowSpeedTime=120',
];

/** The repository that a run checks out. Only these commands reach the network or see a credential. */
export class Remote {
  readonly url: string;
  readonly #source: GitSource;
  readonly #attempt: Attempt;

  constructor(source: GitSource, attempt: Attempt) {
    const { url, ref } = source;
    refuse('url', urlFault(url));
    if (ref !== undefined) refuse('ref', refFault(ref));
    const isPath = transportOf(url) === 'file';
    if (isPath && !isLocal(attempt.env)) {
      refuse('url', 'is a local path, which a pod has no use for. Give an https://, http://, ssh:// or git:// URL.');
    }
    this.url = isPath && !url.startsWith('file://') ? resolve(url) : url;
    this.#source = source;
    this.#attempt = attempt;
  }

  /** Every ref's object id, by its full name. An annotated tag's commit is under `NAME^{}`. */
  async refs(repository: Repository): Promise<Map<string, string>> {
    const listing = await this.#diagnosed(this.#run(repository, ['ls-remote', '--', this.url]));
    return new Map([...listing.matchAll(/^(\w+)\t(.+)$/gm)].map(([, id = '', name = '']) => [name, id]));
  }

  /** Fetches a commit, without its history where the server allows that, and gives its full id. */
  async fetch(repository: Repository, id: string): Promise<string> {
    await this.#diagnosed(this.#transfer(repository, id));
    const commit = await repository.line(['rev-parse', '--verify', '--quiet', `${id}^{commit}`], { accept: [1, 128] });
    if (commit) return commit;
    throw StepFailure.lasting(
      'RefNotFound',
      `${this.#source.url} has no branch, tag or single commit "${id}". Check workspace.git.ref. ` +
        'If the run had pinned that commit, a forced push has removed it: start a new run.',
    );
  }

  async #transfer(repository: Repository, id: string): Promise<void> {
    try {
      if (id.length === 40 || id.length === 64) {
        await this.#run(repository, [...FETCH, '--depth=1', '--', this.url, id]);
        return;
      }
    } catch (error) {
      if (!(error instanceof GitError && refusesOneCommit(error.said))) throw error;
    }
    const { ref } = this.#source;
    const named = ref?.startsWith('refs/') ? [`+${ref}:refs/fetched/named`] : [];
    const everything = ['+refs/heads/*:refs/fetched/heads/*', '+refs/tags/*:refs/fetched/tags/*', ...named];
    await this.#run(repository, [...FETCH, '--', this.url, ...everything]);
  }

  async #diagnosed<T>(command: Promise<T>): Promise<T> {
    try {
      return await command;
    } catch (error) {
      throw error instanceof GitError ? diagnose(this.#source, error.said) : error;
    }
  }

  async #run(repository: Repository, args: string[]): Promise<string> {
    const { env, signal } = this.#attempt;
    const keys = privateFolder(env, 'keys');
    try {
      const credentials = credentialsFor(this.#source, env, keys);
      const { stdout } = await git(args, {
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

function refuse(field: string, fault: string | undefined): void {
  if (fault) throw StepFailure.lasting('InvalidWorkspace', `workspace.git.${field} ${fault}`);
}

/** Locally the person's credential helpers, SSH agent and URL rewrites apply. None of them changes an object. */
function networkEnvironment(env: Environment): Environment {
  if (isLocal(env)) {
    const withoutKeys = localVariables(env, new AgentKeys({ agents: new Map() }, env));
    return { ...personalEnvironment(withoutKeys), GIT_ALLOW_PROTOCOL: 'https:http:ssh:git:file' };
  }
  return {
    ...Object.fromEntries(Object.entries(env).filter(([name]) => NETWORK_VARIABLES.test(name))),
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_CONFIG_GLOBAL: '/dev/null',
    GIT_ALLOW_PROTOCOL: 'https:http:ssh:git',
  };
}
