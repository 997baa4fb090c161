// The files that follow from a set of steps depend only on that set. So a snapshot of them can stand in for all those
// steps' patches, and every worker gets the same files whichever snapshots it is sent.
import { byText } from '../catalog/catalog.ts';

/** A step that has ended. `Text` is a patch, or a reference to one. */
export interface Ancestor<Text> {
  id: string;
  dependsOn: readonly string[];
  /** Its own changes. */
  changes?: Text;
  /** Set where it has changes that are left out, because a snapshot holds them. */
  superseded?: boolean;
  /** The files that it started from, as changes to the pinned commit. */
  snapshot?: Text;
}

export interface Source<Text> {
  ancestor: Ancestor<Text>;
  field: 'changes' | 'snapshot';
}

export interface Merge {
  kind: 'merge';
  base: number;
  ours: number;
  theirs: number;
  /**
   * Set where a conflict is a failure. It gives the steps that only our side holds, and those that only theirs does.
   * Any other merge has succeeded in an earlier step, or only makes the base of another.
   */
  sides?: () => [string[], string[]];
}

/** It makes one state of the files from earlier ones. State 0 is the pinned commit, and operation N makes state N + 1. */
export type Operation<Text> = { kind: 'apply'; to: number; sources: Source<Text>[] } | Merge;

/** Bit N stands for the Nth ancestor that changed files. */
type StepSet = bigint;

interface Changer<Text> {
  ancestor: Ancestor<Text>;
  before: StepSet;
  after: StepSet;
}

/** A state of the files, and how it is made. */
interface State<Text> {
  steps: StepSet;
  /** None for the pinned commit; the start of `source`; or a merge's base, ours and theirs. */
  inputs: State<Text>[];
  source?: Source<Text>;
  uses: number;
}

/**
 * How to make the files that hold all these steps' changes: the last state has them. Each ancestor must come after its own.
 * Branches are merged in the order of their ids, each time from the state of the steps that both sides hold.
 */
export function planReplay<Text>(ancestors: readonly Ancestor<Text>[]): Operation<Text>[] {
  return new Planner(ancestors).plan();
}

export function sourcesIn<Text>(plan: readonly Operation<Text>[]): Source<Text>[] {
  return plan.flatMap((operation) => (operation.kind === 'apply' ? operation.sources : []));
}

/**
 * The same ancestors with only the texts that their replay reads, and the changes of the steps `kept`.
 * Where no step has a snapshot, as with the workers of release 0.1, that is every patch.
 */
export function withoutUnneeded<Step extends Ancestor<unknown>>(
  ancestors: readonly Step[],
  kept: readonly string[] = [],
): Step[] {
  const sources = sourcesIn(planReplay(ancestors));
  const idsOf = (wanted: string): string[] =>
    sources.flatMap(({ ancestor, field }) => (field === wanted ? ancestor.id : []));
  const [patches, snapshots] = [new Set([...kept, ...idsOf('changes')]), new Set(idsOf('snapshot'))];
  return ancestors.map((ancestor) => ({
    ...ancestor,
    ...(ancestor.changes !== undefined && !patches.has(ancestor.id) && { changes: undefined, superseded: true }),
    ...(!snapshots.has(ancestor.id) && { snapshot: undefined }),
  }));
}

/** V8 hashes a bigint by its lowest word alone. */
const keyOf = (steps: StepSet): string => steps.toString(32);

class Planner<Text> {
  readonly #changers: Changer<Text>[] = [];
  readonly #snapshots = new Map<string, Ancestor<Text>>();
  readonly #states = new Map<string, State<Text>>();
  /** The states whose inputs are still to be found. A list, since recursion would overflow on a long chain. */
  readonly #open: { state: State<Text>; heads?: Changer<Text>[] }[] = [];

