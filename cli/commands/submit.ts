import { InputError } from '../../core/input/problem.ts';
import { checkGraph } from '../../core/workflow/graph.ts';
import { hasWork } from '../../core/workflow/manifest.ts';
import { requiredInputs } from '../../core/workflow/template.ts';
import { ClusterRuns } from '../runs/cluster.ts';
import { createWorkflow, reportCreated } from '../runs/create.ts';
import type { ClusterOptions } from '../runs/runs.ts';
import { checkTemplate, templateWorkflow } from '../template-choice.ts';
import { printProblems } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { chosenWorkflow } from '../workflow-choice.ts';
import type { ChoiceOptions } from '../workflow-choice.ts';

export interface SubmitOptions extends ChoiceOptions, ClusterOptions, OutputOptions {
  template?: string;
  catalogName?: string;
  watch?: boolean;
}

/** Creates the Workflow. Where its name is taken, the new run gets a random ending, and the old one is left alone. */
export async function submit(
  file: string | undefined,
  options: SubmitOptions,
  terminal: Terminal,
): Promise<ExitStatus> {
  const { template } = options;
  const { manifest, definition, isTemplate } =
    template === undefined ? await chosenWorkflow(file, options) : templateWorkflow(template, file, options);
  const { namespace: written, name: given, ...metadata } = manifest.metadata;
  // A template is for many runs, so none of them takes its name.
  const name = isTemplate || template !== undefined ? undefined : given;
  if (written !== undefined && options.namespace !== undefined && written !== options.namespace) {
    throw InputError.at('--namespace', `is "${options.namespace}", but the manifest says "${written}". Keep one.`);
  }
  if (hasWork(definition.spec) && !definition.spec.templateRef) checkGraph(definition.spec, definition.placeOf);
  const [lacking] = isTemplate ? requiredInputs(definition.spec) : [];
  if (lacking !== undefined)
    throw InputError.at('--input', `the template requires the input "${lacking}". Give it as --input ${lacking}=TEXT.`);
  printProblems(terminal, definition.warnings);
  const runs = ClusterRuns.connect(options, terminal, written);
  const spec = { ...manifest.spec, ...(options.catalogName !== undefined && { catalog: options.catalogName }) };
  if (spec.templateRef) await checkTemplate(runs, { ...manifest, spec }, terminal);
  const stored = await createWorkflow(runs, { metadata: { ...metadata, name }, spec }, definition.name, terminal);
  return reportCreated(stored, runs, options, terminal);
}
