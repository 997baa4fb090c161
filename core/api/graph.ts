// Applies `spec.defaults` to a manifest's steps, and checks their dependency graph.
import { Diagnostics, type FieldLocator, type FieldPath } from '../parse/diagnostics.ts';
import type { StepFields, WorkflowSpec, WorkflowStep } from './manifest.ts';

export type StepField = keyof StepFields;

/** A field's path, and its owner as messages name it: `step "read"`. */
export interface FieldReference {
  field: FieldPath;
  owner: string;
}

export function toItemReference({ field, owner }: FieldReference, index: number): FieldReference {
  return { field: [...field, index], owner };
}

/** The fields of a step or of `spec.defaults`. `origin` says where each one was written. */
export interface LocatedFields extends StepFields {
  origin: (name: StepField | 'id') => FieldReference;
}

/** A step with `spec.defaults` applied. */
export type DefaultedStep = WorkflowStep & LocatedFields;

/** An absent field inherits the default. A present field replaces it, so `[]` means none. */
export function applyStepDefaults({ defaults = {}, steps = [] }: WorkflowSpec): DefaultedStep[] {
  return steps.map((step, index) => ({
    ...defaults,
    ...step,
    origin: (name) =>
      name in defaults && !(name in step)
        ? { field: ['defaults', name], owner: 'spec.defaults' }
        : { field: ['steps', index, name], owner: `step "${step.id}"` },
  }));
}

/** Whether the step sets the field itself, and does not inherit it. */
export function isSetOnStep(step: LocatedFields, name: StepField): boolean {
  return step[name] !== undefined && step.origin(name).field[0] !== 'defaults';
}

interface GraphNode {
  step: DefaultedStep;
  wave: number;
  /** The dependencies whose waves are not yet known. */
  waitsFor: Set<GraphNode>;
  dependants: GraphNode[];
}

/** Checks only the graph, for callers that have no catalog. Throws an `InputError`. */
export function checkGraph(spec: WorkflowSpec, locate: FieldLocator): void {
  const diagnostics = new Diagnostics(locate);
  computeWaves(applyStepDefaults(spec), diagnostics);
  diagnostics.finish();
}

/** Computes each step's depth from 1, in linear time without recursion. Reports bad or repeated ids, and cycles. */
export function computeWaves(steps: readonly DefaultedStep[], diagnostics: Diagnostics): Map<string, number> {
  const nodes = linkNodes(steps, diagnostics);
  const ready = nodes.filter((node) => node.waitsFor.size === 0);
  for (const node of ready) {
    for (const dependant of node.dependants) {
      dependant.wave = Math.max(dependant.wave, node.wave + 1);
      if (dependant.waitsFor.delete(node) && dependant.waitsFor.size === 0) ready.push(dependant);
    }
  }
  for (const cycle of findCycles(nodes)) reportCycle(cycle, diagnostics);
  return new Map(nodes.map(({ step, wave }) => [step.id, wave]));
}

type WavedStep = { id: string; dependsOn: string[]; wave: number };

/** Tests whether a step depends on another, directly or not. The ancestor sets are bitsets, built on first use. */
export function createAncestorTest(steps: readonly WavedStep[]): (id: string, ancestor: string) => boolean {
  const known = new Map<string, { own: bigint; all: bigint }>();
  return (id, ancestor) => {
    for (const step of known.size > 0 ? [] : steps.toSorted((a, b) => a.wave - b.wave)) {
      const own = 1n << BigInt(known.size);
      known.set(step.id, { own, all: step.dependsOn.reduce((all, one) => all | (known.get(one)?.all ?? 0n), own) });
    }
    return id !== ancestor && ((known.get(id)?.all ?? 0n) & (known.get(ancestor)?.own ?? 0n)) !== 0n;
  };
}

function linkNodes(steps: readonly DefaultedStep[], diagnostics: Diagnostics): GraphNode[] {
  const nodes = new Map<string, GraphNode>();
  for (const step of steps) {
    const { id } = step;
    if (nodes.has(id)) diagnostics.error(step.origin('id').field, `two steps have the id "${id}". Rename one.`);
    else nodes.set(id, { step, wave: 1, waitsFor: new Set(), dependants: [] });
  }
  for (const node of nodes.values()) {
    for (const [index, id] of (node.step.dependsOn ?? []).entries()) {
      const dependency = nodes.get(id);
      if (dependency) {
        node.waitsFor.add(dependency);
        dependency.dependants.push(node);
        continue;
      }
      const { field, owner } = node.step.origin('dependsOn');
      const near = diagnostics.suggest(id, except(node.step.id, nodes.keys()));
      const hint = near || ' Add that step, or remove the dependency.';
      diagnostics.error([...field, index], `${owner} depends on "${id}", which is no step.${hint}`);
    }
  }
  return [...nodes.values()];
}

function* except(own: string, ids: Iterable<string>): Generator<string> {
  for (const id of ids) if (id !== own) yield id;
}

/** Every unresolved node waits for another unresolved node, so following those edges always reaches a cycle. */
function findCycles(nodes: readonly GraphNode[]): DefaultedStep[][] {
  const visited = new Set<GraphNode>();
  return nodes.flatMap((start) => {
    const path: GraphNode[] = [];
    let node: GraphNode | undefined = start;
    for (; node && !visited.has(node); [node] = node.waitsFor) {
      visited.add(node);
      path.push(node);
    }
    const from = node ? path.indexOf(node) : -1;
    return from < 0 ? [] : [path.slice(from).map(({ step }) => step)];
  });
}

const MAX_CYCLE_IDS_SHOWN = 12;

function reportCycle(cycle: DefaultedStep[], diagnostics: Diagnostics): void {
  const [first, second = first] = cycle;
  if (!first || !second) return;
  const ids = cycle.map(({ id }) => id);
  const hidden = ids.length - MAX_CYCLE_IDS_SHOWN;
  if (hidden > 1) ids.splice(MAX_CYCLE_IDS_SHOWN / 2, hidden, `(${hidden.toLocaleString('en-US')} more)`);
  diagnostics.error(
    [...first.origin('dependsOn').field, first.dependsOn?.indexOf(second.id) ?? 0],
    `step "${first.id}" depends on itself, in the cycle ${[...ids, first.id].join(' → ')}. Remove one of these dependencies.`,
  );
}
