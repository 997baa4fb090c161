import { Option } from 'commander';
import type { ClusterOptions, StoredRun } from '../../client/runs/stored-run.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import { connectCluster } from '../connect/runs.ts';
import { sharedFlags } from '../input/flags.ts';
import type { WorkflowOrGoalOptions } from '../input/workflow.ts';
import {
  exitCode,
  printDiagnostics,
  printJson,
  toIo,
  type ExitCode,
  type OutputOptions,
  type Terminal,
} from '../output/terminal.ts';
import type { CommandDefinition } from './command.ts';

export const submitCommand = {
  usage: 'submit [file]',
  summary: 'run a workflow on the cluster',
  flags: () => [
    sharedFlags.workflow(),
    sharedFlags.goal(),
    new Option('--template <name>', 'in place of a file: a WorkflowTemplate of the namespace'),
    new Option('--catalog-name <name>', "the cluster's catalog to use, in place of spec.catalog"),
    sharedFlags.cluster(),
    sharedFlags.watch(),
    sharedFlags.output(),
  ],
  action: submit,
} satisfies CommandDefinition;

interface SubmitOptions extends WorkflowOrGoalOptions, ClusterOptions, OutputOptions {
  template?: string;
  catalogName?: string;
  watch?: boolean;
}

/** Creates the Workflow. If its name is taken, the new run gets a random suffix and the existing one is left alone. */
async function submit(file: string | undefined, options: SubmitOptions, terminal: Terminal): Promise<ExitCode> {
  const { buildTemplateWorkflow, readWorkflowOrGoal } = await import('../input/workflow.ts');
  const { checkSubmittable, checkTemplate, createWorkflow } = await import('../../client/cluster/submit.ts');
  const { template, catalogName } = options;
  const workflow =
    template === undefined ? await readWorkflowOrGoal(file, options) : buildTemplateWorkflow(template, file, options);
  const { manifest, definition, isTemplate } = workflow;
  const { namespace, ...metadata } = manifest.metadata;
  if (namespace !== undefined && options.namespace !== undefined && namespace !== options.namespace) {
    throw InputError.at('--namespace', `is "${options.namespace}", but the manifest says "${namespace}". Keep one.`);
  }
  checkSubmittable(workflow);
  printDiagnostics(terminal, definition.warnings);

  const io = toIo(terminal);
  const cluster = await connectCluster(options, io, namespace);
  const spec = { ...manifest.spec, ...(catalogName !== undefined && { catalog: catalogName }) };
  if (spec.templateRef) await checkTemplate(cluster, spec, io.signal);
  // A template serves many runs, so no run takes its name.
  const name = isTemplate || template !== undefined ? undefined : metadata.name;
  const stored = await createWorkflow(cluster, { metadata: { ...metadata, name }, spec }, definition.name, io);
  return reportCreated(stored, cluster.namespace, options, terminal);
}

/** Prints the name of a new Workflow or, with `--watch`, follows it. */
export async function reportCreated(
  stored: StoredRun,
  namespace: string,
  options: OutputOptions & { watch?: boolean },
  terminal: Terminal,
): Promise<ExitCode> {
  if (options.watch) {
    const { RunReader } = await import('../../client/runs/reader.ts');
    const { watchRun } = await import('../output/run-result.ts');
    return watchRun(new RunReader(stored, terminal.signal), options, terminal);
  }
  if (options.output === 'json') printJson(terminal, { name: stored.name, namespace, phase: 'Pending' });
  else terminal.stdout.write(`${stored.name}\n`);
  return exitCode.success;
}
