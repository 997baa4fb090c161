// What a workflow would do, worked out without running it: the basis of `validate`, `render` and `doctor`.
import { getOutputChecks } from '../../core/api/step-kinds.ts';
import type { Step } from '../../core/api/step.ts';
import { findUnmetGates, type Catalog, type CatalogEntry } from '../../core/catalog/catalog.ts';
import { openCatalogSnapshot } from '../../core/catalog/pack/read.ts';
import type { Environment } from '../../core/environment.ts';
import type { WorkflowDefinition } from '../../core/workflow/definition.ts';
import { expandWorkflow, type ExpandedWorkflow } from '../../core/workflow/expand.ts';
import { listAuthoredSteps, previewStep, type StepPreview } from '../../core/workflow/preview.ts';

export interface WorkflowPreview extends Pick<ExpandedWorkflow, 'inputs' | 'policy' | 'workspace' | 'warnings'> {
  /** The steps as their author wrote them, without the checkout and the patch. */
  steps: Step[];
  /** The snapshot that a worker would read. It has the workflow's own agents, and only the skills that the run pins. */
  catalog: Catalog;
}

/** Performs every check that a run performs before its first step. Throws an `InputError`. */
export function previewWorkflow(definition: WorkflowDefinition, base: Catalog, catalogName?: string): WorkflowPreview {
  const expanded = expandWorkflow(definition, base, catalogName);
  const { inputs, policy, workspace, snapshot } = expanded;
  const catalog = openCatalogSnapshot(snapshot.pin.digest, (name) => snapshot.parts.get(name));
  return { ...listAuthoredSteps(expanded), inputs, policy, workspace, catalog };
}

interface GatedEntry {
  noun: 'skill' | 'MCP server';
  id: string;
  /** The unmet requirements, in words. */
  lacks: string;
}

/** Finds the steps' skills and MCP servers whose requirements `env` does not meet. */
export function findGatedEntries({ steps, catalog }: WorkflowPreview, env: Environment): GatedEntry[] {
  const find = (noun: GatedEntry['noun'], entries: ReadonlyMap<string, CatalogEntry>, ids: string[]): GatedEntry[] =>
    [...new Set(ids)].flatMap((id) => {
      const entry = entries.get(id);
      const unmet = entry ? findUnmetGates(entry, env) : [];
      return unmet.length > 0 ? { noun, id, lacks: unmet.join(' and ') } : [];
    });
  const skills = steps.flatMap(({ spec }) => [...spec.skills, ...spec.skillsOnDemand]);
  const servers = steps.flatMap(({ spec }) => spec.mcpProviders);
  return [...find('skill', catalog.skills, skills), ...find('MCP server', catalog.mcpServers, servers)];
}

/** A step as `render -o json` prints it. */
export type RenderedStep = Pick<Step, 'spec' | 'wave' | 'dependsOn' | 'scope' | 'toolContainer' | 'profile'> &
  Pick<Step, 'approval' | 'maxFailedItems' | 'onFailure'> & { when?: string; forEach?: string } & StepPreview & {
    id: string;
    verify?: string;
    outputSchema?: Record<string, unknown>;
  };

export function renderStep(step: Step, { catalog, inputs }: WorkflowPreview, env: Environment): RenderedStep {
  const { spec, wave, dependsOn, scope, toolContainer, profile, approval, maxFailedItems, onFailure } = step;
  const { verify, outputSchema } = getOutputChecks(step);
  const controlFlow = { when: step.when?.source, approval, forEach: step.forEach?.source, maxFailedItems, onFailure };
  const settings = { scope, toolContainer, profile, verify, outputSchema };
  const preview = previewStep(step, { catalog, inputs, env });
  return { id: spec.id, wave, dependsOn, spec, ...controlFlow, ...settings, ...preview };
}
