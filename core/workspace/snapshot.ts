import { isUtf8 } from 'node:buffer';
import { lstatSync, readFileSync, realpathSync, rmSync, statSync, type Stats } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import type { Environment } from '../environment.ts';
import { codeOf, InputError } from '../input/problem.ts';
import { git, GitError, GitMissing, linesOf, personalEnvironment, QUIET_CONFIG, type GitOutput } from './git.ts';
import { outerRules, snapshotMessage } from './outer-rules.ts';
import { isBelow, joinFields, onDisk, rawPath, showPath, showPaths, splitFields, type RawPath } from './paths.ts';
import { Repository } from './repository.ts';

/** An entry of `git ls-files --eol` for a file whose CRLF git turns into LF. */
const NORMALIZED = /^i\/(?:lf +w\/(?:crlf|mixed) | +w\/(?:crlf|mixed) +attr\/text)[^\t]*\t(.*)/s;

export interface FolderSnapshot {
  commit: string;
  warnings: string[];
}

interface Survey {
  repository: Repository;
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
    const repository = new Repository(bareRepo, { env });
    return await copy(realpathSync(dir), { repository, env: personalEnvironment(env), secretsDir, warnings: [] });
  } catch (error) {
    if (error instanceof GitMissing) throw InputError.at(dir, error.message);
    if (error instanceof GitError) throw InputError.at(dir, `can't be copied: ${error.said}`);
    throw error;
  }
}

async function copy(root: string, survey: Survey): Promise<FolderSnapshot> {
  const { repository, warnings } = survey;
  const prefix = await prefixInRepository(root, survey);
  // A folder that its repository ignores whole is copied as a plain one.
  const isIgnored = Boolean(prefix) && (await ask(root, ['check-ignore', '-q', '.'], survey.env, [1])).status === 0;
  const isInRepository = prefix !== undefined && !isIgnored;
  const leftOut = [repository.dir, survey.secretsDir ?? []]
    .flat()
    .map((dir) => rawPath(relative(root, realpathSync(dir))));
  const listed = await listFiles(root, isInRepository, survey);
  const files = listed.filter((path) => !leftOut.some((dir) => isBelow(path, dir)));
  const { stderr } = await repository.run(['update-index', '--add', '-z', '--stdin'], {
    workTree: root,
    input: joinFields(files),
    // Every file goes into one pack, which each step then fetches as it is.
    config: ['core.bigFileThreshold=1'],
  });
  warnings.push(...linesOf(stderr).map((line) => `In ${root}: ${line}`));
  const rules = await rulesFromOutside(root, isInRepository ? prefix : undefined, survey);
  const message = snapshotMessage({ rules, prefix });
  const commit = await repository.commit(await repository.line(['write-tree']), [], message);
  await repository.run(['update-ref', 'HEAD', commit]);
  rmSync(join(repository.dir, 'index'), { force: true });
  const converted = prefix === undefined ? [] : await convertedByGit(root, files, survey);
  if (converted.length > 0) {
    const top = resolve(root, relative(`/${prefix}`, '/'));
    warnings.push(
      `Git converts ${showPaths(converted)}, and the run's patch is to their bytes as they are on disk. ` +
        `If it changes one of them, apply it in ${top} with: git --git-dir=/dev/null apply`,
    );
  }
  return { commit, warnings };
}

/** `git apply` converts such a file before it patches it. Line ends are an obstacle only to a binary patch. */
async function convertedByGit(root: string, files: readonly RawPath[], { env }: Survey): Promise<RawPath[]> {
  const args = ['check-attr', '-z', '--stdin', 'filter', 'ident', 'working-tree-encoding'];
  const input = joinFields(files);
  const fields = splitFields((await git(args, { cwd: root, env, config: QUIET_CONFIG, input, accept: [128] })).stdout);
  const filtered = fields.filter((_, at) => at % 3 === 0 && !['unspecified', 'unset'].includes(fields[at + 2] ?? ''));
  const ends = await ask(root, ['ls-files', '-z', '--eol', '--cached', '--others', '--exclude-standard'], env, [128]);
  const asBinary = splitFields(ends.stdout)
    .flatMap((entry) => NORMALIZED.exec(entry)?.[1] ?? [])
    .filter((path) => lookAt(root, path)?.isFile() && !isUtf8(readFileSync(onDisk(root, path))));
  return [...new Set([...filtered, ...asBinary])];
}

