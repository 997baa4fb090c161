import type { FieldPath } from '../input/document.ts';
import { Findings } from './findings.ts';
import type { PlaceOf } from './findings.ts';
import type { StepFields, WorkflowSpec, WorkflowStep } from './manifest.ts';

/** A step with its defaults applied, and the way back to whichever of the two gave a field. */
export interface Inheriting extends WorkflowStep {
  origin(name: keyof StepFields | 'id'): { field: FieldPath; owner: string };
}

/** A field that is absent inherits; one that is given replaces, so `[]` means none. */
export function inherit({ defaults = {}, steps = [] }: WorkflowSpec): Inheriting[] {
  return steps.map((step, index) => ({
    ...defaults,
    ...step,
    origin: (name) =>
      name in defaults && !(name in step)
        ? { field: ['defaults', name], owner: 'spec.defaults' }
        : { field: ['steps', index, name], owner: `step "${step.id}"` },
  }));
}

interface Node {
  step: Inheriting;
  wave: number;
  /** The dependencies whose waves are not known yet. */
  waitsFor: Set<Node>;
  dependants: Node[];
}

/** Each step's depth in the graph, from 1. Reports repeated ids, unknown ones and cycles. Linear, and not recursive. */
export function wavesOf(steps: readonly Inheriting[], findings: Findings): Map<string, number> {
  const nodes = link(steps, findings);
  const ready = nodes.filter((node) => node.waitsFor.size === 0);
  for (const node of ready) {
    for (const dependant of node.dependants) {
      dependant.wave = Math.max(dependant.wave, node.wave + 1);
      if (dependant.waitsFor.delete(node) && dependant.waitsFor.size === 0) ready.push(dependant);
    }
  }
  for (const cycle of cyclesAmong(nodes)) reportCycle(cycle, findings);
  return new Map(nodes.map(({ step, wave }) => [step.id, wave]));
}

/** Tells whether one step follows another, however far. Each step's ancestors are the bits of a number, made when first asked for. */
export function ancestryOf(
  steps: readonly { id: string; dependsOn: string[]; wave: number }[],
): (id: string, ancestor: string) => boolean {
  const known = new Map<string, { own: bigint; all: bigint }>();
  return (id, ancestor) => {
    for (const step of known.size > 0 ? [] : steps.toSorted((a, b) => a.wave - b.wave)) {
      const own = 1n << BigInt(known.size);
      known.set(step.id, { own, all: step.dependsOn.reduce((all, one) => all | (known.get(one)?.all ?? 0n), own) });
    }
    return id !== ancestor && ((known.get(id)?.all ?? 0n) & (known.get(ancestor)?.own ?? 0n)) !== 0n;
  };
}

/** The checks of the graph alone, for where no catalog is at hand. Throws an `InputError`. */
export function checkGraph(spec: WorkflowSpec, placeOf: PlaceOf): void {
  const findings = new Findings(placeOf);
  wavesOf(inherit(spec), findings);
  findings.settle();
}

function link(steps: readonly Inheriting[], findings: Findings): Node[] {
  const nodes = new Map<string, Node>();
  for (const step of steps) {
    if (nodes.has(step.id)) findings.error(step.origin('id').field, `two steps have the id "${step.id}". Rename one.`);
    else nodes.set(step.id, { step, wave: 1, waitsFor: new Set(), dependants: [] });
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
      const mend =
        findings.suggest(id, except(node.step.id, nodes.keys())) || ' Add that step, or remove the dependency.';
      findings.error([...field, index], `${owner} depends on "${id}", which is no step.${mend}`);
    }
  }
  return [...nodes.values()];
}

function* except(own: string, ids: Iterable<string>): Generator<string> {
  for (const id of ids) if (id !== own) yield id;
}

/** Whatever still waits does so for another that waits, so following those always ends in a loop. */
function cyclesAmong(nodes: readonly Node[]): Inheriting[][] {
  const visited = new Set<Node>();
  return nodes.flatMap((start) => {
    const path: Node[] = [];
    let node: Node | undefined = start;
    for (; node && !visited.has(node); [node] = node.waitsFor) {
      visited.add(node);
      path.push(node);
    }
    const from = node ? path.indexOf(node) : -1;
    return from < 0 ? [] : [path.slice(from).map(({ step }) => step)];
  });
}

const NAMED_IN_CYCLE = 12;

function reportCycle(cycle: Inheriting[], findings: Findings): void {
  const [first, second = first] = cycle;
  if (!first || !second) return;
  const ids = cycle.map(({ id }) => id);
  const hidden = ids.length - NAMED_IN_CYCLE;
  if (hidden > 1) ids.splice(NAMED_IN_CYCLE / 2, hidden, `(${hidden.toLocaleString('en-US')} more)`);
  findings.error(
    [...first.origin('dependsOn').field, first.dependsOn?.indexOf(second.id) ?? 0],
    `step "${first.id}" depends on itself, in the cycle ${[...ids, first.id].join(' → ')}. Remove one of these dependencies.`,
  );
}
