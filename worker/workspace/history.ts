import { KiB, limits } from '../../core/limits.ts';
import { GitError } from '../../core/workspace/git.ts';
import { isBelow, showPath, splitFields, type RawPath } from '../../core/workspace/paths.ts';
import { planReplay, sourcesIn } from '../../core/workspace/replay-plan.ts';
import type { Merge, Operation, Source } from '../../core/workspace/replay-plan.ts';
import { formatSnapshot, parseSnapshot, type StoredSnapshot } from '../../core/workspace/stored-snapshot.ts';
import { StepFailure } from '../attempt.ts';
import type { Base } from './base.ts';
import { applyPatches, diffWithin } from './diff.ts';
import { pathsIn } from './patch-text.ts';
import type { Ancestor } from './setting.ts';

type Matters = (path: RawPath) => boolean;

const CONFLICTS_SHOWN = 10;
const STEPS_SHOWN = 10;

/** What one patch or merge costs besides its text, counted as bytes of patch. */
const OPERATION_BYTES = 16 * KiB;
/** A replay that costs less is not worth a snapshot. */
const SNAPSHOT_AFTER_BYTES = 128 * KiB;
/** A file that is again as in the pinned commit can conflict too. A snapshot has the authors of so many. */
const RESTORED_PATHS_KEPT = 100;

/**
 * The changes of a step's ancestors, replayed on the pinned commit.
 * Each worker makes the same merges, which is why a step's patch applies to exactly the tree that it was made from.
 */
export class History {
  readonly #base: Base;
  readonly #ancestors: readonly Ancestor[];
  readonly #plan: Operation<string>[];
  readonly #mergeBases = new Map<string, string>();

  constructor(base: Base, ancestors: readonly Ancestor[]) {
    this.#base = base;
    this.#ancestors = ancestors;
    this.#plan = planReplay(ancestors);
  }

  /** The tree with all the changes, or the pinned commit without any. A conflict in a path that does not matter is left in it. */
  async replay(matters: Matters = () => true): Promise<string> {
    const { repository, commit } = this.#base;
    const states = [commit];
    const at = (state: number): string => states[state] ?? commit;
    for (const operation of this.#plan) {
      states.push(
        operation.kind === 'apply'
          ? await applyPatches(repository, at(operation.to), operation.sources.map(patchOf).filter(Boolean))
          : await this.#merge(operation, at, matters),
      );
    }
    return at(states.length - 1);
  }

  /**
   * The replayed tree as one text, where that is at most half of the patches that it replaces. So a later step is sent
   * about as much as the files have changed, however long the run, and snapshots add at most half to the stored patches.
   */
  async snapshot(tree: string): Promise<string | undefined> {
    const patches = sourcesIn(this.#plan).filter(({ field }) => field === 'changes');
    const operations = patches.length + this.#plan.filter(({ kind }) => kind === 'merge').length;
    const cost = patches.reduce((sum, source) => sum + patchOf(source).length, operations * OPERATION_BYTES);
    if (patches.length < 2 || cost < SNAPSHOT_AFTER_BYTES) return undefined;
    const maxBytes = Math.min(cost / 2, limits.changesBytes);
    const patch = await diffWithin(maxBytes, this.#base.repository, this.#base.commit, tree);
    if (patch === undefined) return undefined;
    const latest = [...new Map(this.#authors())];
    const paths = new Set(pathsIn(patch));
    const restored = latest.filter(([path]) => !paths.has(path)).slice(-RESTORED_PATHS_KEPT);
    const text = formatSnapshot({ authors: [...latest.filter(([path]) => paths.has(path)), ...restored], patch });
    return Buffer.byteLength(text) <= limits.changesBytes ? text : undefined;
  }

  /** Who changed which path, as far as the texts that were sent tell, oldest first. */
  #authors(): StoredSnapshot['authors'] {
    const order = new Map(this.#ancestors.map(({ id }, at) => [id, at]));
    return this.#ancestors
      .flatMap(({ id, changes = '', snapshot }): StoredSnapshot['authors'] => [
        ...(snapshot === undefined ? [] : parseSnapshot(snapshot).authors),
        ...pathsIn(changes).map((path): [string, string] => [path, id]),
      ])
      .sort(([, a], [, b]) => (order.get(a) ?? -1) - (order.get(b) ?? -1));
  }

  async #merge({ base, ours, theirs, sides }: Merge, at: (state: number) => string, matters: Matters): Promise<string> {
    const { repository } = this.#base;
    // Before 2.40, git takes the base of a merge only from the history of its sides.
    const commitOf = (state: number, parents: string[]): Promise<string> =>
      repository.commit(`${at(state)}^{tree}`, parents, 'Merge');
    const parent = this.#mergeBases.get(at(base)) ?? (await commitOf(base, []));
    this.#mergeBases.set(at(base), parent);
    const heads = await Promise.all([commitOf(ours, [parent]), commitOf(theirs, [parent])]);
    const { status, stdout, stderr } = await repository.run(
      ['merge-tree', '--write-tree', '-z', '--name-only', '--no-messages', ...heads],
      // A file that one step adds stays where it was put, though another step moved its neighbours.
      { config: ['merge.directoryRenames=false'], accept: [1, 128, 129] },
    );
    if (status > 1) throw await this.#failureToMerge(stderr);
    const [tree = '', ...listed] = splitFields(stdout);
    // Where a file meets a folder, git moves the file to NAME~COMMIT.
    const conflicts = [...new Set(listed.map((path) => path.replace(/~[0-9a-f]{40,64}$/, '')))].filter(matters);
    if (sides && conflicts.length > 0) throw this.#conflict(conflicts, sides().flat());
    return tree;
  }

  async #failureToMerge(stderr: string): Promise<Error> {
    const version = await this.#base.repository.line(['version']);
    const [major = 0, minor = 0] = version.match(/\d+/g)?.map(Number) ?? [];
    if (major > 2 || minor >= 38) return new GitError('merge-tree', stderr);
    return StepFailure.lasting('GitMissing', `Merging steps' changes needs git 2.38 or later, and this is ${version}.`);
  }

  /** `suspects` are the steps whose changes only one side holds. */
  #conflict(paths: readonly RawPath[], suspects: readonly string[]): StepFailure {
    const authors = this.#authors();
    const shown = paths.slice(0, CONFLICTS_SHOWN).map((raw) => {
      const path = Buffer.from(raw, 'latin1').toString();
      const touching = new Set(authors.filter(([at]) => isBelow(at, path) || isBelow(path, at)).map(([, id]) => id));
      const named = suspects.filter((id) => touching.has(id));
      // After a rename, one side knows the file by another name.
      const ids = (named.length > 1 ? named : suspects).map((id) => `"${id}"`);
      const listed =
        ids.length > STEPS_SHOWN ? [`${ids.length - STEPS_SHOWN} others`, ...ids.slice(-STEPS_SHOWN)] : ids;
      return `${showPath(raw)} (steps ${new Intl.ListFormat('en-GB').format(listed)})`;
    });
    const more = paths.length > shown.length ? `, and ${paths.length - shown.length} more` : '';
    return StepFailure.lasting(
      'MergeConflict',
      `Steps that ran side by side made changes that conflict, in ${shown.join(', ')}${more}. ` +
        'Give them separate scopes, or make one depend on the other.',
    );
  }
}

function patchOf({ ancestor, field }: Source<string>): string {
  const text = ancestor[field];
  if (text === undefined) throw new Error(`The controller left out the changes of step "${ancestor.id}".`);
  return field === 'snapshot' ? parseSnapshot(text).patch : text;
}
