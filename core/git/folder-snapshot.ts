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

/** Matches an entry of `git ls-files --eol` for a file whose CRLF git converts to LF. */
const NORMALIZED = /^i\/(?:lf +w\/(?:crlf|mixed) | +w\/(?:crlf|mixed) +attr\/text)[^\t]*\t(.*)/s;

const LIST_FILES = ['ls-files', '-z', '--cached', '--others', '--exclude-standard'];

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
 * Commits a folder's current content to a new bare repository, as its HEAD. The folder is not modified, and
 * `secretsDir` is excluded. `env` locates git and the user's ignore rules. Throws an `InputError` if the folder can't
 * be copied.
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
    const context = { repository, env: toUserGitEnvironment(env), secretsDir, warnings: [] };
    return await commitFolder(realpathSync(dir), context);
  } catch (error) {
    if (error instanceof GitMissingError) throw InputError.at(dir, error.message);
    if (error instanceof GitError) throw InputError.at(dir, `can't be copied: ${error.detail}`);
    throw error;
  }
}

async function commitFolder(root: string, context: SnapshotContext): Promise<FolderSnapshot> {
  const { repository, env, secretsDir, warnings } = context;
  const prefix = await findRepositoryPrefix(root, context);
  // A folder that its repository ignores entirely is copied as a plain folder.
  const isIgnored = Boolean(prefix) && (await queryGit(root, ['check-ignore', '-q', '.'], env, [1])).status === 0;
  const isInRepository = prefix !== undefined && !isIgnored;
  const leftOut = [repository.dir, secretsDir ?? []].flat().map((dir) => toRawPath(relative(root, realpathSync(dir))));
  const listed = await listFiles(root, isInRepository, context);
  const files = listed.filter((path) => !leftOut.some((dir) => isUnderPrefix(path, dir)));
  const { stderr } = await repository.run(['update-index', '--add', '-z', '--stdin'], {
    workTree: root,
    input: joinNulFields(files),
    // Write every file into one pack, which each step can then fetch without repacking.
    config: ['core.bigFileThreshold=1'],
  });
  warnings.push(...parseGitMessages(stderr).map((line) => `In ${root}: ${line}`));
  const rules = await collectOuterRules(root, isInRepository ? prefix : undefined, env);
  const message = formatSnapshotMessage({ rules, prefix });
  const commit = await repository.commit(await repository.line(['write-tree']), [], message);
  await repository.run(['update-ref', 'HEAD', commit]);
  rmSync(join(repository.dir, 'index'), { force: true });
  const converted = prefix === undefined ? [] : await findConvertedFiles(root, files, env);
  if (converted.length > 0) {
    const top = resolve(root, relative(`/${prefix}`, '/'));
    warnings.push(
      `Git converts ${formatRawPaths(converted)}, and the run's patch is to their bytes as they are on disk. ` +
        `If it changes one of them, apply it in ${top} with: git --git-dir=/dev/null apply`,
    );
  }
  return { commit, warnings };
}

/** Returns the files that `git apply` would convert before patching. Line endings matter only for binary patches. */
async function findConvertedFiles(root: string, files: readonly RawPath[], env: Environment): Promise<RawPath[]> {
  const args = ['check-attr', '-z', '--stdin', 'filter', 'ident', 'working-tree-encoding'];
  const options = { cwd: root, env, config: NO_SIDE_EFFECTS_CONFIG, input: joinNulFields(files), accept: [128] };
  const fields = splitNulFields((await runGit(args, options)).stdout);
  const filtered = fields.filter((_, at) => at % 3 === 0 && !['unspecified', 'unset'].includes(fields[at + 2] ?? ''));
  const ends = await queryGit(root, [...LIST_FILES, '--eol'], env, [128]);
  const asBinary = splitNulFields(ends.stdout)
    .flatMap((entry) => NORMALIZED.exec(entry)?.[1] ?? [])
    .filter((path) => statEntry(root, path)?.isFile() && !isUtf8(readFileSync(toDiskPath(root, path))));
  return [...new Set([...filtered, ...asBinary])];
}

/** Uses the user's configuration, so the command must write nothing and run no program that the repository sets. */
function queryGit(cwd: string, args: string[], env: Environment, accept?: number[]): Promise<GitOutput> {
  return runGit(args, { cwd, env: { ...env, GIT_OPTIONAL_LOCKS: '0' }, config: NO_SIDE_EFFECTS_CONFIG, accept });
}

