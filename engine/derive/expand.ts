import type { WorkflowSpec } from '../../core/api/manifest.ts';
import type { Reason } from '../../core/api/reasons.ts';
import { getKindInfo, type GraphExpansion } from '../../core/api/step-kinds.ts';
import type { Step } from '../../core/api/step.ts';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { listRequiredParts, type CatalogPin, type CatalogSnapshot } from '../../core/catalog/pin.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { EventOfKind } from '../../core/run/events.ts';
import type { Cause } from '../../core/run/report.ts';
import { runInSlices, type SlicedWork } from '../../core/slices.ts';
import { expandCheckout, expandPlan } from '../../core/workflow/expand.ts';
import type { PinnedCatalogs } from '../store.ts';

export interface ExpansionSource {
  spec: EventOfKind<'Started'>['spec'];
  pin: CatalogPin;
  step: Step;
  output: string;
}

export type Expansion = { steps: Step[]; pin?: CatalogPin; warnings: string[] } | { failure: Cause };

/** The result of an expansion. A checkout also produces a new catalog snapshot. */
interface ExpandedSteps {
  steps: Step[];
  warnings: string[];
  snapshot?: CatalogSnapshot;
}

interface Expander {
  listParts(pin: CatalogPin): string[];
  expand(source: ExpansionSource, catalog: Catalog): SlicedWork<ExpandedSteps>;
  /** The run's failure reason if the output is invalid. */
  reason: Reason;
}

const expanders: Record<GraphExpansion, Expander> = {
  plan: {
    listParts: (pin) => listRequiredParts(pin, 'bodies'),
    expand: ({ spec, pin, output }, catalog) => expandPlan(spec as WorkflowSpec, output, catalog, pin.digest),
    reason: 'InvalidPlan',
  },
  checkout: {
    listParts: (pin) => pin.parts,
    expand: ({ spec, output }, catalog) => expandCheckout(spec as WorkflowSpec, output, catalog),
    reason: 'InvalidWorkflow',
  },
};

/** Expands a plan or a workspace's skills into steps, validated against the run's pinned catalog. */
export async function expandFromCatalog(source: ExpansionSource, catalogs: PinnedCatalogs): Promise<Expansion> {
  const catalog = await catalogs.open(source.pin, listPartsToExpand(source));
  return finishExpansion(source, runInSlices(expandInSlices(source, catalog)), (snapshot) => catalogs.write(snapshot));
}

function getExpander(step: Step): Expander {
  const { expansion } = getKindInfo(step);
  if (expansion === 'none') throw new Error(`step "${step.spec.id}" does not add steps to the graph`);
  return expanders[expansion];
}

/** The parts of the run's snapshot that `expandInSlices` reads. */
export function listPartsToExpand({ pin, step }: ExpansionSource): string[] {
  return getExpander(step).listParts(pin);
}

/** The steps that follow from a plan or from a workspace's skills. Throws an `InputError`. */
export function expandInSlices(source: ExpansionSource, catalog: Catalog): SlicedWork<ExpandedSteps> {
  return getExpander(source.step).expand(source, catalog);
}

/** Stores the new snapshot, if there is one. Converts an `InputError` into the run's failure. */
export async function finishExpansion(
  { step }: ExpansionSource,
  work: Promise<ExpandedSteps>,
  write: (snapshot: CatalogSnapshot) => Promise<void>,
): Promise<Expansion> {
  try {
    const { snapshot, ...expansion } = await work;
    if (!snapshot) return expansion;
    await write(snapshot);
    return { ...expansion, pin: snapshot.pin };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { failure: { reason: getExpander(step).reason, message: error.message } };
  }
}
