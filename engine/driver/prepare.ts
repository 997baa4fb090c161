import type { Step } from '../../core/api/step.ts';
import type { Catalog } from '../../core/catalog/catalog.ts';
import type { CatalogSnapshot } from '../../core/catalog/pin.ts';
import type { EventOfKind } from '../../core/run/events.ts';
import type { WorkflowDefinition } from '../../core/workflow/definition.ts';
import { expandWorkflow } from '../../core/workflow/expand.ts';
import { buildRerun, type PastRunOutline } from '../reuse/rerun.ts';

/** A run that is ready to start. The caller stores the snapshot, then commits the event. */
export interface PreparedRun {
  started: EventOfKind<'Started'>;
  snapshot: CatalogSnapshot;
  /** The steps that the run will have, as far as they are known before its workspace is checked out. */
  expectedSteps: Step[];
}

interface PrepareOptions {
  /** The name of a cluster's catalog, for messages. */
  catalogName?: string;
  /** The worker image that a cluster's run pins. */
  image?: string;
  /** Set for a rerun, whose definition must then come from `defineRerun`. */
  past?: PastRunOutline;
}

/** Expands a workflow against a catalog and builds its log's first event, without I/O. Throws an `InputError`. */
export function prepareRun(workflow: WorkflowDefinition, catalog: Catalog, options: PrepareOptions = {}): PreparedRun {
  const { catalogName, image, past } = options;
  const expanded = expandWorkflow(workflow, catalog, catalogName);
  const { steps, snapshot, inputs, parallelism, policy, workspace, warnings, provisional } = expanded;
  // `rerun` applies to this run only. It is not stored in the spec, which later reruns inherit.
  const { rerun: _rerun, ...spec } = workflow.spec;
  const rerun = past && buildRerun(workflow, expanded, past);
  const settings = { inputs, parallelism, policy, workspace, image, warnings, rerun };
  const started: PreparedRun['started'] = { kind: 'Started', spec, steps, pin: snapshot.pin, ...settings };
  return { started, snapshot, expectedSteps: provisional?.steps ?? steps };
}
