import { byText } from '../../core/catalog/catalog.ts';
import { GitError } from '../../core/workspace/git.ts';
import { isBelow, showPath, splitFields, type RawPath } from '../../core/workspace/paths.ts';
import type { Repository } from '../../core/workspace/repository.ts';
import { StepFailure } from '../attempt.ts';
import type { Base } from './base.ts';
import { chainedSteps } from './chain.ts';
import { applyPatches } from './diff.ts';
import type { Ancestor } from './setting.ts';

/** The files at one point of the graph. */
interface State {
  commit: string;
  /** Bit N is set where it holds `changers[N]`'s changes. */
  holds: bigint;
}

interface Changer {
  id: string;
  before: string;
  after: string;
}

type Matters = (path: RawPath) => boolean;

const CONFLICTS_SHOWN = 10;

/**
 * The commit that holds all the changes of the steps `ids`. Each ancestor must come after its own.
 * A conflict in a path that does not matter is left in the files.
 */
export async function commitAfter(
  base: Base,
  ancestors: readonly Ancestor[],
  ids: readonly string[],
  matters: Matters = () => true,
): Promise<string> {
  const history = new History(base, matters);
  const chained = chainedSteps(ancestors, ids);
  const waiting: string[] = [];
  for (const ancestor of ancestors) {
    if (ancestor.changes) waiting.push(ancestor.changes);
    await history.add(ancestor, ancestor.changes && !chained.has(ancestor.id) ? waiting.splice(0) : []);
  }
  return (await history.join(ids)).commit;
}

/**
 * A run's graph as commits, so that git finds the true base of every merge.
 * Each worker makes the same merges, which is why a step's patch applies to exactly the tree that it was made from.
 */
class History {
  readonly #repository: Repository;
  readonly #root: State;
  readonly #states = new Map<string, State>();
  readonly #merges = new Map<string, State>();
  readonly #changers: Changer[] = [];
  readonly #matters: Matters;

  constructor({ repository, commit }: Base, matters: Matters) {
    this.#matters = matters;
    this.#repository = repository;
    this.#root = { commit, holds: 0n };
  }

  async add({ id, dependsOn }: Ancestor, patches: readonly string[]): Promise<void> {
    const start = await this.join(dependsOn);
    if (patches.length === 0) {
      this.#states.set(id, start);
      return;
    }
    const tree = await applyPatches(this.#repository, start.commit, patches);
    const commit = await this.#repository.commit(tree, [start.commit], `Step ${id}`);
    this.#states.set(id, { commit, holds: start.holds | (1n << BigInt(this.#changers.length)) });
    this.#changers.push({ id, before: start.commit, after: commit });
  }

  async join(ids: readonly string[]): Promise<State> {
    const covers = (a: State, b: State): boolean => (a.holds & b.holds) === b.holds;
    let heads = [this.#root];
    for (const state of ids.toSorted(byText).flatMap((id) => this.#states.get(id) ?? [])) {
      if (!heads.some((head) => covers(head, state))) heads = [...heads.filter((head) => !covers(state, head)), state];
    }
    let [joined = this.#root] = heads;
    for (const head of heads.slice(1)) {
      const key = `${joined.commit} ${head.commit}`;
      joined = this.#merges.get(key) ?? (await this.#merge(joined, head));
      this.#merges.set(key, joined);
    }
    return joined;
  }

  async #merge(ours: State, theirs: State): Promise<State> {
    const parents = [ours.commit, theirs.commit];
    const { status, stdout, stderr } = await this.#repository.run(
      ['merge-tree', '--write-tree', '-z', '--name-only', '--no-messages', ...parents],
      // A file that one step adds stays where it was put, though another step moved its neighbours.
      { config: ['merge.directoryRenames=false'], accept: [1, 128, 129] },
    );
    if (status > 1) throw await this.#failureToMerge(stderr);
    const [tree = '', ...listed] = splitFields(stdout);
    // Where a file meets a folder, git moves the file to NAME~COMMIT.
    const conflicts = [...new Set(listed.map((path) => path.replace(/~[0-9a-f]{40,64}$/, '')))].filter(this.#matters);
    if (conflicts.length > 0) throw await this.#conflict(conflicts, ours.holds ^ theirs.holds);
    return { commit: await this.#repository.commit(tree, parents, 'Merge'), holds: ours.holds | theirs.holds };
  }

  async #failureToMerge(stderr: string): Promise<Error> {
    const version = await this.#repository.line(['version']);
    const [major = 0, minor = 0] = version.match(/\d+/g)?.map(Number) ?? [];
    if (major > 2 || minor >= 38) return new GitError('merge-tree', stderr);
    return StepFailure.lasting('GitMissing', `Merging steps' changes needs git 2.38 or later, and this is ${version}.`);
  }

  /** `apart` has the steps whose changes only one side holds. */
  async #conflict(paths: readonly RawPath[], apart: bigint): Promise<StepFailure> {
    const suspects: { id: string; touched: RawPath[] }[] = [];
    for (const [bit, { id, before, after }] of this.#changers.entries()) {
      if ((apart >> BigInt(bit)) & 1n)
        suspects.push({ id, touched: await this.#repository.changedPaths(before, after) });
    }
    const shown = paths.slice(0, CONFLICTS_SHOWN).map((path) => {
      const authors = suspects.filter(({ touched }) => touched.some((at) => isBelow(at, path) || isBelow(path, at)));
      // After a rename, one side knows the file by another name.
      const ids = (authors.length > 1 ? authors : suspects).map(({ id }) => `"${id}"`);
      return `${showPath(path)} (steps ${new Intl.ListFormat('en-GB').format(ids)})`;
    });
    const more = paths.length > shown.length ? `, and ${paths.length - shown.length} more` : '';
    return StepFailure.lasting(
      'MergeConflict',
      `Steps that ran side by side made changes that conflict, in ${shown.join(', ')}${more}. ` +
        'Give them separate scopes, or make one depend on the other.',
    );
  }
}
