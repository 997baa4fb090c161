// The commands that start a run: `run`, `submit` and `rerun`.
import { Option } from 'commander';
import type { LocalRunOptions } from '../../client/local/prepare.ts';
import type { ClusterOptions, LocationOptions, StoredRun } from '../../client/runs/stored-run.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { LoadedWorkflow, WorkflowDefinition } from '../../core/workflow/definition.ts';
import { connectCluster } from '../connect/runs.ts';
import { rejectFlags, rejectLocalPermissions, repeatableFlag, sharedFlags } from '../input/flags.ts';
import type { GoalOptions, RerunWorkflowOptions } from '../input/workflow.ts';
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

export const runCommand = {
  usage: 'run [file]',
  summary: 'run a workflow on this machine',
  flags: () => [
    sharedFlags.workflow(),
    sharedFlags.goal(),
    new Option('--plan-only', 'print the plan as an editable Workflow, without running it'),
    new Option('--workspace <dir>', 'work on a copy of this folder'),
    sharedFlags.localPermissions(),
    sharedFlags.catalog(),
    sharedFlags.output(),
    new Option('--local', 'run is always local').hideHelp(),
  ],
  action: run,
} satisfies CommandDefinition;

type RunOptions = GoalOptions & LocalRunOptions & OutputOptions;

/** Runs a workflow on this machine, with the same engine and worker as in a cluster. */
async function run(file: string | undefined, options: RunOptions, terminal: Terminal): Promise<ExitCode> {
  const { readWorkflowOrGoal } = await import('../input/workflow.ts');
  const { createLocalRun } = await import('../../client/local/prepare.ts');
  const { executeInForeground } = await import('../interactive/foreground.ts');
  const { definition } = await readWorkflowOrGoal(file, options);
  if (options.planOnly && definition.spec.goal === undefined) {
    throw InputError.at('--plan-only', 'needs a goal to plan: --goal TEXT, or a Workflow with spec.goal.');
  }
  // A file with `spec.rerun` asks no question first. Its steps with side effects wait for approval, as in a cluster.
  if (definition.spec.rerun) return rerunLocally(definition, { ...options, ask: false }, terminal);
  const { local, started } = await createLocalRun(definition, options, toIo(terminal));
  return executeInForeground(local, { ...options, started }, terminal);
}

export const submitCommand = {
  usage: 'submit [file]',
  summary: 'run a workflow on the cluster',
  flags: () => [
    sharedFlags.workflow(),
    sharedFlags.goal(),
    new Option('--template <name>', 'run this WorkflowTemplate, instead of a workflow file'),
    new Option('--catalog-name <name>', "the cluster's catalog to use, instead of spec.catalog"),
    sharedFlags.cluster(),
    sharedFlags.watch(),
    sharedFlags.output(),
  ],
  action: submit,
} satisfies CommandDefinition;

