import { isNote, NOTES } from '../../core/workspace/paths.ts';
import type { Attempt, Result } from '../attempt.ts';
import { fetchBase } from './base.ts';
import { diff } from './diff.ts';
import { commitAfter } from './history.ts';
import { needingGit } from './setting.ts';

/** The run's last step. Its output is every step's changes, merged, as one patch to the pinned commit. */
export async function runPatch(attempt: Attempt): Promise<Result> {
  const brief = attempt.assignment.workspace;
  if (!brief?.ancestors.some(({ changes }) => changes)) return { output: '' };
  return needingGit(async () => {
    const base = await fetchBase(attempt, brief);
    const ids = brief.ancestors.map(({ id }) => id);
    const merged = await commitAfter(base, brief.ancestors, ids, (path) => !isNote(path));
    return { output: await diff(base.repository, base.commit, merged, [`:(exclude)${NOTES}/`]) };
  });
}