async function queryGitLine(cwd: string, args: string[], env: Environment): Promise<string> {
  return (await queryGit(cwd, args, env, [1])).stdout.toString().replace(/\n$/, '');
}

/** Returns the folder's path in its repository, or undefined if it is not in one. */
async function findRepositoryPrefix(folder: string, { env, warnings }: SnapshotContext): Promise<string | undefined> {
  const args = ['rev-parse', '--is-inside-work-tree', '--show-prefix'];
  const { stdout, stderr } = await queryGit(folder, args, env, [128]);
  const prefix = /^true\n(.*?)\/?\n$/s.exec(stdout.toString())?.[1];
  if (stderr !== '' && prefix === undefined && !stderr.includes('not a git repository')) {
    const [reason] = parseGitMessages(stderr);
    warnings.push(`${folder} is copied as a plain folder, since git can't read its repository: ${reason}`);
  }
  return prefix;
}

/** Lists the files that are tracked or not ignored. A submodule or nested repository is listed by its own rules. */
async function listFiles(folder: string, inRepository: boolean, context: SnapshotContext): Promise<RawPath[]> {
  const { repository, env, warnings } = context;
  const where = inRepository ? env : { ...env, GIT_DIR: repository.dir, GIT_WORK_TREE: folder };
  const { stdout, stderr } = await queryGit(folder, LIST_FILES, where);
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
    const name = formatRawPath(path);
    context.warnings.push(`The repository ${name} in ${folder} is left out, since its name is not UTF-8.`);
    return [];
  }
  const files = await listFiles(nested, (await findRepositoryPrefix(nested, context)) === '', context);
  return files.map((inner) => `${path}/${inner}`);
}

/** Returns undefined if the file is gone, or if a file or a link has replaced one of its folders. */
function statEntry(folder: string, path: RawPath): Stats | undefined {
  try {
    const parent = toDiskPath(folder, path.replace(/\/?[^/]*$/, ''));
    const isDirect = !path.includes('/') || realpathSync.native(parent, 'buffer').equals(parent);
    return isDirect ? lstatSync(toDiskPath(folder, path)) : undefined;
  } catch (error) {
    const code = String(getErrorCode(error));
    if (['ENOENT', 'ENOTDIR', 'ELOOP'].includes(code)) return undefined;
    throw InputError.at(toDiskPath(folder, path).toString(), `can't be read (${code}). Check its permissions.`);
  }
}

async function collectOuterRules(root: string, prefix: string | undefined, env: Environment): Promise<string[]> {
  const configHome = env.XDG_CONFIG_HOME || (env.HOME && join(env.HOME, '.config'));
  const userExcludes = await queryGitLine(root, ['config', '--type=path', 'core.excludesFile'], env);
  const files = [
    userExcludes || (configHome && join(configHome, 'git/ignore')),
    prefix !== undefined && (await queryGitLine(root, ['rev-parse', '--git-path', 'info/exclude'], env)),
  ].flatMap((file) => (file ? [resolve(root, file)] : []));
  const names = prefix ? prefix.split('/') : [];
  return readOuterIgnoreRules(resolve(root, ...names.map(() => '..')), names, files);
}

const SUBJECT = 'Copy the folder given to --workspace';
/** A comment line can't be confused with an ignore rule. */
const PREFIX_LINE = '# prefix: ';

/** What a folder's snapshot needs to know about the directories above the folder. */
export interface FolderContext {
  /** The ignore rules from outside the folder. */
  rules: string[];
  /** The folder's path in its repository, if it is a subfolder of one. */
  prefix?: string;
}

/** The message holds the ignore rules from outside the folder, so that steps ignore what the folder itself would. */
function formatSnapshotMessage({ rules, prefix }: FolderContext): string {
  return [SUBJECT, '', ...(prefix ? [PREFIX_LINE + JSON.stringify(prefix)] : []), ...rules].join('\n');
}

/** The inverse of `formatSnapshotMessage`. Returns undefined for any other commit's message. */
export function parseSnapshotMessage(message: string): FolderContext | undefined {
  const [subject, ...lines] = message.split('\n');
  if (subject !== SUBJECT) return undefined;
  const prefix = lines.find((line) => line.startsWith(PREFIX_LINE))?.slice(PREFIX_LINE.length);
  return { rules: lines.filter((line) => /^[^#]/.test(line)), prefix: prefix && (JSON.parse(prefix) as string) };
}

/** Returns the ignore rules for the folder `names` below `top`, from `files` and its ancestors. Later rules win. */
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

/** Rewrites an ignore rule to be relative to a subfolder. Empty if the rule can't match there. */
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
