import { isNote, joinNulFields, NOTES_DIR, type RawPath } from '../../core/git/paths.ts';
import { listProjectAgentPaths } from '../../core/git/repository.ts';
import type { Attempt, StepResult } from '../attempt/attempt.ts';
import { fetchBaseCommit, type BaseCommit } from '../workspace/base.ts';
import { diffTrees } from '../workspace/diff.ts';
import { requireGit } from '../workspace/folders.ts';
import { AncestorHistory } from '../workspace/history.ts';

/** The last step of a run with a workspace. It merges all steps' changes into one patch against the pinned commit. */
export async function runPatchStep(attempt: Attempt): Promise<StepResult> {
  const workspace = attempt.assignment.workspace;
  if (!workspace?.ancestors.some(({ changes, superseded }) => changes || superseded)) return { output: '' };
  return requireGit(async () => {
    const base = await fetchBaseCommit(attempt, workspace);
    const project = await listProjectAgentPaths(base.repository, base.commit);
    const merged = await new AncestorHistory(base, workspace.ancestors).replay((path) => !isNote(path, project));
    return { output: await diffTrees(base.repository, base.commit, await withoutNotes(base, merged, project)) };
  });
}

/** Removes new notes from the tree. A tracked file moved into the notes is kept, or the patch would only delete it. */
async function withoutNotes({ repository, commit }: BaseCommit, tree: string, project: RawPath[]): Promise<string> {
  if ((await repository.line(['ls-tree', tree, '--', NOTES_DIR])) === '') return tree;
  const added = await repository.changedPaths(commit, tree, '--find-renames', '--diff-filter=A');
  const absent = `0 ${'0'.repeat(commit.length)}`;
  const input = joinNulFields(added.filter((path) => isNote(path, project)).map((path) => `${absent}\t${path}`));
  await repository.run(['read-tree', tree]);
  await repository.run(['update-index', '-z', '--index-info'], { input });
  return repository.line(['write-tree']);
}
