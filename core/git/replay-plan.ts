// Plans how to rebuild a step's files from the patches of its ancestors. The result depends only on the set of steps,
// so a snapshot can replace all their patches, and every worker gets the same files whichever snapshots it receives.
import { z } from 'zod';
import { getOrCreate } from '../collections.ts';
import { compareText } from '../text.ts';

/** A finished step. `Text` is a patch, or a reference to one. */
export interface AncestorStep<Text> {
  id: string;
  dependsOn: readonly string[];
  /** The step's own patch. */
  changes?: Text;
  /** Set if the step has changes that are omitted because a snapshot includes them. */
  superseded?: boolean;
  /** The files that the step started from, as a patch against the pinned commit. */
  snapshot?: Text;
}

export interface PatchSource<Text> {
  ancestor: AncestorStep<Text>;
  field: 'changes' | 'snapshot';
}

export interface MergeOperation {
  kind: 'merge';
  base: number;
  ours: number;
  theirs: number;
  /**
   * Set if a conflict in this merge is a failure. Returns the steps that only our side has, and those that only theirs
   * has. Any other merge already succeeded in an earlier step, or only builds the base of another merge.
   */
  sides?: () => [string[], string[]];
}

/** Builds a state of the files from earlier ones. State 0 is the pinned commit. Operation N builds state N + 1. */
export type ReplayOperation<Text> = { kind: 'apply'; to: number; sources: PatchSource<Text>[] } | MergeOperation;

/** A bit set. Bit N is the Nth ancestor that changed files. */
type StepSet = bigint;

type ChangingStep<Text> = { ancestor: AncestorStep<Text>; before: StepSet; after: StepSet };

/** A state of the files, and how to build it. */
interface TreeState<Text> {
  steps: StepSet;
  /** Empty for the pinned commit. Otherwise the state that `source` applies to, or a merge's base, ours and theirs. */
  inputs: TreeState<Text>[];
  source?: PatchSource<Text>;
  uses: number;
}

/**
 * Returns the operations whose last state has the changes of all the steps. `ancestors` must be in topological order.
 * Branches are merged in id order, and each merge's base is the state of the steps that both sides have.
 */
export function planReplay<Text>(ancestors: readonly AncestorStep<Text>[]): ReplayOperation<Text>[] {
  return new ReplayPlanner(ancestors).plan();
}

export function listPatchSources<Text>(plan: readonly ReplayOperation<Text>[]): PatchSource<Text>[] {
  return plan.flatMap((operation) => (operation.kind === 'apply' ? operation.sources : []));
}

/**
 * Keeps only the patches and snapshots that the replay reads, plus the changes of the steps in `kept`. If no step has a
 * snapshot, as with the workers of release 0.1, every patch is kept.
 */
export function dropUnneededPatches<Step extends AncestorStep<unknown>>(
  ancestors: readonly Step[],
  kept: readonly string[] = [],
): Step[] {
  const sources = listPatchSources(planReplay(ancestors));
  const listIds = (wanted: string): string[] =>
    sources.flatMap(({ ancestor, field }) => (field === wanted ? ancestor.id : []));
  const [patches, snapshots] = [new Set([...kept, ...listIds('changes')]), new Set(listIds('snapshot'))];
  return ancestors.map((ancestor) => ({
    ...ancestor,
    ...(ancestor.changes !== undefined && !patches.has(ancestor.id) && { changes: undefined, superseded: true }),
    ...(!snapshots.has(ancestor.id) && { snapshot: undefined }),
  }));
}

/** V8 hashes only the lowest word of a bigint, so strings make better map keys. */
const toKey = (steps: StepSet): string => steps.toString(32);

class ReplayPlanner<Text> {
  readonly #changingSteps: ChangingStep<Text>[] = [];
  readonly #snapshots = new Map<string, AncestorStep<Text>>();
  readonly #states = new Map<string, TreeState<Text>>();
  /** The states whose inputs are not yet known. An explicit stack, since recursion would overflow on a long chain. */
  readonly #open: { state: TreeState<Text>; heads?: ChangingStep<Text>[] }[] = [];

