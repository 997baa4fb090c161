import { constants, lstatSync, readlinkSync, type Stats } from 'node:fs';
import { open, type FileHandle } from 'node:fs/promises';
import { GitError, parseGitMessages } from '../../core/git/git.ts';
import { formatRawPath, isNote, joinNulFields, NOTES_DIR, splitNulFields, toDiskPath } from '../../core/git/paths.ts';
import type { RawPath } from '../../core/git/paths.ts';
import type { GitRepository } from '../../core/git/repository.ts';
import { formatBytes, limits } from '../../core/limits.ts';
import { getErrorCode } from '../../core/parse/diagnostics.ts';
import { StepFailure } from '../attempt/attempt.ts';
import { changesTooLarge } from './diff.ts';

const GITLINK = '160000';

/** A name that no step is expected to use. An index entry for it makes git look inside a nested repository. */
const PROBE = '.skillwave-probe';

export interface WorkTreeOptions {
  repository: GitRepository;
  root: string;
  /** The tree that the step started from. */
  start: string;
  /** The paths in `.agents/` that belong to the project, and so are not notes. */
  project: readonly RawPath[];
  warn: (message: string) => void;
}

/**
 * Tracks a step's files in the worker's own index. It uses only plumbing commands, because `git add` and `git status`
 * run git inside a submodule with that folder's configuration.
 */
export class WorkTree {
  readonly #options: WorkTreeOptions;

  constructor(options: WorkTreeOptions) {
    this.#options = options;
  }

  /** Returns the id of a tree with the current files, except ignored ones. */
  async capture(): Promise<string> {
    const { repository, root } = this.#options;
    if (!lstatSync(root, { throwIfNoEntry: false })?.isDirectory()) {
      throw StepFailure.permanent('WorkspaceRemoved', `The step removed the workspace's own folder, ${root}.`);
    }
    await this.#git(['update-index', '-q', '--ignore-submodules', '--refresh']);
    const { changed, removed } = await this.#tracked();
    // Remove entries first, so that git sees a folder that has replaced a file or a submodule.
    await this.#remove(removed);
    const paths = [...changed, ...(await this.#untracked())];
    if (paths.length > 0) {
      const stored = await storeFiles(repository, root, paths);
      await this.#remove(changed.filter((path) => !stored.has(path)));
      await this.#addToIndex([...stored].map(([path, { mode, id }]) => `${mode} ${id}\t${path}`));
    }
    await this.#forgetIgnored();
    return repository.line(['write-tree']);
  }

  async #tracked(): Promise<{ changed: RawPath[]; removed: RawPath[] }> {
    const args = ['diff-files', '-z', '--raw', '--ignore-submodules=dirty'];
    const fields = await this.#git(args).catch(throwWithoutGitOutput);
    const [changed, removed]: [RawPath[], RawPath[]] = [[], []];
    for (let at = 0; at < fields.length; at += 2) {
      const [was, is] = fields[at]?.slice(1).split(' ') ?? [];
      if (was === GITLINK && is === GITLINK) continue;
      (is === '000000' || is === GITLINK ? removed : changed).push(fields[at + 1] ?? '');
    }
    return { changed, removed };
  }

  async #untracked(): Promise<RawPath[]> {
    const { repository, warn } = this.#options;
    const probes = new Set<RawPath>();
    for (;;) {
      const listed = await this.#others();
      const nested = listed.filter((path) => path.endsWith('/') && !probes.has(path + PROBE));
      if (nested.length === 0) {
        await this.#remove([...probes]);
        return listed.filter((path) => !path.endsWith('/'));
      }
      const empty = await repository.line(['hash-object', '-w', '--stdin']);
      await this.#addToIndex(nested.map((folder) => `100644 ${empty}\t${folder}${PROBE}`));
      for (const folder of nested) {
        probes.add(folder + PROBE);
        warn(`${formatRawPath(folder)} is a repository of its own. Its files are kept, and its .git is not.`);
      }
    }
  }

