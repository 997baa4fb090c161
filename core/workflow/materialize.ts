import type { Catalog } from '../catalog/catalog.ts';
import type { Snapshot } from '../catalog/pin.ts';
import { takeSnapshot } from '../catalog/snapshot.ts';
import { formatProblem, isError } from '../input/problem.ts';
import { count } from '../input/text.ts';
import { withAgents } from './agents.ts';
import type { Definition } from './definition.ts';
import { Findings } from './findings.ts';
import { checkGrowth } from './growth.ts';
import { resolveInputs } from './inputs.ts';
import { builtIn } from './manifest.ts';
import { pinned, resolvePlanStep, resolveSteps } from './resolve.ts';
import type { Step } from './step.ts';

/** All that a run needs of its workflow and its catalog. Neither is read again. */
export interface Materialized {
  /** In their listed order. For a goal, the one step that plans it. */
  steps: Step[];
  snapshot: Snapshot;
  inputs: Record<string, string>;
  parallelism: number;
  /** All of the run's, the definition's among them. */
  warnings: string[];
}

const CATALOG_PROBLEMS_SHOWN = 10;

/**
 * Checks a definition against a catalog, and pins what it uses. Throws an `InputError` with every fault.
 * Only a cluster's catalog has a name.
 */
export function materialize(definition: Definition, base: Catalog, catalogName?: string): Materialized {
  const { spec } = definition;
  const findings = new Findings(definition.placeOf);
  const catalog = withAgents(base, spec, findings);
  const lookup = { catalog, catalogName, findings };
  const inputs = resolveInputs(spec, findings);
  checkGrowth(spec, inputs, definition.placeOf);
  const steps =
    spec.goal === undefined ? resolveSteps(spec, inputs, lookup) : [resolvePlanStep(spec, spec.goal, lookup)];
  if (catalogName === undefined && (spec.catalog ?? 'default') !== 'default') {
    findings.warn(
      ['catalog'],
      `the catalog "${spec.catalog}" is a cluster's, and is not read here. --catalog gives a folder.`,
    );
  }
  const warnings = [...definition.warnings, ...findings.settle()].map(formatProblem);

  const agents = new Set(steps.flatMap((step) => step.spec.agent ?? []));
  const skills = new Set(steps.flatMap((step) => [...step.spec.skills, ...step.spec.skillsOnDemand]));
  const snapshot = takeSnapshot(catalog, spec.goal === undefined ? { skills, agents } : 'all');
  return {
    steps: steps.map((step) => pinned(step, snapshot.pin.digest)),
    snapshot,
    inputs,
    parallelism: spec.parallelism ?? builtIn.parallelism,
    warnings: [...warnings, ...agentWarnings(catalog, agents), ...catalogWarnings(base)],
  };
}

export function agentWarnings(catalog: Catalog, ids: Iterable<string>): string[] {
  return [...new Set(ids)].flatMap((id) => catalog.agents.get(id)?.warnings ?? []);
}

/** A file that did not load may be the override that the user believes is in force. */
function catalogWarnings(catalog: Catalog): string[] {
  const errors = catalog.problems.filter(isError);
  const shown = errors.slice(0, CATALOG_PROBLEMS_SHOWN).map(formatProblem);
  const more = errors.length - shown.length;
  if (more === 0) return shown;
  return [...shown, `The catalog has ${count(more, 'more problem')}; "skillwave catalog list" shows them all.`];
}
