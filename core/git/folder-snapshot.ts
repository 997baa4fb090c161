import { isUtf8 } from 'node:buffer';
import { lstatSync, readFileSync, realpathSync, rmSync, statSync, type Stats } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import picomatch from 'picomatch';
import type { Environment } from '../environment.ts';
import { getErrorCode, InputError } from '../parse/diagnostics.ts';
import {
  GitError,
  GitMissingError,
  NO_SIDE_EFFECTS_CONFIG,
  parseGitMessages,
  runGit,
  toUserGitEnvironment,
  type GitOutput,
} from './git.ts';
import {
  formatRawPath,
  formatRawPaths,
  isUnderPrefix,
  joinNulFields,
  splitNulFields,
  toDiskPath,
  toRawPath,
  type RawPath,
} from './paths.ts';
import { GitRepository } from './repository.ts';

/** An entry of `git ls-files --eol` for a file whose CRLF git turns into LF. */
const NORMALIZED = /^i\/(?:lf +w\/(?:crlf|mixed) | +w\/(?:crlf|mixed) +attr\/text)[^\t]*\t(.*)/s;

export interface FolderSnapshot {
  commit: string;
  warnings: string[];
}

interface SnapshotContext {
  repository: GitRepository;
  env: Environment;
  secretsDir?: string;
  warnings: string[];
}

/**
 * Commits a folder as it is now to a new bare repository, whose HEAD is then that commit. It only reads the folder.
 * `env` finds git and the person's own ignore rules. The folder of Secrets is left out.
 * Throws an `InputError` where the folder can't be copied.
 */
export async function snapshotFolder(
  dir: string,
  bareRepo: string,
  env: Environment,
  secretsDir?: string,
): Promise<FolderSnapshot> {
  if (!statSync(dir, { throwIfNoEntry: false })?.isDirectory()) {
    throw InputError.at(dir, 'there is no such folder. Give --workspace the folder that the steps should work on.');
  }
  try {
    const repository = new GitRepository(bareRepo, { env });
    return await commitFolder(realpathSync(dir), {
      repository,
      env: toUserGitEnvironment(env),
      secretsDir,
      warnings: [],
    });
  } catch (error) {
    if (error instanceof GitMissingError) throw InputError.at(dir, error.message);
    if (error instanceof GitError) throw InputError.at(dir, `can't be copied: ${error.detail}`);
    throw error;
  }
}

async function commitFolder(root: string, context: SnapshotContext): Promise<FolderSnapshot> {
  const { repository, warnings } = context;
  const prefix = await findRepositoryPrefix(root, context);
  // A folder that its repository ignores whole is copied as a plain one.
  const isIgnored =
    Boolean(prefix) && (await queryGit(root, ['check-ignore', '-q', '.'], context.env, [1])).status === 0;
  const isInRepository = prefix !== undefined && !isIgnored;
  const leftOut = [repository.dir, context.secretsDir ?? []]
    .flat()
    .map((dir) => toRawPath(relative(root, realpathSync(dir))));
  const listed = await listFiles(root, isInRepository, context);
  const files = listed.filter((path) => !leftOut.some((dir) => isUnderPrefix(path, dir)));
  const { stderr } = await repository.run(['update-index', '--add', '-z', '--stdin'], {
    workTree: root,
    input: joinNulFields(files),
    // Every file goes into one pack, which each step then fetches as it is.
    config: ['core.bigFileThreshold=1'],
  });
  warnings.push(...parseGitMessages(stderr).map((line) => `In ${root}: ${line}`));
  const rules = await collectOuterRules(root, isInRepository ? prefix : undefined, context);
  const message = formatSnapshotMessage({ rules, prefix });
  const commit = await repository.commit(await repository.line(['write-tree']), [], message);
  await repository.run(['update-ref', 'HEAD', commit]);
  rmSync(join(repository.dir, 'index'), { force: true });
  const converted = prefix === undefined ? [] : await findConvertedFiles(root, files, context);
  if (converted.length > 0) {
    const top = resolve(root, relative(`/${prefix}`, '/'));
    warnings.push(
      `Git converts ${formatRawPaths(converted)}, and the run's patch is to their bytes as they are on disk. ` +
        `If it changes one of them, apply it in ${top} with: git --git-dir=/dev/null apply`,
    );
  }
  return { commit, warnings };
}

