import { mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Environment } from '../environment.ts';
import { NO_SIDE_EFFECTS_CONFIG, runGit, type GitOptions, type GitOutput } from './git.ts';
import { isUnderPrefix, NOTES_DIR, PROJECT_SKILLS_DIR, splitNulFields, type RawPath } from './paths.ts';

/** `info/attributes` overrides every `.gitattributes`, so no file is converted, filtered or merged by a driver. */
const EXACT_BYTES = '* -text -crlf -eol -ident -filter -working-tree-encoding !diff !merge\n';

export const GIT_AUTHOR = { name: 'Skillwave', email: 'skillwave@localhost' } as const;

/** With a fixed author and time, every worker rebuilds a commit with the same id. */
const FIXED_IDENTITY = Object.fromEntries(
  ['AUTHOR', 'COMMITTER'].flatMap((role) => [
    [`GIT_${role}_NAME`, GIT_AUTHOR.name],
    [`GIT_${role}_EMAIL`, GIT_AUTHOR.email],
    [`GIT_${role}_DATE`, '946684800 +0000'],
  ]),
);

interface GitRepositoryOptions {
  /** Only `PATH` is used. */
  env: Environment;
  signal?: AbortSignal;
  /** Selects the object format: SHA-256 if this is a SHA-256 id, and otherwise SHA-1. */
  sampleObjectId?: string;
}

interface GitCommandOptions extends Pick<GitOptions, 'config' | 'input' | 'accept' | 'maxBytes'> {
  workTree?: string;
  /** An alternative index file, relative to the git directory. */
  index?: string;
}

/** A git directory that only Skillwave writes to. Its commands read no system or user configuration. */
export class GitRepository {
  readonly dir: string;
  readonly #env: Environment;
  readonly #signal: AbortSignal | undefined;

  /** Creates the directory. */
  constructor(dir: string, { env, signal, sampleObjectId }: GitRepositoryOptions) {
    this.dir = resolve(dir);
    this.#signal = signal;
    this.#env = {
      PATH: env.PATH,
      GIT_DIR: this.dir,
      GIT_CONFIG_NOSYSTEM: '1',
      GIT_CONFIG_GLOBAL: '/dev/null',
      GIT_ATTR_NOSYSTEM: '1',
      GIT_NO_REPLACE_OBJECTS: '1',
      ...FIXED_IDENTITY,
    };
    initGitDirectory(this.dir, '\tbare = true\n', sampleObjectId);
  }

  run(args: readonly string[], options: GitCommandOptions = {}): Promise<GitOutput> {
    const { workTree, index = 'index', config = [], ...rest } = options;
    return runGit(args, {
      ...rest,
      cwd: workTree ?? this.dir,
      env: { ...this.#env, GIT_WORK_TREE: workTree, GIT_INDEX_FILE: resolve(this.dir, index) },
      config: [...NO_SIDE_EFFECTS_CONFIG, ...config],
      signal: this.#signal,
    });
  }

  /** Runs a command that prints one line, such as an id. */
  async line(args: readonly string[], options?: GitCommandOptions): Promise<string> {
    return (await this.run(args, options)).stdout.toString().trim();
  }

  /** Runs a command with `-z`, and splits its output. */
  async fields(args: readonly string[], options?: GitCommandOptions): Promise<string[]> {
    return splitNulFields((await this.run(args, options)).stdout);
  }

  commit(tree: string, parents: readonly string[], message: string): Promise<string> {
    return this.line(['commit-tree', tree, ...parents.flatMap((parent) => ['-p', parent])], { input: `${message}\n` });
  }

  /** A rename is reported as both its old and its new path. */
  changedPaths(from: string, to: string, ...options: string[]): Promise<RawPath[]> {
    const flags = ['-r', '-z', '--name-only', '--no-renames', '--ignore-submodules=none'];
    return this.fields(['diff-tree', ...flags, ...options, from, to]);
  }
}

/** Creates an empty git directory. Unlike `git init`, it reads no template and no configuration. */
export function initGitDirectory(dir: string, config: string, sampleObjectId?: string): void {
  for (const folder of ['objects/pack', 'refs/heads', 'info']) mkdirSync(join(dir, folder), { recursive: true });
  const format =
    sampleObjectId?.length === 64
      ? '[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n'
      : '[core]\n\trepositoryformatversion = 0\n';
  writeFileSync(join(dir, 'config'), `${format}[core]\n\tautocrlf = false\n${config}`);
  writeFileSync(join(dir, 'HEAD'), 'ref: refs/heads/skillwave\n');
  writeFileSync(join(dir, 'info/attributes'), EXACT_BYTES);
}

/** Matches a file whose only purpose is to keep an empty folder in git. */
const PLACEHOLDER = /\/\.(gitkeep|keep|gitignore)$/;

/** Returns the tracked files and folders in `.agents/`, which are not notes. `.agents/skills` is implied. */
export async function listProjectAgentPaths(repository: GitRepository, commit: string): Promise<RawPath[]> {
  const tracked = await repository.fields(['ls-tree', '-r', '-z', '--name-only', commit, '--', `${NOTES_DIR}/`]);
  const paths = new Set(tracked.map((path) => (PLACEHOLDER.test(path) ? path : path.split('/', 2).join('/'))));
  return [...paths].filter((path) => !isUnderPrefix(path, PROJECT_SKILLS_DIR));
}
