import type { Catalog } from '../../core/catalog/catalog.ts';
import { partsFor } from '../../core/catalog/pin.ts';
import type { Snapshot } from '../../core/catalog/pin.ts';
import { InputError } from '../../core/input/problem.ts';
import type { Sliced } from '../../core/slices.ts';
import { expandingCheckout, expandingPlan } from '../../core/workflow/expand.ts';
import type { WorkflowSpec } from '../../core/workflow/manifest.ts';
import type { Step } from '../../core/workflow/step.ts';
import type { Expansion, ExpansionSource } from '../driver/derive.ts';

/** A checkout also gives a new snapshot. */
export interface ExpandedSteps {
  steps: Step[];
  warnings: string[];
  snapshot?: Snapshot;
}

/** The parts of the run's snapshot that `expanding` reads. */
export function partsToExpand({ pin, step }: ExpansionSource): string[] {
  return step.work.kind === 'plan' ? partsFor(pin, 'bodies') : pin.parts;
}

/** The steps that follow from a plan or from a workspace's skills. Throws an `InputError`. */
export function expanding({ spec, pin, step, output }: ExpansionSource, catalog: Catalog): Sliced<ExpandedSteps> {
  return step.work.kind === 'plan'
    ? expandingPlan(spec as WorkflowSpec, output, catalog, pin.digest)
    : expandingCheckout(spec as WorkflowSpec, output, catalog);
}

/** Stores the new snapshot, if there is one. Bad input becomes the run's failure. */
export async function finishExpansion(
  { step }: ExpansionSource,
  work: Promise<ExpandedSteps>,
  write: (snapshot: Snapshot) => Promise<void>,
): Promise<Expansion> {
  try {
    const { snapshot, ...expansion } = await work;
    if (!snapshot) return expansion;
    await write(snapshot);
    return { ...expansion, pin: snapshot.pin };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const reason = step.work.kind === 'plan' ? 'InvalidPlan' : 'InvalidWorkflow';
    return { failure: { reason, message: error.message } };
  }
}
