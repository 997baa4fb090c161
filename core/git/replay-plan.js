// The files that follow from a set of steps depend only on that set. So a snapshot of them can stand in for all those
// steps' patches, and every worker gets the same files whichever snapshots it is sent.
import { z } from 'zod';
import { compareText } from '../text.ts';
/**
 * How to make the files that hold all these steps' changes: the last state has them. Each ancestor must come after its own.
 * Branches are merged in the order of their ids, each time from the state of the steps that both sides hold.
 */
export function planReplay(ancestors) {
    return new ReplayPlanner(ancestors).plan();
}
export function listPatchSources(plan) {
    return plan.flatMap((operation) => (operation.kind === 'apply' ? operation.sources : []));
}
/**
 * The same ancestors with only the texts that their replay reads, and the changes of the steps `kept`.
 * Where no step has a snapshot, as with the workers of release 0.1, that is every patch.
 */
export function dropUnneededPatches(ancestors, kept = []) {
    const sources = listPatchSources(planReplay(ancestors));
    const listIds = (wanted) => sources.flatMap(({ ancestor, field }) => (field === wanted ? ancestor.id : []));
    const [patches, snapshots] = [new Set([...kept, ...listIds('changes')]), new Set(listIds('snapshot'))];
    return ancestors.map((ancestor) => ({
        ...ancestor,
        ...(ancestor.changes !== undefined && !patches.has(ancestor.id) && { changes: undefined, superseded: true }),
        ...(!snapshots.has(ancestor.id) && { snapshot: undefined }),
    }));
}
/** V8 hashes a bigint by its lowest word alone. */
const toKey = (steps) => steps.toString(32);
class ReplayPlanner {
    #changingSteps = [];
    #snapshots = new Map();
    #states = new Map();
    /** The states whose inputs are still to be found. A list, since recursion would overflow on a long chain. */
    #open = [];
    constructor(ancestors) {
        const ends = new Map();
        for (const ancestor of ancestors) {
            const before = ancestor.dependsOn.reduce((all, id) => all | (ends.get(id) ?? 0n), 0n);
            const hasChanges = Boolean(ancestor.changes) || ancestor.superseded;
            const after = hasChanges ? before | (1n << BigInt(this.#changingSteps.length)) : before;
            if (hasChanges)
                this.#changingSteps.push({ ancestor, before, after });
            if (ancestor.snapshot !== undefined)
                this.#snapshots.set(toKey(before), ancestor);
            ends.set(ancestor.id, after);
        }
    }
    plan() {
        const root = this.#use(0n);
        const last = this.#use((1n << BigInt(this.#changingSteps.length)) - 1n);
        for (let next = this.#open.pop(); next; next = this.#open.pop())
            this.#expand(next.state, next.heads);
        const checked = new Set();
        for (let at = last; at?.inputs.length === 3; at = at.inputs[1])
            checked.add(at);
        const operations = [];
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
            const sides = checked.has(state) ? () => this.#listSides(state) : undefined;
            operations.push(state.source
                ? { kind: 'apply', to: first, sources: [state.source] }
                : { kind: 'merge', base: first, ours, theirs, sides });
            numbers.set(state, operations.length);
        }
        return operations;
    }
    #use(steps, heads) {
        const key = toKey(steps);
        let state = this.#states.get(key);
        if (!state) {
            state = { steps, inputs: [], uses: 0 };
            this.#states.set(key, state);
            if (steps !== 0n)
                this.#open.push({ state, heads });
        }
        state.uses++;
        return state;
    }
    /** A merge of many branches hands its `known` heads down to the merge of all but the last. */
    #expand(state, known) {
        const snapshot = this.#snapshots.get(toKey(state.steps));
        if (snapshot) {
            state.source = { ancestor: snapshot, field: 'snapshot' };
            state.inputs = [this.#use(0n)];
            return;
        }
        const heads = known ?? this.#findHeads(state.steps);
        const head = heads.pop();
        if (!head)
            throw new Error('a set of steps has no last step');
        if (heads.length === 0) {
            state.source = { ancestor: head.ancestor, field: 'changes' };
            state.inputs = [this.#use(head.before)];
            return;
        }
        // In a fan all heads have one start, which saves going over them for each merge.
        const ours = heads.at(-1)?.before === head.before
            ? state.steps ^ head.after ^ head.before
            : heads.reduce((all, { after }) => all | after, 0n);
        state.inputs = [this.#use(ours & head.after), this.#use(ours, heads), this.#use(head.after)];
    }
    /** Those of the steps that no other of them follows, by id. */
    #findHeads(steps) {
        const heads = [];
        for (let rest = steps; rest !== 0n;) {
            const head = this.#changingSteps[rest.toString(2).length - 1];
            if (!head)
                break;
            heads.push(head);
            rest &= ~head.after;
        }
        return heads.sort((a, b) => compareText(a.ancestor.id, b.ancestor.id));
    }
    #listSides({ inputs: [base, ours, theirs] }) {
        const listStepIds = (side) => {
            const own = (side?.steps ?? 0n) & ~(base?.steps ?? 0n);
            return this.#changingSteps.filter((_, bit) => (own >> BigInt(bit)) & 1n).map(({ ancestor }) => ancestor.id);
        };
        return [listStepIds(ours), listStepIds(theirs)];
    }
}
const authorsSchema = z.array(z.tuple([z.string(), z.string()]));
/** One line of JSON, and then the patch. */
export function formatStoredSnapshot({ authors, patch }) {
    return `${JSON.stringify(authors)}\n${patch}`;
}
export function parseStoredSnapshot(text) {
    const end = text.indexOf('\n');
    return { authors: authorsSchema.parse(JSON.parse(text.slice(0, end))), patch: text.slice(end + 1) };
}
