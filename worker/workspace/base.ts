import { transportOf } from '../../core/workspace/address.ts';
import { surroundingsIn, type Surroundings } from '../../core/workspace/outer-rules.ts';
import type { Repository } from '../../core/workspace/repository.ts';
import type { Attempt } from '../attempt.ts';
import { Remote } from './remote.ts';
import { privateRepository, type WorkspaceBrief } from './setting.ts';

/** The commit that every step of a run starts from, in this worker's own repository. */
export interface Base {
  repository: Repository;
  commit: string;
  /** Where it was fetched from. */
  url?: string;
}

export async function fetchBase(attempt: Attempt, { git, commit }: WorkspaceBrief): Promise<Base> {
  if (!git) {
    const repository = privateRepository(attempt);
    return { repository, commit: await repository.commit(await repository.line(['mktree']), [], 'Start empty') };
  }
  if (commit === undefined || !/^[0-9a-f]{40,64}$/.test(commit)) throw new Error('The run has pinned no commit.');
  attempt.progress('git fetch');
  const remote = new Remote(git, attempt);
  const repository = privateRepository(attempt, commit);
  return { repository, commit: await remote.fetch(repository, commit), url: remote.url };
}

/** What came with a folder's copy. Undefined where the base is no such copy. */
export async function surroundingsOf({ repository, commit, url }: Base): Promise<Surroundings | undefined> {
  const isOnDisk = url !== undefined && transportOf(url) === 'file';
  return isOnDisk ? surroundingsIn(await repository.line(['log', '-1', '--format=%B', commit])) : undefined;
}
