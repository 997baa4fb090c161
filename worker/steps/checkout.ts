import { existsSync, realpathSync, statSync } from 'node:fs';
import { join, posix } from 'node:path';
import { loadCatalogFolder, prefixDiagnosticPaths } from '../../core/catalog/load/folder.ts';
import { packCatalog, type ConfigMap } from '../../core/catalog/pack/config-maps.ts';
import { formatRawPaths, isUnderPrefix, splitNulFields } from '../../core/git/paths.ts';
import { listProjectAgentPaths } from '../../core/git/repository.ts';
import { formatBytes, limits } from '../../core/limits.ts';
import { formatDiagnostic, InputError } from '../../core/parse/diagnostics.ts';
import { didYouMean } from '../../core/text.ts';
import { StepFailure, type Attempt, type StepResult } from '../attempt/attempt.ts';
import { fetchBaseCommit, readCopyMetadata, type BaseCommit } from '../workspace/base.ts';
import { createPrivateFolder, createPrivateRepository, requireGit } from '../workspace/folders.ts';
import type { AssignedGitSource } from '../workspace/folders.ts';
import { GitRemote } from '../workspace/remote.ts';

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
    const { git, commit, skills: folder } = workspace;
    const base = git && !commit ? await fetchRef(attempt, git) : await fetchBaseCommit(attempt, workspace);
    await warnAboutMissingContent(attempt, base);
    const skills = folder === undefined ? undefined : await packWorkspaceSkills(attempt, base, folder);
    const paths = await listProjectAgentPaths(base.repository, base.commit);
    const project = paths.length > 0 ? paths : undefined;
    const prefix = (await readCopyMetadata(base))?.prefix;
    return { output: JSON.stringify({ commit: base.commit, project, prefix, skills }) };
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
function resolveRef(attempt: Attempt, { url, ref = 'HEAD' }: AssignedGitSource, refs: Map<string, string>): string {
  const candidates = [ref, `refs/heads/${ref}`, `refs/tags/${ref}`, `refs/${ref}`];
  const [name, shadowed] = candidates.filter((full) => refs.has(full));
  const advice = `To use the other ref, write ${shadowed}.`;
  if (shadowed) attempt.warn(`workspace.git.ref "${ref}" is ambiguous, and resolves to ${name}. ${advice}`);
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
  const pointers = entries.flatMap(({ path, bytes }) => (bytes < LFS_POINTER_BYTES && matches.has(path) ? path : []));
  if (pointers.length > 0)
    attempt.warn(`Git LFS content is not fetched, so these files are pointers: ${formatRawPaths(pointers)}.`);
}

/** Packs a folder's skills as a catalog layer. Agents are left out, because one could send a key to another server. */
async function packWorkspaceSkills(attempt: Attempt, base: BaseCommit, folder: string): Promise<ConfigMap[]> {
  const { repository, commit } = base;
  const fail = (problem: string): StepFailure =>
    StepFailure.permanent('InvalidWorkspace', `workspace.skills "${folder}" ${problem}`);
  const root = createPrivateFolder(attempt.env, 'skills');
  // Check out the whole tree: the folder may be a symlink, and a skill may require a file outside it.
  await repository.run(['read-tree', '--reset', '-u', commit], { workTree: root });
  const path = join(root, folder);
  if (posix.isAbsolute(folder) || !isUnderPrefix(existsSync(path) ? realpathSync(path) : path, root)) {
    throw fail('leads out of the repository. Name a folder in it.');
  }
  if (!existsSync(path) || !statSync(path).isDirectory()) {
    const advice = "Name one that is committed, relative to the repository's root.";
    throw fail(`is not a folder in commit ${commit.slice(0, 12)}. ${advice}`);
  }
  try {
    const loaded = loadCatalogFolder(path);
    const { skills, problems } = loaded;
    for (const problem of prefixDiagnosticPaths(folder, problems)) attempt.warn(formatDiagnostic(problem));
    if (skills.size === 0) attempt.warn(`workspace.skills "${folder}" holds no skill.`);
    const others = [...loaded.agents.keys(), ...loaded.mcpServers.keys(), ...loaded.tools.keys()];
    if (others.length > 0)
      attempt.warn(`workspace.skills provides only skills, so these are left out: ${others.join(', ')}.`);
    const layer = { ...loaded, agents: new Map(), mcpServers: new Map(), tools: new Map() };
    const packed = packCatalog(layer, { name: 'workspace' });
    if (JSON.stringify(packed).length <= limits.outputBytes) return packed;
    const limit = formatBytes(limits.outputBytes);
    throw fail(`packs to more than ${limit}, the limit for it. Move large skills to the catalog.`);
  } catch (error) {
    throw error instanceof InputError ? fail(`can't be loaded: ${error.message.replaceAll(`${root}/`, '')}`) : error;
  }
}