  constructor(ancestors: readonly AncestorStep<Text>[]) {
    const ends = new Map<string, StepSet>();
    for (const ancestor of ancestors) {
      const before = ancestor.dependsOn.reduce((all, id) => all | (ends.get(id) ?? 0n), 0n);
      const hasChanges = Boolean(ancestor.changes) || ancestor.superseded;
      const after = hasChanges ? before | (1n << BigInt(this.#changingSteps.length)) : before;
      if (hasChanges) this.#changingSteps.push({ ancestor, before, after });
      if (ancestor.snapshot !== undefined) this.#snapshots.set(toKey(before), ancestor);
      ends.set(ancestor.id, after);
    }
  }

  plan(): ReplayOperation<Text>[] {
    const root = this.#use(0n);
    const last = this.#use((1n << BigInt(this.#changingSteps.length)) - 1n);
    for (let next = this.#open.pop(); next; next = this.#open.pop()) this.#expand(next.state, next.heads);
    const checked = new Set<TreeState<Text> | undefined>();
    for (let at: TreeState<Text> | undefined = last; at?.inputs.length === 3; at = at.inputs[1]) checked.add(at);

    const operations: ReplayOperation<Text>[] = [];
    const numbers = new Map([[root, 0]]);
    // A state's inputs have a subset of its steps, so this order puts them first.
    for (const state of [...this.#states.values()].sort((a, b) => (a.steps < b.steps ? -1 : 1)).slice(1)) {
      const [first = 0, ours = 0, theirs = 0] = state.inputs.map((input) => numbers.get(input));
      const earlier = operations[first - 1];
      if (state.source && earlier?.kind === 'apply' && state.inputs[0]?.uses === 1) {
        earlier.sources.push(state.source);
        numbers.set(state, first);
        continue;
      }
      const sides = checked.has(state) ? () => this.#listSides(state) : undefined;
      if (state.source) operations.push({ kind: 'apply', to: first, sources: [state.source] });
      else operations.push({ kind: 'merge', base: first, ours, theirs, sides });
      numbers.set(state, operations.length);
    }
    return operations;
  }

  #use(steps: StepSet, heads?: ChangingStep<Text>[]): TreeState<Text> {
    const state = getOrCreate(this.#states, toKey(steps), () => ({ steps, inputs: [], uses: 0 }));
    if (state.uses === 0 && steps !== 0n) this.#open.push({ state, heads });
    state.uses++;
    return state;
  }

  /** A merge of many branches passes its `known` heads down to the merge of all but the last. */
  #expand(state: TreeState<Text>, known?: ChangingStep<Text>[]): void {
    const snapshot = this.#snapshots.get(toKey(state.steps));
    if (snapshot) {
      state.source = { ancestor: snapshot, field: 'snapshot' };
      state.inputs = [this.#use(0n)];
      return;
    }
    const heads = known ?? this.#findHeads(state.steps);
    const head = heads.pop();
    if (!head) throw new Error('a set of steps has no last step');
    if (heads.length === 0) {
      state.source = { ancestor: head.ancestor, field: 'changes' };
      state.inputs = [this.#use(head.before)];
      return;
    }
    // In a fan all heads have the same start, which avoids iterating over them for each merge.
    const ours =
      heads.at(-1)?.before === head.before
        ? state.steps ^ head.after ^ head.before
        : heads.reduce((all, { after }) => all | after, 0n);
    state.inputs = [this.#use(ours & head.after), this.#use(ours, heads), this.#use(head.after)];
  }

  /** Returns the steps in the set that no other step in it depends on, sorted by id. */
  #findHeads(steps: StepSet): ChangingStep<Text>[] {
    const heads: ChangingStep<Text>[] = [];
    for (let rest = steps; rest !== 0n;) {
      const head = this.#changingSteps[rest.toString(2).length - 1];
      if (!head) break;
      heads.push(head);
      rest &= ~head.after;
    }
    return heads.sort((a, b) => compareText(a.ancestor.id, b.ancestor.id));
  }

  #listSides({ inputs: [base, ours, theirs] }: TreeState<Text>): [string[], string[]] {
    const listStepIds = (side?: TreeState<Text>): string[] => {
      const own = (side?.steps ?? 0n) & ~(base?.steps ?? 0n);
      return this.#changingSteps.filter((_, bit) => (own >> BigInt(bit)) & 1n).map(({ ancestor }) => ancestor.id);
    };
    return [listStepIds(ours), listStepIds(theirs)];
  }
}

/** The files that a step started from. */
export interface StoredSnapshot {
  /** The last step that changed each path, so that a conflict can name it. */
  authors: [path: string, step: string][];
  /** Against the pinned commit. */
  patch: string;
}

const authorsSchema = z.array(z.tuple([z.string(), z.string()]));

/** The format is one line of JSON, followed by the patch. */
export function formatStoredSnapshot({ authors, patch }: StoredSnapshot): string {
  return `${JSON.stringify(authors)}\n${patch}`;
}

export function parseStoredSnapshot(text: string): StoredSnapshot {
  const end = text.indexOf('\n');
  return { authors: authorsSchema.parse(JSON.parse(text.slice(0, end))), patch: text.slice(end + 1) };
}
