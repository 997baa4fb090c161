import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { findPathsOutsideScope, formatRawPaths, isNote, type RawPath } from '../../core/git/paths.ts';
import { listProjectAgentPaths } from '../../core/git/repository.ts';
import { StepFailure, type Attempt } from '../attempt/attempt.ts';
import { Mask } from '../redact/mask.ts';
import { createStepGitDirectory, fetchBaseCommit, readCopyMetadata } from './base.ts';
import { applyPatches, diffTrees } from './diff.ts';
import { ExcludedFiles } from './excluded-files.ts';
import { getWorkTreePath, requireGit, type AssignedWorkspace } from './folders.ts';
import { AncestorHistory } from './history.ts';
import { screenChanges } from './screen-changes.ts';
import { WorkTree } from './work-tree.ts';

/** A step's own copy of the run's files. Changes are returned as a git patch, or undefined if nothing changed. */
export interface Workspace {
  /** How many files the step has changed, as of the last delta. */
  changedFiles(): number;
  /** The changes since the last delta, for a checkpoint. */
  delta(): Promise<string | undefined>;
  /** Whether the last delta omitted changes, which a later attempt would therefore lack. */
  hasUnsaved(): boolean;
  /** Returns all changes. Throws a StepFailure if they hold a secret, leave the scope or exceed the limit. */
  finish(): Promise<string | undefined>;
  /** Returns the step's starting files, if that saves later steps a long replay. It is sent with the result. */
  snapshot(): Promise<string | undefined>;
  /** Returns notices for the agent about a file that `edit` has just written, such as that it is ignored. */
  afterWrite(path: string): Promise<string[]>;
  /** Returns the notices for the agent that deltas have produced since the last call. */
  takeNotices(): string[];
}

/** Checks out the pinned commit plus the ancestors' changes and this step's checkpoints, if the run has a workspace. */
export async function openWorkspace(attempt: Attempt, mask = new Mask()): Promise<Workspace | undefined> {
  const assigned = attempt.assignment.workspace;
  return assigned && requireGit(() => open(attempt, assigned, mask));
}

async function open(attempt: Attempt, assigned: AssignedWorkspace, mask: Mask): Promise<Workspace> {
  const { step, checkpoints } = attempt.assignment;
  const base = await fetchBaseCommit(attempt, assigned);
  const { repository } = base;
  const root = getWorkTreePath(attempt.env);
  attempt.progress('git checkout');
  mkdirSync(root, { recursive: true });
  const history = new AncestorHistory(base, assigned.ancestors);
  const [start, rules, project] = await Promise.all([
    history.replay(),
    readCopyMetadata(base).then((metadata) => metadata?.rules),
    listProjectAgentPaths(repository, base.commit),
    repository.run(['read-tree', '--reset', '-u', base.commit], { workTree: root }),
  ]);
  if (rules) writeFileSync(join(repository.dir, 'info/exclude'), `${rules.join('\n')}\n`);
  // A copy of a local folder gets no remote to push to.
  await createStepGitDirectory(rules ? { ...base, url: undefined } : base, root, rules ?? [], project);

  const deltas = checkpoints.flatMap(({ changes }) => changes || []);
  let saved = deltas.length > 0 ? await applyPatches(repository, start, deltas) : start;
  if (saved !== base.commit) await repository.run(['read-tree', '--reset', '-u', saved], { workTree: root });

  const reported = new Set<string>();
  const notices: string[] = [];
  const notify = (message: string): void => {
    attempt.warn(message);
    if (!reported.has(message)) notices.push(message);
    reported.add(message);
  };
  const files = new WorkTree({ repository, root, start, project, warn: notify });
  const excluded = new ExcludedFiles({ repository, root, start, project, warn: (message) => attempt.warn(message) });
  let snapshot: Promise<string | undefined> | undefined;
  let hasUnsaved = false;
  const serially = pLimit(1);
  const countChanged = async (tree: string): Promise<number> => (await repository.changedPaths(start, tree)).length;
  let changed = deltas.length > 0 ? await countChanged(saved) : 0;

  async function capture(): Promise<string> {
    const tree = await files.capture();
    for (const message of await excluded.submodules()) notify(message);
    return tree;
  }

  async function delta(): Promise<string | undefined> {
    try {
      const { tree, refusal } = await screenChanges(repository, saved, await capture(), mask);
      hasUnsaved = refusal !== undefined;
      if (refusal) {
        attempt.warn(refusal.message);
        notices.push(`${refusal.message} Until then, a question or a lost pod puts those files back as they were.`);
      }
      notices.push(...(await excluded.afterCommands()));
      const patch = tree === saved ? '' : await diffTrees(repository, saved, tree);
      if (patch) changed = await countChanged(tree);
      saved = tree;
      return patch || undefined;
    } catch (error) {
      // The step may still remove or ignore the large files. The next delta that fits includes these changes.
      if (!(error instanceof StepFailure && error.failure.reason === 'ChangesTooLarge')) throw error;
      hasUnsaved = true;
      notify(`A turn's files were not checkpointed, so a lost pod would lose them. ${error.message}`);
      return undefined;
    }
  }

  async function finish(): Promise<string | undefined> {
    const { tree, refusal } = await screenChanges(repository, start, await capture(), mask);
    if (refusal) throw refusal;
    // A script produces no deltas, so check here as well.
    notices.push(...(await excluded.afterCommands()));
    if (step.scope) {
      const paths = (await repository.changedPaths(start, tree)).filter((path) => !isNote(path, project));
      checkScope(step.spec.id, step.scope, paths);
    }
    return (await diffTrees(repository, start, tree)) || undefined;
  }

  return {
    changedFiles: () => changed,
    hasUnsaved: () => hasUnsaved,
    delta: () => serially(delta),
    finish: () => serially(finish),
    snapshot: async () => (assigned.skipSnapshot ? undefined : (snapshot ??= history.snapshot(start))),
    afterWrite: (path) => serially(() => excluded.afterWrite(path)),
    takeNotices: () => notices.splice(0),
  };
}

function checkScope(id: string, scope: readonly string[], changed: readonly RawPath[]): void {
  const outside = findPathsOutsideScope(changed, scope);
  if (outside.length === 0) return;
  const rule =
    scope.length === 0
      ? 'though its scope is [], which is read-only'
      : `outside its scope (${scope.map((prefix) => JSON.stringify(prefix)).join(', ')})`;
  const message = `Step "${id}" changed ${formatRawPaths(outside)}, ${rule}. Widen the scope, or list what is built in .gitignore.`;
  throw StepFailure.permanent('OutOfScope', message);
}
