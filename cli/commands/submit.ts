import { ClusterRuns, createWorkflow, reportCreated } from '../../client/cluster/runs.ts';
import type { ClusterOptions } from '../../client/runs/stored-run.ts';
import { checkGraph } from '../../core/api/graph.ts';
import { definesWork } from '../../core/api/manifest.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import { listRequiredInputs } from '../../core/workflow/overlay.ts';
import {
  buildTemplateWorkflow,
  checkTemplate,
  readWorkflowOrGoal,
  type WorkflowOrGoalOptions,
} from '../input/workflow.ts';
import { printProblems, type ExitCode, type OutputOptions, type Terminal } from '../output/terminal.ts';

export interface SubmitOptions extends WorkflowOrGoalOptions, ClusterOptions, OutputOptions {
  template?: string;
  catalogName?: string;
  watch?: boolean;
}

/** Creates the Workflow. If its name is taken, the new run gets a random suffix and the existing one is left alone. */
export async function submit(file: string | undefined, options: SubmitOptions, terminal: Terminal): Promise<ExitCode> {
  const { template } = options;
  const { manifest, definition, isTemplate } =
    template === undefined ? await readWorkflowOrGoal(file, options) : buildTemplateWorkflow(template, file, options);
  const { namespace: written, name: given, ...metadata } = manifest.metadata;
  // A template serves many runs, so no run takes its name.
  const name = isTemplate || template !== undefined ? undefined : given;
  if (written !== undefined && options.namespace !== undefined && written !== options.namespace) {
    throw InputError.at('--namespace', `is "${options.namespace}", but the manifest says "${written}". Keep one.`);
  }
  if (definesWork(definition.spec) && !definition.spec.templateRef) checkGraph(definition.spec, definition.locate);
  const [lacking] = isTemplate ? listRequiredInputs(definition.spec) : [];
  if (lacking !== undefined)
    throw InputError.at('--input', `the template requires the input "${lacking}". Give it as --input ${lacking}=TEXT.`);
  printProblems(terminal, definition.warnings);
  const runs = ClusterRuns.connect(options, terminal, written);
  const spec = { ...manifest.spec, ...(options.catalogName !== undefined && { catalog: options.catalogName }) };
  if (spec.templateRef) await checkTemplate(runs, { ...manifest, spec }, terminal);
  const stored = await createWorkflow(runs, { metadata: { ...metadata, name }, spec }, definition.name, terminal);
  return reportCreated(stored, runs, options, terminal);
}