/** Asks the person's own git, with commands that neither write nor run a program that the repository names. */
function ask(cwd: string, args: string[], env: Environment, accept?: number[]): Promise<GitOutput> {
  return git(args, { cwd, env: { ...env, GIT_OPTIONAL_LOCKS: '0' }, config: QUIET_CONFIG, accept });
}

async function answer(cwd: string, args: string[], env: Environment): Promise<string> {
  return (await ask(cwd, args, env, [1])).stdout.toString().replace(/\n$/, '');
}

/** The folder's path in its repository. Undefined where it has none. */
async function prefixInRepository(folder: string, { env, warnings }: Survey): Promise<string | undefined> {
  const { stdout, stderr } = await ask(folder, ['rev-parse', '--is-inside-work-tree', '--show-prefix'], env, [128]);
  const prefix = /^true\n(.*?)\/?\n$/s.exec(stdout.toString())?.[1];
  if (stderr !== '' && prefix === undefined && !stderr.includes('not a git repository')) {
    warnings.push(`${folder} is copied as a plain folder, since git can't read its repository: ${linesOf(stderr)[0]}`);
  }
  return prefix;
}

/** What is tracked or not ignored. A submodule or nested repository gives its files, by its own rules. */
async function listFiles(folder: string, inRepository: boolean, survey: Survey): Promise<RawPath[]> {
  const { repository, env, warnings } = survey;
  const where = inRepository ? env : { ...env, GIT_DIR: repository.dir, GIT_WORK_TREE: folder };
  const { stdout, stderr } = await ask(folder, ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], where);
  warnings.push(...linesOf(stderr).map((line) => `In ${folder}: ${line}`));
  const files: RawPath[] = [];
  for (const path of new Set(splitFields(stdout).map((listed) => listed.replace(/\/$/, '')))) {
    const stats = lookAt(folder, path);
    if (stats?.isFile() || stats?.isSymbolicLink()) files.push(path);
    else if (stats?.isDirectory()) for (const inner of await nestedFiles(folder, path, survey)) files.push(inner);
  }
  return files;
}

async function nestedFiles(folder: string, path: RawPath, survey: Survey): Promise<RawPath[]> {
  if (!lookAt(folder, `${path}/.git`)) return [];
  const nested = onDisk(folder, path).toString();
  if (!statSync(nested, { throwIfNoEntry: false })) {
    survey.warnings.push(`The repository ${showPath(path)} in ${folder} is left out, since its name is not UTF-8.`);
    return [];
  }
  const files = await listFiles(nested, (await prefixInRepository(nested, survey)) === '', survey);
  return files.map((inner) => `${path}/${inner}`);
}

/** Undefined for a tracked file that is gone, also where a file or a link has replaced one of its folders. */
function lookAt(folder: string, path: RawPath): Stats | undefined {
  try {
    const parent = onDisk(folder, path.replace(/\/?[^/]*$/, ''));
    const isDirect = !path.includes('/') || realpathSync.native(parent, 'buffer').equals(parent);
    return isDirect ? lstatSync(onDisk(folder, path)) : undefined;
  } catch (error) {
    if (['ENOENT', 'ENOTDIR', 'ELOOP'].includes(String(codeOf(error)))) return undefined;
    throw InputError.at(
      onDisk(folder, path).toString(),
      `can't be read (${String(codeOf(error))}). Check its permissions.`,
    );
  }
}

async function rulesFromOutside(root: string, prefix: string | undefined, { env }: Survey): Promise<string[]> {
  const settings = env.XDG_CONFIG_HOME || (env.HOME && join(env.HOME, '.config'));
  const personal = await answer(root, ['config', '--type=path', 'core.excludesFile'], env);
  const files = [
    personal || (settings && join(settings, 'git/ignore')),
    prefix !== undefined && (await answer(root, ['rev-parse', '--git-path', 'info/exclude'], env)),
  ].flatMap((file) => (file ? [resolve(root, file)] : []));
  const names = prefix ? prefix.split('/') : [];
  return outerRules(resolve(root, ...names.map(() => '..')), names, files);
}
