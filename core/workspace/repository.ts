import { mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Environment } from '../environment.ts';
import { git, QUIET_CONFIG, type GitOptions, type GitOutput } from './git.ts';
import { splitFields, type RawPath } from './paths.ts';

/** `info/attributes` outranks every `.gitattributes`, so no file is converted, filtered or merged by a driver. */
const EXACT_BYTES = '* -text -crlf -eol -ident -filter -working-tree-encoding !diff !merge\n';

export const AUTHOR = { name: 'Skillwave', email: 'skillwave@localhost' } as const;

/** With the author and the time fixed, every worker rebuilds a commit with the same id. */
const FIXED_IDENTITY = Object.fromEntries(
  ['AUTHOR', 'COMMITTER'].flatMap((role) => [
    [`GIT_${role}_NAME`, AUTHOR.name],
    [`GIT_${role}_EMAIL`, AUTHOR.email],
    [`GIT_${role}_DATE`, '946684800 +0000'],
  ]),
);

/** Lays out an empty git directory. Unlike `git init`, it reads no template and no configuration. */
export function layOutGitDirectory(dir: string, config: string, like?: string): void {
  for (const folder of ['objects/pack', 'refs/heads', 'info']) mkdirSync(join(dir, folder), { recursive: true });
  const format =
    like?.length === 64
      ? '[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n'
      : '[core]\n\trepositoryformatversion = 0\n';
  writeFileSync(join(dir, 'config'), `${format}[core]\n\tautocrlf = false\n${config}`);
  writeFileSync(join(dir, 'HEAD'), 'ref: refs/heads/skillwave\n');
  writeFileSync(join(dir, 'info/attributes'), EXACT_BYTES);
}

export interface RepositoryOptions {
  /** Only its `PATH` is used. */
  env: Environment;
  signal?: AbortSignal;
  /** An object id of the kind that it will hold: SHA-1 unless this is a SHA-256. */
  like?: string;
}

export interface CommandOptions extends Pick<GitOptions, 'config' | 'input' | 'accept' | 'maxBytes'> {
  workTree?: string;
  /** An index other than the usual one, relative to the git directory. */
  index?: string;
}

/** A git directory that Skillwave alone writes to. Its commands read no configuration but its own. */
export class Repository {
  readonly dir: string;
  readonly #env: Environment;
  readonly #signal: AbortSignal | undefined;

  /** Creates it. */
  constructor(dir: string, { env, signal, like }: RepositoryOptions) {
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
    layOutGitDirectory(this.dir, '\tbare = true\n', like);
  }

  run(
    args: readonly string[],
    { workTree, index = 'index', config = [], ...rest }: CommandOptions = {},
  ): Promise<GitOutput> {
    return git(args, {
      ...rest,
      cwd: workTree ?? this.dir,
      env: { ...this.#env, GIT_WORK_TREE: workTree, GIT_INDEX_FILE: resolve(this.dir, index) },
      config: [...QUIET_CONFIG, ...config],
      signal: this.#signal,
    });
  }

  /** For a command that prints one line, such as an id. */
  async line(args: readonly string[], options?: CommandOptions): Promise<string> {
    return (await this.run(args, options)).stdout.toString().trim();
  }

  /** For a command with `-z`. */
  async fields(args: readonly string[], options?: CommandOptions): Promise<string[]> {
    return splitFields((await this.run(args, options)).stdout);
  }

  commit(tree: string, parents: readonly string[], message: string): Promise<string> {
    return this.line(['commit-tree', tree, ...parents.flatMap((parent) => ['-p', parent])], { input: `${message}\n` });
  }

  /** Both ends of a rename are among them. */
  changedPaths(from: string, to: string, ...options: string[]): Promise<RawPath[]> {
    return this.fields([
      'diff-tree',
      '-r',
      '-z',
      '--name-only',
      '--no-renames',
      '--ignore-submodules=none',
      ...options,
      from,
      to,
    ]);
  }
}