/** `git apply` converts such a file before it patches it. Line ends are an obstacle only to a binary patch. */
async function findConvertedFiles(
  root: string,
  files: readonly RawPath[],
  { env }: SnapshotContext,
): Promise<RawPath[]> {
  const args = ['check-attr', '-z', '--stdin', 'filter', 'ident', 'working-tree-encoding'];
  const input = joinNulFields(files);
  const fields = splitNulFields(
    (await runGit(args, { cwd: root, env, config: NO_SIDE_EFFECTS_CONFIG, input, accept: [128] })).stdout,
  );
  const filtered = fields.filter((_, at) => at % 3 === 0 && !['unspecified', 'unset'].includes(fields[at + 2] ?? ''));
  const ends = await queryGit(
    root,
    ['ls-files', '-z', '--eol', '--cached', '--others', '--exclude-standard'],
    env,
    [128],
  );
  const asBinary = splitNulFields(ends.stdout)
    .flatMap((entry) => NORMALIZED.exec(entry)?.[1] ?? [])
    .filter((path) => statEntry(root, path)?.isFile() && !isUtf8(readFileSync(toDiskPath(root, path))));
  return [...new Set([...filtered, ...asBinary])];
}

/** Asks the person's own git, with commands that neither write nor run a program that the repository names. */
function queryGit(cwd: string, args: string[], env: Environment, accept?: number[]): Promise<GitOutput> {
  return runGit(args, { cwd, env: { ...env, GIT_OPTIONAL_LOCKS: '0' }, config: NO_SIDE_EFFECTS_CONFIG, accept });
}

async function queryGitLine(cwd: string, args: string[], env: Environment): Promise<string> {
  return (await queryGit(cwd, args, env, [1])).stdout.toString().replace(/\n$/, '');
}

/** The folder's path in its repository. Undefined where it has none. */
async function findRepositoryPrefix(folder: string, { env, warnings }: SnapshotContext): Promise<string | undefined> {
  const { stdout, stderr } = await queryGit(
    folder,
    ['rev-parse', '--is-inside-work-tree', '--show-prefix'],
    env,
    [128],
  );
  const prefix = /^true\n(.*?)\/?\n$/s.exec(stdout.toString())?.[1];
  if (stderr !== '' && prefix === undefined && !stderr.includes('not a git repository')) {
    warnings.push(
      `${folder} is copied as a plain folder, since git can't read its repository: ${parseGitMessages(stderr)[0]}`,
    );
  }
  return prefix;
}

/** What is tracked or not ignored. A submodule or nested repository gives its files, by its own rules. */
async function listFiles(folder: string, inRepository: boolean, context: SnapshotContext): Promise<RawPath[]> {
  const { repository, env, warnings } = context;
  const where = inRepository ? env : { ...env, GIT_DIR: repository.dir, GIT_WORK_TREE: folder };
  const { stdout, stderr } = await queryGit(
    folder,
    ['ls-files', '-z', '--cached', '--others', '--exclude-standard'],
    where,
  );
  warnings.push(...parseGitMessages(stderr).map((line) => `In ${folder}: ${line}`));
  const files: RawPath[] = [];
  for (const path of new Set(splitNulFields(stdout).map((listed) => listed.replace(/\/$/, '')))) {
    const stats = statEntry(folder, path);
    if (stats?.isFile() || stats?.isSymbolicLink()) files.push(path);
    else if (stats?.isDirectory()) for (const inner of await listNestedFiles(folder, path, context)) files.push(inner);
  }
  return files;
}

async function listNestedFiles(folder: string, path: RawPath, context: SnapshotContext): Promise<RawPath[]> {
  if (!statEntry(folder, `${path}/.git`)) return [];
  const nested = toDiskPath(folder, path).toString();
  if (!statSync(nested, { throwIfNoEntry: false })) {
    context.warnings.push(
      `The repository ${formatRawPath(path)} in ${folder} is left out, since its name is not UTF-8.`,
    );
    return [];
  }
  const files = await listFiles(nested, (await findRepositoryPrefix(nested, context)) === '', context);
  return files.map((inner) => `${path}/${inner}`);
}

