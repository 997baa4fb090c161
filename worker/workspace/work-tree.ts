import { lstatSync } from 'node:fs';
import { GitError, linesOf } from '../../core/workspace/git.ts';
import { isNote, NOTES } from '../../core/workspace/notes.ts';
import { joinFields, showPath, splitFields, type RawPath } from '../../core/workspace/paths.ts';
import type { Repository } from '../../core/workspace/repository.ts';
import { StepFailure } from '../attempt.ts';
import { lookAt, storeFiles } from './read-files.ts';

const GITLINK = '160000';

/** A name that no step is expected to use. An entry for it makes git look inside a nested repository. */
const PROBE = '.skillwave-probe';

export interface WorkTreeOptions {
  repository: Repository;
  root: string;
  /** The tree that the step started from. */
  start: string;
  /** What in `.agents/` is no note. */
  project: readonly RawPath[];
  warn: (message: string) => void;
}

/**
 * A step's files, as the worker's own index knows them.
 * It uses plumbing alone: `git add` and `git status` run git inside a submodule, with that folder's configuration.
 */
export class WorkTree {
  readonly #options: WorkTreeOptions;

  constructor(options: WorkTreeOptions) {
    this.#options = options;
  }

  /** The id of a tree that holds the files as they are now, less the ignored ones. */
  async capture(): Promise<string> {
    const { repository, root } = this.#options;
    if (!lstatSync(root, { throwIfNoEntry: false })?.isDirectory()) {
      throw StepFailure.lasting('WorkspaceRemoved', `The step removed the workspace's own folder, ${root}.`);
    }
    await this.#git(['update-index', '-q', '--ignore-submodules', '--refresh']);
    const { changed, removed } = await this.#tracked();
    // First, so that git sees a folder that has replaced a file or a submodule.
    await this.#remove(removed);
    const paths = [...changed, ...(await this.#untracked())];
    if (paths.length > 0) {
      const stored = await storeFiles(repository, root, paths);
      await this.#remove(changed.filter((path) => !stored.has(path)));
      await this.#enter([...stored].map(([path, { mode, id }]) => `${mode} ${id}\t${path}`));
    }
    await this.#forgetIgnored();
    return repository.line(['write-tree']);
  }

  async #tracked(): Promise<{ changed: RawPath[]; removed: RawPath[] }> {
    const fields = await this.#git(['diff-files', '-z', '--raw', '--ignore-submodules=dirty']).catch(unquoted);
    const [changed, removed]: [RawPath[], RawPath[]] = [[], []];
    for (let at = 0; at < fields.length; at += 2) {
      const [was, is] = fields[at]?.slice(1).split(' ') ?? [];
      if (was === GITLINK && is === GITLINK) continue;
      (is === '000000' || is === GITLINK ? removed : changed).push(fields[at + 1] ?? '');
    }
    return { changed, removed };
  }

  async #untracked(): Promise<RawPath[]> {
    const probes = new Set<RawPath>();
    for (;;) {
      const listed = await this.#others();
      const nested = listed.filter((path) => path.endsWith('/') && !probes.has(path + PROBE));
      if (nested.length === 0) {
        await this.#remove([...probes]);
        return listed.filter((path) => !path.endsWith('/'));
      }
      const empty = await this.#options.repository.line(['hash-object', '-w', '--stdin']);
      await this.#enter(nested.map((folder) => `100644 ${empty}\t${folder}${PROBE}`));
      for (const folder of nested) {
        probes.add(folder + PROBE);
        this.#options.warn(`${showPath(folder)} is a repository of its own. Its files are kept, and its .git is not.`);
      }
    }
  }

  /** A nested repository is listed as its folder, with a slash at the end. */
  async #others(): Promise<RawPath[]> {
    const hasNotes = lookAt(this.#options.root, NOTES)?.isDirectory();
    const [others, notes] = await Promise.all([
      this.#git(['ls-files', '-z', '--others', '--exclude-standard']),
      hasNotes ? this.#git(['ls-files', '-z', '--others', '--', `${NOTES}/`]) : [],
    ]);
    return [...new Set([...others, ...notes.filter((path) => isNote(path, this.#options.project))])];
  }

  /** A file that an earlier turn added does not travel once a later turn has ignored it. */
  async #forgetIgnored(): Promise<void> {
    const ignored = await this.#git(['ls-files', '-z', '--cached', '--ignored', '--exclude-standard']);
    const candidates = new Set(ignored.filter((path) => !isNote(path, this.#options.project)));
    if (candidates.size === 0) return;
    const added = await this.#git([
      'diff-index',
      '-z',
      '--cached',
      '--name-only',
      '--diff-filter=A',
      this.#options.start,
    ]);
    await this.#remove(added.filter((path) => candidates.has(path)));
  }

  async #remove(paths: readonly RawPath[]): Promise<void> {
    if (paths.length > 0) await this.#git(['update-index', '--force-remove', '-z', '--stdin'], joinFields(paths));
  }

  async #enter(entries: readonly string[]): Promise<void> {
    await this.#git(['update-index', '--add', '--replace', '-z', '--index-info'], joinFields(entries));
  }

  /** Git only mentions a folder that it can't open, or a name that it refuses. */
  async #git(args: string[], input?: Buffer): Promise<string[]> {
    const { repository, root, warn } = this.#options;
    const { stdout, stderr } = await repository.run(args, { workTree: root, input });
    for (const line of linesOf(stderr)) warn(`Git could not record all of the workspace: ${line}`);
    return splitFields(stdout);
  }
}

/**
 * To compare files, git reads the refs of a repository in a tracked path, and it quotes one that it can't parse.
 * A step could make that a link to the worker's own Secrets, so git's words are not passed on.
 */
function unquoted(error: unknown): never {
  if (!(error instanceof GitError)) throw error;
  throw StepFailure.lasting(
    'FileUnreadable',
    "Git can't compare the workspace's files. A damaged repository inside it is the likely cause: have the step remove its .git.",
  );
}
