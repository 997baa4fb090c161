import { constants, existsSync } from 'node:fs';
import { copyFile, cp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parseSnapshotMessage, type FolderContext } from '../../core/git/folder-snapshot.ts';
import { buildNoteIgnoreRules, toRawPath, type RawPath } from '../../core/git/paths.ts';
import { GIT_AUTHOR, initGitDirectory, type GitRepository } from '../../core/git/repository.ts';
import { detectGitTransport } from '../../core/git/url.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { createPrivateRepository, type AssignedWorkspace } from './folders.ts';
import { GitRemote } from './remote.ts';

/** The commit that every step of a run starts from, in this worker's private repository. */
export interface BaseCommit {
  repository: GitRepository;
  commit: string;
  /** Where it was fetched from. */
  url?: string;
}

export async function fetchBaseCommit(attempt: Attempt, { git, commit }: AssignedWorkspace): Promise<BaseCommit> {
  if (!git) {
    const repository = createPrivateRepository(attempt);
    return { repository, commit: await repository.commit(await repository.line(['mktree']), [], 'Start empty') };
  }
  if (commit === undefined || !/^[0-9a-f]{40,64}$/.test(commit)) throw new Error('The run has pinned no commit.');
  attempt.progress('git fetch');
  const remote = new GitRemote(git, attempt);
  const repository = createPrivateRepository(attempt, commit);
  return { repository, commit: await remote.fetch(repository, commit), url: remote.url };
}

/** Returns the metadata that was stored with a copy of a local folder, or undefined if the base is not such a copy. */
export async function readCopyMetadata({ repository, commit, url }: BaseCommit): Promise<FolderContext | undefined> {
  const isOnDisk = url !== undefined && detectGitTransport(url) === 'file';
  return isOnDisk ? parseSnapshotMessage(await repository.line(['log', '-1', '--format=%B', commit])) : undefined;
}

const quoted = (value: string): string => `"${value.replaceAll(/["\\]/g, '\\$&')}"`;

/**
 * Creates a `.git` in the work tree for the step's own use, with HEAD and the index at the pinned commit. It is an
 * independent copy without credentials, and nothing in it affects what the worker records. The worker's index must be
 * at the pinned commit.
 */
export async function createStepGitDirectory(
  { repository, commit, url }: BaseCommit,
  root: string,
  ignored: readonly string[],
  project: readonly RawPath[],
): Promise<void> {
  const dir = join(root, '.git');
  const user = `[user]\n\tname = ${GIT_AUTHOR.name}\n\temail = ${GIT_AUTHOR.email}\n`;
  const origin = url && `[remote "origin"]\n\turl = ${quoted(url)}\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n`;
  initGitDirectory(dir, `\tbare = false\n${user}${origin ?? ''}`, commit);
  const files = ['index', 'shallow'].filter((name) => existsSync(join(repository.dir, name)));
  const excludes = [...buildNoteIgnoreRules(project), ...ignored.map(toRawPath), ''];
  await Promise.all([
    cp(join(repository.dir, 'objects'), join(dir, 'objects'), { recursive: true, mode: constants.COPYFILE_FICLONE }),
    ...files.map((name) => copyFile(join(repository.dir, name), join(dir, name))),
    writeFile(join(dir, 'refs/heads/skillwave'), `${commit}\n`),
    // Make the step's `git add` exclude the same files as the run's patch.
    writeFile(join(dir, 'info/exclude'), excludes.join('\n'), 'latin1'),
  ]);
}