interface SubmitOptions extends GoalOptions, ClusterOptions, OutputOptions {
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
async function reportCreated(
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

export const rerunCommand = {
  usage: 'rerun <run> [file]',
  summary: 'repeat a run with the current catalog, reusing the results of unchanged steps',
  flags: () => [
    new Option('--dry-run', 'only show what would run, why, and what it cost last time'),
    repeatableFlag('--from <step>', 'run this step even if nothing has changed for it; repeatable'),
    new Option('-y, --yes', 'rerun scripts and approved steps without asking for confirmation'),
    sharedFlags.workflow(),
    repeatableFlag('--catalog <dir>', "a layer over the cluster's catalog or, with --local, new folders; repeatable"),
    ...sharedFlags.catalog().filter(({ long }) => long !== '--catalog'),
    new Option('--catalog-name <name>', "the cluster's catalog to use, instead of the past run's"),
    new Option('--release-namespace <name>', "the namespace of Skillwave's Helm release and global catalog"),
    new Option('--workspace <dir>', "work on a copy of this folder, instead of the past run's files"),
    sharedFlags.localPermissions(),
    sharedFlags.location(),
    sharedFlags.watch(),
    sharedFlags.output(),
  ],
  action: rerun,
} satisfies CommandDefinition;

interface RerunOptions extends RerunWorkflowOptions, LocalRunOptions, LocationOptions, OutputOptions {
  releaseNamespace?: string;
  dryRun?: boolean;
  /** Whether to ask before repeating steps with side effects. By default it does, unless `yes` is set. */
  ask?: boolean;
  watch?: boolean;
}

const CLUSTER_ONLY = ['catalogName', 'releaseNamespace', 'watch'] as const;
const LOCAL_ONLY = ['workspace', 'agentSkillsCatalog', 'agentProvidersCatalog', 'mcpProvidersCatalog'] as const;

/** Starts a new run from a past one, reusing every step whose inputs have not changed. */
async function rerun(of: string, file: string | undefined, flags: RerunOptions, terminal: Terminal): Promise<ExitCode> {
  const { buildRerunWorkflow } = await import('../input/workflow.ts');
  if (flags.dryRun && flags.watch) throw InputError.at('--watch', 'has nothing to watch in a --dry-run. Keep one.');
  if (flags.local) {
    rejectFlags(flags, CLUSTER_ONLY, 'is for runs on a cluster. Remove it, or remove --local.');
    const { getWorkflowName } = await import('../../client/local/runs.ts');
    const { definition } = await buildRerunWorkflow(of, getWorkflowName(of), file, flags);
    return rerunLocally(definition, flags, terminal);
  }
  rejectLocalPermissions(flags);
  rejectFlags(flags, LOCAL_ONLY, 'is for runs on this machine. Remove it, or add --local.');
  return rerunOnCluster(await buildRerunWorkflow(of, toRerunName(of), file, flags), flags, terminal);
}

async function rerunLocally(own: WorkflowDefinition, options: RerunOptions, terminal: Terminal): Promise<ExitCode> {
  const { createLocalRerun, forecastLocalRerun } = await import('../../client/rerun/local.ts');
  const { printForecast, createReview } = await import('../output/forecast.ts');
  const io = toIo(terminal);
  if (options.dryRun) return printForecast(await forecastLocalRerun(own, options, io), options, terminal);
  const { executeInForeground } = await import('../interactive/foreground.ts');
  const review = createReview({ ask: options.ask ?? !options.yes, warn: false }, terminal);
  const { local, started } = await createLocalRerun(own, options, review, io);
  return executeInForeground(local, { ...options, started }, terminal);
}

async function rerunOnCluster(workflow: LoadedWorkflow, options: RerunOptions, terminal: Terminal): Promise<ExitCode> {
  const { createClusterRerun, forecastClusterRerun, loadCandidateCatalog } =
    await import('../../client/rerun/cluster.ts');
  const { printForecast, createReview } = await import('../output/forecast.ts');
  const io = toIo(terminal);
  const candidate = options.catalog && loadCandidateCatalog(options.catalog);
  const cluster = await connectCluster(options, io);
  const origin = await cluster.find(workflow.manifest.spec.rerun?.of ?? '');
  const request = { cluster, workflow, origin, candidate, releaseNamespace: options.releaseNamespace };
  if (options.dryRun) {
    const forecast = await cluster.explainErrors(forecastClusterRerun(request, io.signal), 'view');
    return printForecast(forecast, options, terminal);
  }
  const review = createReview({ ask: !options.yes, warn: !options.watch }, terminal);
  return reportCreated(await createClusterRerun(request, review, io), cluster.namespace, options, terminal);
}

/** A rerun of a rerun gets no second suffix. The API server appends a random one. */
function toRerunName(of: string): string {
  const base = of.replace(/-rerun-\w{5}$/, '').slice(0, 44);
  return `${base.replace(/[-.]+$/, '')}-rerun`;
}