/** Undefined for a tracked file that is gone, also where a file or a link has replaced one of its folders. */
function statEntry(folder: string, path: RawPath): Stats | undefined {
  try {
    const parent = toDiskPath(folder, path.replace(/\/?[^/]*$/, ''));
    const isDirect = !path.includes('/') || realpathSync.native(parent, 'buffer').equals(parent);
    return isDirect ? lstatSync(toDiskPath(folder, path)) : undefined;
  } catch (error) {
    if (['ENOENT', 'ENOTDIR', 'ELOOP'].includes(String(getErrorCode(error)))) return undefined;
    throw InputError.at(
      toDiskPath(folder, path).toString(),
      `can't be read (${String(getErrorCode(error))}). Check its permissions.`,
    );
  }
}

async function collectOuterRules(
  root: string,
  prefix: string | undefined,
  { env }: SnapshotContext,
): Promise<string[]> {
  const settings = env.XDG_CONFIG_HOME || (env.HOME && join(env.HOME, '.config'));
  const personal = await queryGitLine(root, ['config', '--type=path', 'core.excludesFile'], env);
  const files = [
    personal || (settings && join(settings, 'git/ignore')),
    prefix !== undefined && (await queryGitLine(root, ['rev-parse', '--git-path', 'info/exclude'], env)),
  ].flatMap((file) => (file ? [resolve(root, file)] : []));
  const names = prefix ? prefix.split('/') : [];
  return readOuterIgnoreRules(resolve(root, ...names.map(() => '..')), names, files);
}

const SUBJECT = 'Copy the folder given to --workspace';
/** No rule starts with the sign of a comment. */
const PREFIX_LINE = '# prefix: ';

/** What a folder's copy needs to know of the folder's surroundings. */
export interface FolderContext {
  /** The ignore rules from outside the folder. */
  rules: string[];
  /** The folder's path in its repository, where it is a subfolder of one. */
  prefix?: string;
}

/**
 * The message of a folder's copy. Ignore rules from outside the folder are in no file of the copy,
 * so they ride here, and what a step builds is ignored as it would be in the folder itself.
 */
function formatSnapshotMessage({ rules, prefix }: FolderContext): string {
  return [SUBJECT, '', ...(prefix ? [PREFIX_LINE + JSON.stringify(prefix)] : []), ...rules].join('\n');
}

/** What such a message holds. Undefined for any other commit's. */
export function parseSnapshotMessage(message: string): FolderContext | undefined {
  const [subject, ...lines] = message.split('\n');
  if (subject !== SUBJECT) return undefined;
  const prefix = lines.find((line) => line.startsWith(PREFIX_LINE))?.slice(PREFIX_LINE.length);
  return { rules: lines.filter((line) => /^[^#]/.test(line)), prefix: prefix && (JSON.parse(prefix) as string) };
}

/** The rules that reach the folder `names` below `top`, from `files` and from the folders above it. The last wins. */
export function readOuterIgnoreRules(top: string, names: readonly string[], files: readonly string[]): string[] {
  const readRules = (file: string, depth: number): string[] => {
    if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return [];
    const lines = new TextDecoder().decode(readFileSync(file)).split(/\r?\n/);
    return lines.filter((line) => /^[^#]/.test(line)).flatMap((line) => rebaseRule(line, names.slice(depth)));
  };
  return [
    ...files.flatMap((file) => readRules(file, 0)),
    ...names.flatMap((_, depth) => readRules(join(top, ...names.slice(0, depth), '.gitignore'), depth)),
  ];
}

/** A rule as it reads from a folder further down: nothing where it can't reach there. */
function rebaseRule(rule: string, names: readonly string[]): string[] {
  const sign = rule.startsWith('!') ? '!' : '';
  const pattern = rule.slice(sign.length);
  if (names.length === 0 || !/\/./.test(pattern)) return [rule];
  return matchRemainders(pattern.replace(/^\//, '').split('/'), names).map((rest) => `${sign}/${rest}`);
}

function matchRemainders(parts: readonly string[], names: readonly string[]): string[] {
  const [part, ...rest] = parts;
  const [name, ...below] = names;
  if (!part) return [];
  if (name === undefined) return [parts.join('/')];
  if (part === '**') return [...matchRemainders(parts, below), ...matchRemainders(rest, names)];
  const matches = picomatch.isMatch(name, part, { dot: true, nobrace: true, noextglob: true, nonegate: true });
  return matches ? matchRemainders(rest, below) : [];
}
