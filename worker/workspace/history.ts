import { GitError } from '../../core/git/git.ts';
import { listPatchPaths } from '../../core/git/patch-text.ts';
import { formatRawPath, isUnderPrefix, splitNulFields, type RawPath } from '../../core/git/paths.ts';
import { formatStoredSnapshot, listPatchSources, parseStoredSnapshot, planReplay } from '../../core/git/replay-plan.ts';
import type { MergeOperation, PatchSource, ReplayOperation, StoredSnapshot } from '../../core/git/replay-plan.ts';
import { KiB, limits } from '../../core/limits.ts';
import { StepFailure } from '../attempt/attempt.ts';
import type { BaseCommit } from './base.ts';
import { applyPatches, diffTreesWithin } from './diff.ts';
import type { AssignedAncestor } from './folders.ts';

type PathFilter = (path: RawPath) => boolean;

const CONFLICTS_SHOWN = 10;
const STEPS_SHOWN = 10;

/** The fixed cost of one patch or merge, expressed in bytes of patch. */
const OPERATION_BYTES = 16 * KiB;
/** A replay that costs less is not worth a snapshot. */
const SNAPSHOT_AFTER_BYTES = 128 * KiB;
/** A file restored to its pinned content can still conflict. A snapshot keeps the authors of this many. */
const RESTORED_PATHS_KEPT = 100;

/** Replays ancestors' changes. Every worker merges alike, so a patch is applied to the tree that it was made from. */
export class AncestorHistory {
  readonly #base: BaseCommit;
  readonly #ancestors: readonly AssignedAncestor[];
  readonly #plan: ReplayOperation<string>[];
  readonly #mergeBases = new Map<string, string>();

  constructor(base: BaseCommit, ancestors: readonly AssignedAncestor[]) {
    this.#base = base;
    this.#ancestors = ancestors;
    this.#plan = planReplay(ancestors);
  }