  constructor(ancestors: readonly Ancestor<Text>[]) {
    const ends = new Map<string, StepSet>();
    for (const ancestor of ancestors) {
      const before = ancestor.dependsOn.reduce((all, id) => all | (ends.get(id) ?? 0n), 0n);
      const hasChanges = Boolean(ancestor.changes) || ancestor.superseded;
      const after = hasChanges ? before | (1n << BigInt(this.#changers.length)) : before;
      if (hasChanges) this.#changers.push({ ancestor, before, after });
      if (ancestor.snapshot !== undefined) this.#snapshots.set(keyOf(before), ancestor);
      ends.set(ancestor.id, after);
    }
  }

  plan(): Operation<Text>[] {
    const root = this.#use(0n);
    const last = this.#use((1n << BigInt(this.#changers.length)) - 1n);
    for (let next = this.#open.pop(); next; next = this.#open.pop()) this.#expand(next.state, next.heads);
    const checked = new Set<State<Text> | undefined>();
    for (let at: State<Text> | undefined = last; at?.inputs.length === 3; at = at.inputs[1]) checked.add(at);

    const operations: Operation<Text>[] = [];
    const numbers = new Map([[root, 0]]);
    // An input has fewer steps than its result, so this order puts it first.
    for (const state of [...this.#states.values()].sort((a, b) => (a.steps < b.steps ? -1 : 1)).slice(1)) {
      const [first = 0, ours = 0, theirs = 0] = state.inputs.map((input) => numbers.get(input));
      const earlier = operations[first - 1];
      if (state.source && earlier?.kind === 'apply' && state.inputs[0]?.uses === 1) {
        earlier.sources.push(state.source);
        numbers.set(state, first);
        continue;
      }
      const sides = checked.has(state) ? () => this.#sidesOf(state) : undefined;
      operations.push(
        state.source
          ? { kind: 'apply', to: first, sources: [state.source] }
          : { kind: 'merge', base: first, ours, theirs, sides },
      );
      numbers.set(state, operations.length);
    }
    return operations;
  }

  #use(steps: StepSet, heads?: Changer<Text>[]): State<Text> {
    const key = keyOf(steps);
    let state = this.#states.get(key);
    if (!state) {
      state = { steps, inputs: [], uses: 0 };
      this.#states.set(key, state);
      if (steps !== 0n) this.#open.push({ state, heads });
    }
    state.uses++;
    return state;
  }

  /** A merge of many branches hands its `known` heads down to the merge of all but the last. */
  #expand(state: State<Text>, known?: Changer<Text>[]): void {
    const snapshot = this.#snapshots.get(keyOf(state.steps));
    if (snapshot) {
      state.source = { ancestor: snapshot, field: 'snapshot' };
      state.inputs = [this.#use(0n)];
      return;
    }
    const heads = known ?? this.#headsOf(state.steps);
    const head = heads.pop();
    if (!head) throw new Error('a set of steps has no last step');
    if (heads.length === 0) {
      state.source = { ancestor: head.ancestor, field: 'changes' };
      state.inputs = [this.#use(head.before)];
      return;
    }
    // In a fan all heads have one start, which saves going over them for each merge.
    const ours =
      heads.at(-1)?.before === head.before
        ? state.steps ^ head.after ^ head.before
        : heads.reduce((all, { after }) => all | after, 0n);
    state.inputs = [this.#use(ours & head.after), this.#use(ours, heads), this.#use(head.after)];
  }

  /** Those of the steps that no other of them follows, by id. */
  #headsOf(steps: StepSet): Changer<Text>[] {
    const heads: Changer<Text>[] = [];
    for (let rest = steps; rest !== 0n;) {
      const head = this.#changers[rest.toString(2).length - 1];
      if (!head) break;
      heads.push(head);
      rest &= ~head.after;
    }
    return heads.sort((a, b) => byText(a.ancestor.id, b.ancestor.id));
  }

  #sidesOf({ inputs: [base, ours, theirs] }: State<Text>): [string[], string[]] {
    const idsIn = (side?: State<Text>): string[] => {
      const own = (side?.steps ?? 0n) & ~(base?.steps ?? 0n);
      return this.#changers.filter((_, bit) => (own >> BigInt(bit)) & 1n).map(({ ancestor }) => ancestor.id);
    };
    return [idsIn(ours), idsIn(theirs)];
  }
}