  /** A nested repository is listed as its folder, with a trailing slash. */
  async #others(): Promise<RawPath[]> {
    const hasNotes = statInWorkTree(this.#options.root, NOTES_DIR)?.isDirectory();
    const [others, notes] = await Promise.all([
      this.#git(['ls-files', '-z', '--others', '--exclude-standard']),
      hasNotes ? this.#git(['ls-files', '-z', '--others', '--', `${NOTES_DIR}/`]) : [],
    ]);
    return [...new Set([...others, ...notes.filter((path) => isNote(path, this.#options.project))])];
  }

  /** Drops files that an earlier turn added and a later turn ignored. */
  async #forgetIgnored(): Promise<void> {
    const { project, start } = this.#options;
    const ignored = await this.#git(['ls-files', '-z', '--cached', '--ignored', '--exclude-standard']);
    const candidates = new Set(ignored.filter((path) => !isNote(path, project)));
    if (candidates.size === 0) return;
    const added = await this.#git(['diff-index', '-z', '--cached', '--name-only', '--diff-filter=A', start]);
    await this.#remove(added.filter((path) => candidates.has(path)));
  }

  async #remove(paths: readonly RawPath[]): Promise<void> {
    if (paths.length > 0) await this.#git(['update-index', '--force-remove', '-z', '--stdin'], joinNulFields(paths));
  }

  async #addToIndex(entries: readonly string[]): Promise<void> {
    await this.#git(['update-index', '--add', '--replace', '-z', '--index-info'], joinNulFields(entries));
  }

  /** Passes on git's warnings, because git does not fail on a folder that it can't open or a name that it rejects. */
  async #git(args: string[], input?: Buffer): Promise<string[]> {
    const { repository, root, warn } = this.#options;
    const { stdout, stderr } = await repository.run(args, { workTree: root, input });
    for (const line of parseGitMessages(stderr)) warn(`Git could not record all of the workspace: ${line}`);
    return splitNulFields(stdout);
  }
}

/**
 * To compare files, git reads the refs of a repository in a tracked path, and quotes any that it can't parse. A step
 * could symlink those to the worker's Secrets, so git's output is dropped.
 */
function throwWithoutGitOutput(error: unknown): never {
  if (!(error instanceof GitError)) throw error;
  const message =
    "Git can't compare the workspace's files. A damaged repository inside it is the likely cause: have the step remove its .git.";
  throw StepFailure.permanent('FileUnreadable', message);
}

/** Git's mode and blob id, by path. */
type StoredFiles = Map<RawPath, { mode: string; id: string }>;
type FileContent = { mode: string; content: Buffer };

/**
 * Stores a work tree's files and symlinks as blobs. Other paths, and missing ones, are omitted from the result. The
 * worker opens them itself, because git would follow a symlink that a step's process swapped in, which could lead to
 * the worker's Secrets.
 */
async function storeFiles(repository: GitRepository, root: string, paths: readonly RawPath[]): Promise<StoredFiles> {
  const sizes = paths.map((path) => [path, statInWorkTree(root, path)?.size ?? 0] as const);
  if (sizes.reduce((sum, [, bytes]) => sum + bytes, 0) > limits.changedFileBytes) {
    const limit = formatBytes(limits.changedFileBytes);
    throw changesTooLarge(`The files that changed hold more than ${limit}, the limit for changed files.`, sizes);
  }
  const stored: { path: RawPath; mode: string }[] = [];
  async function* blobs(): AsyncGenerator<Buffer> {
    for (const path of paths) {
      const file = await readWorkTreeFile(root, path);
      if (!file) continue;
      const mark = stored.push({ path, mode: file.mode });
      yield Buffer.from(`blob\nmark :${mark}\ndata ${file.content.length}\n`);
      if (file.content.length > 0) yield file.content;
      yield Buffer.from(`\nget-mark :${mark}\n`);
    }
  }
  const ids = (await repository.line(['fast-import', '--quiet', '--depth=0'], { input: blobs() })).split('\n');
  return new Map(stored.map(({ path, mode }, at) => [path, { mode, id: ids[at] ?? '' }]));
}

const isGone = (error: unknown): boolean => ['ENOENT', 'ENOTDIR', 'ELOOP'].includes(String(getErrorCode(error)));

export function statInWorkTree(root: string, path: RawPath): Stats | undefined {
  try {
    return lstatSync(toDiskPath(root, path));
  } catch (error) {
    if (isGone(error)) return undefined;
    throw unreadable(path, error);
  }
}

/** Reads a file or a symlink without following symlinks. Returns undefined for any other or a missing path. */
export async function readWorkTreeFile(root: string, path: RawPath): Promise<FileContent | undefined> {
  const file = toDiskPath(root, path);
  const seen = statInWorkTree(root, path);
  let handle: FileHandle | undefined;
  try {
    if (seen?.isSymbolicLink()) return { mode: '120000', content: readlinkSync(file, 'buffer') };
    if (!seen?.isFile()) return undefined;
    handle = await open(file, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    const stats = await handle.stat();
    if (!stats.isFile() || !isOpenAt(handle, file)) return undefined;
    return { mode: stats.mode & 0o100 ? '100755' : '100644', content: await handle.readFile() };
  } catch (error) {
    if (isGone(error)) return undefined;
    throw unreadable(path, error);
  } finally {
    await handle?.close();
  }
}

/** Whether no parent folder was a symlink. Only Linux can tell, and only a pod has files to hide from a step. */
function isOpenAt(handle: FileHandle, file: Buffer): boolean {
  return process.platform !== 'linux' || readlinkSync(`/proc/self/fd/${handle.fd}`, 'buffer').equals(file);
}

function unreadable(path: RawPath, error: unknown): StepFailure {
  const message =
    `${formatRawPath(path)} in the workspace can't be read (${String(getErrorCode(error))}). ` +
    'Have the step make it readable, or list it in .gitignore.';
  return StepFailure.permanent('FileUnreadable', message);
}
