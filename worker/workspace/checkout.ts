import { didYouMean } from '../../core/input/problem.ts';
import { projectPaths } from '../../core/workspace/notes.ts';
import { showPaths, splitFields } from '../../core/workspace/paths.ts';
import { StepFailure, type Attempt, type Result } from '../attempt.ts';
import { fetchBase, surroundingsOf, type Base } from './base.ts';
import { Remote } from './remote.ts';
import { needingGit, privateRepository, type GitSource } from './setting.ts';
import { packSkills } from './skills.ts';

const LFS_POINTER = '^version https://git-lfs.github.com/spec/v1$';
const LFS_POINTER_BYTES = 1024;

/**
 * The run's first step. Its output is JSON: the commit that every step starts from, what in its `.agents/` is no note,
 * a copied folder's path in its repository, and the repository's skills.
 */
export function checkOut(attempt: Attempt): Promise<Result> {
  const brief = attempt.assignment.workspace ?? { ancestors: [] };
  return needingGit(async () => {
    // A commit that is given is pinned already, as a folder's copy is.
    const base = brief.git && !brief.commit ? await pin(attempt, brief.git) : await fetchBase(attempt, brief);
    await warnOfAbsentContent(attempt, base);
    const skills = brief.skills === undefined ? undefined : await packSkills(attempt, base, brief.skills);
    const project = await projectPaths(base.repository, base.commit);
    const prefix = (await surroundingsOf(base))?.prefix;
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

async function pin(attempt: Attempt, source: GitSource): Promise<Base> {
  attempt.progress('git fetch');
  const remote = new Remote(source, attempt);
  const refs = await remote.refs(privateRepository(attempt));
  const id = resolveRef(attempt, source, refs);
  const repository = privateRepository(attempt, [...refs.values()][0]);
  return { repository, commit: await remote.fetch(repository, id), url: remote.url };
}

/** A branch wins over a tag of its name, as in `git clone --branch`. */
function resolveRef(attempt: Attempt, { url, ref = 'HEAD' }: GitSource, refs: ReadonlyMap<string, string>): string {
  const [name, shadowed] = [ref, `refs/heads/${ref}`, `refs/tags/${ref}`, `refs/${ref}`].filter((full) =>
    refs.has(full),
  );
  if (shadowed)
    attempt.warn(`workspace.git.ref "${ref}" is taken as ${name}. For the other of that name, write ${shadowed}.`);
  const id = name && (refs.get(`${name}^{}`) ?? refs.get(name));
  if (id) return id;
  if (/^[0-9a-f]{4,64}$/i.test(ref)) return ref.toLowerCase();
  const names = [...refs.keys()].flatMap((full) => /^refs\/(?:heads|tags)\/([^^]+)$/.exec(full)?.[1] ?? []);
  const some = `Set workspace.git.ref to one that it has, such as "${names[0]}".`;
  const lacks = ref === 'HEAD' ? 'no default branch' : `no branch or tag "${ref}"`;
  const mend = names.length === 0 ? 'It is empty: push a commit, or use "workspace: {}".' : some;
  throw StepFailure.lasting('RefNotFound', `${url} has ${lacks}.${didYouMean(ref, names) || ` ${mend}`}`);
}

async function warnOfAbsentContent(attempt: Attempt, { repository, commit }: Base): Promise<void> {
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
    attempt.warn(`Submodules are not checked out, so these folders are empty: ${showPaths(submodules)}.`);
  const matches = new Set(splitFields(stdout).map((match) => match.slice(commit.length + 1)));
  const pointers = entries
    .filter(({ path, bytes }) => bytes < LFS_POINTER_BYTES && matches.has(path))
    .map(({ path }) => path);
  if (pointers.length > 0)
    attempt.warn(`Git LFS content is not fetched, so these files are pointers: ${showPaths(pointers)}.`);
}
