import { formatRawPaths, splitNulFields } from '../../core/git/paths.ts';
import { listProjectAgentPaths } from '../../core/git/repository.ts';
import { didYouMean } from '../../core/text.ts';
import { StepFailure, type Attempt, type StepResult } from '../attempt/attempt.ts';
import { fetchBaseCommit, readCopyMetadata, type BaseCommit } from '../workspace/base.ts';
import { createPrivateRepository, requireGit, type AssignedGitSource } from '../workspace/folders.ts';
import { GitRemote } from '../workspace/remote.ts';
import { packWorkspaceSkills } from '../workspace/skills.ts';

const LFS_POINTER = '^version https://git-lfs.github.com/spec/v1$';
const LFS_POINTER_BYTES = 1024;

/**
 * The first step of a run with a workspace. Its output is JSON: `commit`, which every step starts from; `project`, the
 * paths in `.agents/` that belong to the project and are not notes; `prefix`, a copied folder's path in its repository;
 * and `skills`, the repository's skills.
 */
export function runCheckoutStep(attempt: Attempt): Promise<StepResult> {
  const workspace = attempt.assignment.workspace ?? { ancestors: [] };
  return requireGit(async () => {
    // A commit in the assignment is already pinned, and so is the copy of a local folder.
    const base =
      workspace.git && !workspace.commit
        ? await fetchRef(attempt, workspace.git)
        : await fetchBaseCommit(attempt, workspace);
    await warnAboutMissingContent(attempt, base);
    const skills =
      workspace.skills === undefined ? undefined : await packWorkspaceSkills(attempt, base, workspace.skills);
    const project = await listProjectAgentPaths(base.repository, base.commit);
    const prefix = (await readCopyMetadata(base))?.prefix;
    return {
      output: JSON.stringify({
        commit: base.commit,
        project: project.length > 0 ? project : undefined,
        prefix,
        skills,
      }),
    };
  });
}

async function fetchRef(attempt: Attempt, source: AssignedGitSource): Promise<BaseCommit> {
  attempt.progress('git fetch');
  const remote = new GitRemote(source, attempt);
  const refs = await remote.refs(createPrivateRepository(attempt));
  const id = resolveRef(attempt, source, refs);
  const repository = createPrivateRepository(attempt, [...refs.values()][0]);
  return { repository, commit: await remote.fetch(repository, id), url: remote.url };
}

/** A branch takes precedence over a tag of the same name, as in `git clone --branch`. */
function resolveRef(
  attempt: Attempt,
  { url, ref = 'HEAD' }: AssignedGitSource,
  refs: ReadonlyMap<string, string>,
): string {
  const [name, shadowed] = [ref, `refs/heads/${ref}`, `refs/tags/${ref}`, `refs/${ref}`].filter((full) =>
    refs.has(full),
  );
  if (shadowed)
    attempt.warn(
      `workspace.git.ref "${ref}" is ambiguous, and resolves to ${name}. To use the other ref, write ${shadowed}.`,
    );
  const id = name && (refs.get(`${name}^{}`) ?? refs.get(name));
  if (id) return id;
  if (/^[0-9a-f]{4,64}$/i.test(ref)) return ref.toLowerCase();
  const names = [...refs.keys()].flatMap((full) => /^refs\/(?:heads|tags)\/([^^]+)$/.exec(full)?.[1] ?? []);
  const suggestion = `Set workspace.git.ref to one that it has, such as "${names[0]}".`;
  const missing = ref === 'HEAD' ? 'no default branch' : `no branch or tag "${ref}"`;
  const fix = names.length === 0 ? 'It is empty: push a commit, or use "workspace: {}".' : suggestion;
  throw StepFailure.permanent('RefNotFound', `${url} has ${missing}.${didYouMean(ref, names) || ` ${fix}`}`);
}

async function warnAboutMissingContent(attempt: Attempt, { repository, commit }: BaseCommit): Promise<void> {
  const [listing, { stdout }] = await Promise.all([
    repository.fields(['ls-tree', '-r', '-l', '-z', commit]),
    repository.run(['grep', '-I', '-l', '-z', '-e', LFS_POINTER, commit], { accept: [1] }),
  ]);
  const entries = listing.map((entry) => {
    const [, type, size, path = ''] = /^\S+ (\S+) \S+ +(\S+)\t(.*)$/s.exec(entry) ?? [];
    return { type, path, bytes: Number(size) };
  });
  const submodules = entries.filter(({ type }) => type === 'commit').map(({ path }) => path);
  if (submodules.length > 0)
    attempt.warn(`Submodules are not checked out, so these folders are empty: ${formatRawPaths(submodules)}.`);
  const matches = new Set(splitNulFields(stdout).map((match) => match.slice(commit.length + 1)));
  const pointers = entries
    .filter(({ path, bytes }) => bytes < LFS_POINTER_BYTES && matches.has(path))
    .map(({ path }) => path);
  if (pointers.length > 0)
    attempt.warn(`Git LFS content is not fetched, so these files are pointers: ${formatRawPaths(pointers)}.`);
}
