import { InputError } from '../../core/input/problem.ts';
import type { Found } from '../../core/rerun/definition.ts';
import { defineRerun } from '../../core/rerun/definition.ts';
import type { Defined, Definition } from '../../core/workflow/definition.ts';
import { API_VERSION, hasWork } from '../../core/workflow/manifest.ts';
import type { WorkflowSpec } from '../../core/workflow/manifest.ts';
import { overlay } from '../../core/workflow/overlay.ts';
import { chosenWorkflow } from '../workflow-choice.ts';
import { overridesOf, unusedInputs } from '../workflow-file.ts';
import type { WorkflowOptions } from '../workflow-file.ts';

export interface RerunChoice extends WorkflowOptions {
  from?: string[];
  yes?: boolean;
  catalogName?: string;
}

const FLAGS: Record<string, string> = { inputs: '--input', model: '--model', catalog: '--catalog-name' };

/** The Workflow that `rerun` stands for. With a file, that gives the steps in place of the past run. */
export async function rerunWorkflow(
  of: string,
  name: string,
  file: string | undefined,
  options: RerunChoice,
): Promise<Defined> {
  const { from, yes, catalogName } = options;
  const added = {
    rerun: { of, ...(from && { from }), ...(yes && { confirmed: true }) },
    ...(catalogName !== undefined && { catalog: catalogName }),
  };
  const { definition, manifest } = file === undefined ? bare(name, options) : await chosenWorkflow(file, options);
  if (definition.spec.rerun) {
    throw InputError.at(file ?? '', 'has a spec.rerun of its own. Give it to "run" or "submit", or remove that.');
  }
  const placeOf: Definition['placeOf'] = (field, part) =>
    field[0] === 'rerun' ? { path: field[1] === 'from' ? '--from' : 'rerun' } : definition.placeOf(field, part);
  return {
    definition: { ...definition, spec: overlay(definition.spec, added), placeOf },
    manifest: { ...manifest, spec: overlay(manifest.spec, added) },
  };
}

function bare(name: string, options: WorkflowOptions): Defined {
  const spec: WorkflowSpec = overridesOf(options);
  const placeOf: Definition['placeOf'] = ([top]) => ({ path: FLAGS[String(top)] ?? 'rerun' });
  return {
    definition: { name, spec, warnings: [], placeOf },
    manifest: { apiVersion: API_VERSION, kind: 'Workflow', metadata: { name }, spec },
  };
}

/** As the controller defines it, with a warning for each input that the past run's steps have no use for. */
export function definedOn(own: Definition, past: Found): Definition {
  const definition = defineRerun(own, past);
  const unused = hasWork(own.spec) ? [] : unusedInputs(definition.spec, own.spec);
  return { ...definition, warnings: [...definition.warnings, ...unused] };
}
