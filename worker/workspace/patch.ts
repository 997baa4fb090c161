import { isNote, NOTES, projectPaths } from '../../core/workspace/notes.ts';
import { joinFields, type RawPath } from '../../core/workspace/paths.ts';
import type { Attempt, Result } from '../attempt.ts';
import { fetchBase, type Base } from './base.ts';
import { diff } from './diff.ts';
import { History } from './history.ts';
import { needingGit } from './setting.ts';

/** The run's last step. Its output is every step's changes, merged, as one patch to the pinned commit. */
export async function runPatch(attempt: Attempt): Promise<Result> {
  const brief = attempt.assignment.workspace;
  if (!brief?.ancestors.some(({ changes, superseded }) => changes || superseded)) return { output: '' };
  return needingGit(async () => {
    const base = await fetchBase(attempt, brief);
    const project = await projectPaths(base.repository, base.commit);
    const merged = await new History(base, brief.ancestors).replay((path) => !isNote(path, project));
    return { output: await diff(base.repository, base.commit, await withoutNotes(base, merged, project)) };
  });
}

/** A tracked file that was moved among the notes stays, or the patch would only delete it. */
async function withoutNotes({ repository, commit }: Base, tree: string, project: readonly RawPath[]): Promise<string> {
  if ((await repository.line(['ls-tree', tree, '--', NOTES])) === '') return tree;
  const added = await repository.changedPaths(commit, tree, '--find-renames', '--diff-filter=A');
  const absent = `0 ${'0'.repeat(commit.length)}`;
  const input = joinFields(added.filter((path) => isNote(path, project)).map((path) => `${absent}\t${path}`));
  await repository.run(['read-tree', tree]);
  await repository.run(['update-index', '-z', '--index-info'], { input });
  return repository.line(['write-tree']);
}
