import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { OUT_OF_SCOPE } from '../../core/learning/events.ts';
import { isNote, projectPaths } from '../../core/workspace/notes.ts';
import { outsideScope, showPaths, type RawPath } from '../../core/workspace/paths.ts';
import { StepFailure, type Attempt } from '../attempt.ts';
import { screenChanges } from '../mask/changes.ts';
import { Mask } from '../mask/mask.ts';
import { fetchBase, surroundingsOf } from './base.ts';
import { applyPatches, diff, TOO_LARGE } from './diff.ts';
import { History } from './history.ts';
import { LeftOut } from './left-out.ts';
import { giveOwnGit } from './own-git.ts';
import { needingGit, workTreeOf, type WorkspaceBrief } from './setting.ts';
import { WorkTree } from './work-tree.ts';

/** A step's own copy of the run's files. Its changes are a git patch, or undefined where nothing changed. */
export interface Workspace {
  /** How many files the step has changed, as of the last delta. */
  changedFiles(): number;
  /** The changes since the last delta, for a checkpoint. */
  delta(): Promise<string | undefined>;
  /** Whether the last delta left changes out, which a later attempt would therefore lack. */
  hasUnsaved(): boolean;
  /** All of the step's changes. Throws a StepFailure where they hold a secret, leave its scope or pass the limit. */
  finish(): Promise<string | undefined>;
  /** The files that the step started from, where that saves later steps a long replay. It goes with the result. */
  snapshot(): Promise<string | undefined>;
  /** What to tell the agent of a file that `edit` has just written, such as that it is ignored. */
  afterWrite(path: string): Promise<string[]>;
  /** What the deltas since the last call have found that the agent should know. */
  takeNotices(): string[];
}

/**
 * Prepares the files: the pinned commit, the ancestors' changes, then this step's checkpoints.
 * Undefined where the run has no workspace.
 */
export async function openWorkspace(attempt: Attempt, mask = new Mask()): Promise<Workspace | undefined> {
  const brief = attempt.assignment.workspace;
  return brief && needingGit(() => open(attempt, brief, mask));
}

async function open(attempt: Attempt, brief: WorkspaceBrief, mask: Mask): Promise<Workspace> {
  const { step, checkpoints } = attempt.assignment;
  const base = await fetchBase(attempt, brief);
  const { repository } = base;
  const root = workTreeOf(attempt.env);
  attempt.progress('git checkout');
  mkdirSync(root, { recursive: true });
  const history = new History(base, brief.ancestors);
  const [start, rules, project] = await Promise.all([
    history.replay(),
    surroundingsOf(base).then((surroundings) => surroundings?.rules),
    projectPaths(repository, base.commit),
    repository.run(['read-tree', '--reset', '-u', base.commit], { workTree: root }),
  ]);
  if (rules) writeFileSync(join(repository.dir, 'info/exclude'), `${rules.join('\n')}\n`);
  // A folder's copy is no place to push to.
  await giveOwnGit(rules ? { ...base, url: undefined } : base, root, rules ?? [], project);

  const deltas = checkpoints.flatMap(({ changes }) => changes || []);
  let saved = deltas.length > 0 ? await applyPatches(repository, start, deltas) : start;
  if (saved !== base.commit) await repository.run(['read-tree', '--reset', '-u', saved], { workTree: root });

  const told = new Set<string>();
  const notices: string[] = [];
  const tell = (message: string): void => {
    attempt.warn(message);
    if (!told.has(message)) notices.push(message);
    told.add(message);
  };
  const files = new WorkTree({ repository, root, start, project, warn: tell });
  const leftOut = new LeftOut({ repository, root, start, project, warn: (message) => attempt.warn(message) });
  let snapshot: Promise<string | undefined> | undefined;
  let hasUnsaved = false;
  const inTurn = pLimit(1);
  const changedIn = async (tree: string): Promise<number> => (await repository.changedPaths(start, tree)).length;
  let changed = deltas.length > 0 ? await changedIn(saved) : 0;

  async function capture(): Promise<string> {
    const tree = await files.capture();
    for (const message of await leftOut.submodules()) tell(message);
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
      notices.push(...(await leftOut.afterCommands()));
      const patch = tree === saved ? '' : await diff(repository, saved, tree);
      if (patch) changed = await changedIn(tree);
      saved = tree;
      return patch || undefined;
    } catch (error) {
      // The step may yet remove or ignore what is too large. The next delta that fits has everything since the last.
      if (!(error instanceof StepFailure && error.failure.reason === TOO_LARGE)) throw error;
      hasUnsaved = true;
      tell(`A turn's files were not checkpointed, so a lost pod would lose them. ${error.message}`);
      return undefined;
    }
  }

  async function finish(): Promise<string | undefined> {
    const { tree, refusal } = await screenChanges(repository, start, await capture(), mask);
    if (refusal) throw refusal;
    // A script has no deltas.
    notices.push(...(await leftOut.afterCommands()));
    if (step.scope) {
      const paths = (await repository.changedPaths(start, tree)).filter((path) => !isNote(path, project));
      checkScope(step.spec.id, step.scope, paths);
    }
    return (await diff(repository, start, tree)) || undefined;
  }

  return {
    changedFiles: () => changed,
    hasUnsaved: () => hasUnsaved,
    delta: () => inTurn(delta),
    finish: () => inTurn(finish),
    snapshot: async () => (brief.skipSnapshot ? undefined : (snapshot ??= history.snapshot(start))),
    afterWrite: (path) => inTurn(() => leftOut.afterWrite(path)),
    takeNotices: () => notices.splice(0),
  };
}

function checkScope(id: string, scope: readonly string[], changed: readonly RawPath[]): void {
  const outside = outsideScope(changed, scope);
  if (outside.length === 0) return;
  const rule =
    scope.length === 0
      ? 'though its scope is [], which is read-only'
      : `outside its scope (${scope.map((prefix) => JSON.stringify(prefix)).join(', ')})`;
  throw StepFailure.lasting(
    OUT_OF_SCOPE,
    `Step "${id}" changed ${showPaths(outside)}, ${rule}. Widen the scope, or list what is built in .gitignore.`,
  );
}