  /** Returns the tree with all changes, or the pinned commit if there are none. Irrelevant conflicts remain. */
  async replay(isRelevant: PathFilter = () => true): Promise<string> {
    const { repository, commit } = this.#base;
    const states = [commit];
    const at = (state: number): string => states[state] ?? commit;
    for (const operation of this.#plan) {
      if (operation.kind === 'merge') states.push(await this.#merge(operation, at, isRelevant));
      else
        states.push(await applyPatches(repository, at(operation.to), operation.sources.map(getPatch).filter(Boolean)));
    }
    return at(states.length - 1);
  }

  /**
   * Returns the replayed tree as a single patch, if that is at most half the size of the patches that it replaces. So
   * what a later step receives grows with the changed files and not with the run's length, and snapshots add at most
   * half to the stored patches.
   */
  async snapshot(tree: string): Promise<string | undefined> {
    const patches = listPatchSources(this.#plan).filter(({ field }) => field === 'changes');
    const operations = patches.length + this.#plan.filter(({ kind }) => kind === 'merge').length;
    const cost = patches.reduce((sum, source) => sum + getPatch(source).length, operations * OPERATION_BYTES);
    if (patches.length < 2 || cost < SNAPSHOT_AFTER_BYTES) return undefined;
    const maxBytes = Math.min(cost / 2, limits.changesBytes);
    const patch = await diffTreesWithin(maxBytes, this.#base.repository, this.#base.commit, tree);
    if (patch === undefined) return undefined;
    const latest = [...new Map(this.#authors())];
    const paths = new Set(listPatchPaths(patch));
    const restored = latest.filter(([path]) => !paths.has(path)).slice(-RESTORED_PATHS_KEPT);
    const text = formatStoredSnapshot({ authors: [...latest.filter(([path]) => paths.has(path)), ...restored], patch });
    return Buffer.byteLength(text) <= limits.changesBytes ? text : undefined;
  }

  /** Lists which step changed which path, oldest first, as far as the received patches and snapshots show. */
  #authors(): StoredSnapshot['authors'] {
    const order = new Map(this.#ancestors.map(({ id }, at) => [id, at]));
    return this.#ancestors
      .flatMap(({ id, changes = '', snapshot }): StoredSnapshot['authors'] => [
        ...(snapshot === undefined ? [] : parseStoredSnapshot(snapshot).authors),
        ...listPatchPaths(changes).map((path): [string, string] => [path, id]),
      ])
      .sort(([, a], [, b]) => (order.get(a) ?? -1) - (order.get(b) ?? -1));
  }

  async #merge(merge: MergeOperation, at: (state: number) => string, isRelevant: PathFilter): Promise<string> {
    const { base, ours, theirs, sides } = merge;
    const { repository } = this.#base;
    // Before version 2.40, git takes a merge base only from the history of the two sides.
    const commitState = (state: number, parents: string[]): Promise<string> =>
      repository.commit(`${at(state)}^{tree}`, parents, 'Merge');
    const parent = this.#mergeBases.get(at(base)) ?? (await commitState(base, []));
    this.#mergeBases.set(at(base), parent);
    const heads = await Promise.all([commitState(ours, [parent]), commitState(theirs, [parent])]);
    const { status, stdout, stderr } = await repository.run(
      ['merge-tree', '--write-tree', '-z', '--name-only', '--no-messages', ...heads],
      // A file that one step adds stays in place, even if another step moved the rest of its folder.
      { config: ['merge.directoryRenames=false'], accept: [1, 128, 129] },
    );
    if (status > 1) throw await this.#explainMergeError(stderr);
    const [tree = '', ...listed] = splitNulFields(stdout);
    // In a file/directory conflict, git moves the file to NAME~COMMIT.
    const conflicts = [...new Set(listed.map((path) => path.replace(/~[0-9a-f]{40,64}$/, '')))].filter(isRelevant);
    if (sides && conflicts.length > 0) throw this.#conflict(conflicts, sides().flat());
    return tree;
  }

  async #explainMergeError(stderr: string): Promise<Error> {
    const version = await this.#base.repository.line(['version']);
    const [major = 0, minor = 0] = version.match(/\d+/g)?.map(Number) ?? [];
    if (major > 2 || minor >= 38) return new GitError('merge-tree', stderr);
    const message = `Merging steps' changes needs git 2.38 or later, and this is ${version}.`;
    return StepFailure.permanent('GitMissing', message);
  }

  /** `candidates` are the steps whose changes are on only one side. */
  #conflict(paths: readonly RawPath[], candidates: readonly string[]): StepFailure {
    const authors = this.#authors();
    const shown = paths.slice(0, CONFLICTS_SHOWN).map((raw) => {
      const path = Buffer.from(raw, 'latin1').toString();
      const touching = authors.filter(([at]) => isUnderPrefix(at, path) || isUnderPrefix(path, at));
      const named = candidates.filter((id) => touching.some(([, author]) => author === id));
      // After a rename, one side knows the file by another name.
      const ids = (named.length > 1 ? named : candidates).map((id) => `"${id}"`);
      const listed =
        ids.length > STEPS_SHOWN ? [`${ids.length - STEPS_SHOWN} others`, ...ids.slice(-STEPS_SHOWN)] : ids;
      return `${formatRawPath(raw)} (steps ${new Intl.ListFormat('en-GB').format(listed)})`;
    });
    const more = paths.length > shown.length ? `, and ${paths.length - shown.length} more` : '';
    const message =
      `Steps that ran in parallel made changes that conflict, in ${shown.join(', ')}${more}. ` +
      'Give them separate scopes, or make one depend on the other.';
    return StepFailure.permanent('MergeConflict', message);
  }
}

function getPatch({ ancestor, field }: PatchSource<string>): string {
  const text = ancestor[field];
  if (text === undefined) throw new Error(`The controller left out the changes of step "${ancestor.id}".`);
  return field === 'snapshot' ? parseStoredSnapshot(text).patch : text;
}
