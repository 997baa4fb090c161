import { Option } from 'commander';
import type { LocalRunOptions } from '../../client/local/prepare.ts';
import type { ReviewForecast } from '../../client/rerun/forecast.ts';
import type { LocationOptions } from '../../client/runs/stored-run.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import { connectCluster } from '../connect/runs.ts';
import { collectValues, rejectLocalPermissions, sharedFlags } from '../input/flags.ts';
import type { RerunWorkflowOptions } from '../input/workflow.ts';
import { exitCode, toIo, type ExitCode, type OutputOptions, type Terminal } from '../output/terminal.ts';
import type { CommandDefinition } from './command.ts';
import { reportCreated } from './submit.ts';

export const rerunCommand = {
  usage: 'rerun <run> [file]',
  summary: "run a past run again on today's catalog, reusing each step for which nothing has changed",
  flags: () => [
    new Option('--dry-run', 'say what would run, why, and what it cost last time; run nothing'),
    new Option('--from <step>', 'run this step even if nothing has changed for it; repeatable').argParser(
      collectValues,
    ),
    new Option('-y, --yes', 'run scripts, and steps that needed approval, again without asking first'),
    sharedFlags.workflow(),
    new Option(
      '--catalog <dir>',
      "a candidate catalog: with --local in place of the past run's folders, and else laid over the cluster's; repeatable",
    ).argParser(collectValues),
    ...sharedFlags.catalog().filter(({ long }) => long !== '--catalog'),
    new Option('--catalog-name <name>', "the cluster's catalog to use, in place of the past run's"),
    new Option('--release-namespace <name>', "Skillwave's own namespace, which has the catalog's global layer"),
    new Option('--workspace <dir>', "work on a copy of this folder as it is now, in place of the past run's files"),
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
  watch?: boolean;
}

const CLUSTER_ONLY = {
  catalogName: '--catalog-name',
  releaseNamespace: '--release-namespace',
  watch: '--watch',
} as const;

const LOCAL_ONLY = {
  workspace: '--workspace',
  agentSkillsCatalog: '--agent-skills-catalog',
  agentProvidersCatalog: '--agent-providers-catalog',
  mcpProvidersCatalog: '--mcp-providers-catalog',
} as const;

/** Starts a new run from a past one, reusing every step whose inputs have not changed. */
async function rerun(
  of: string,
  file: string | undefined,
  options: RerunOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  if (options.dryRun && options.watch) throw InputError.at('--watch', 'has nothing to watch in a --dry-run. Keep one.');
  return (options.local ? rerunLocally : rerunOnCluster)(of, file, options, terminal);
}

async function rerunLocally(
  of: string,
  file: string | undefined,
  options: RerunOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  rejectFlags(CLUSTER_ONLY, options, 'is for runs on a cluster. Remove it, or remove --local.');
  const { buildRerunWorkflow } = await import('../input/workflow.ts');
  const { getWorkflowName } = await import('../../client/local/runs.ts');
  const { createLocalRerun, forecastLocalRerun } = await import('../../client/rerun/local.ts');
  const { printForecast, reviewForecast } = await import('../output/forecast.ts');
  const io = toIo(terminal);
  const { definition } = await buildRerunWorkflow(of, getWorkflowName(of), file, options);
  if (options.dryRun) {
    printForecast(await forecastLocalRerun(definition, options, io), options, terminal);
    return exitCode.success;
  }
  const { executeInForeground } = await import('../interactive/foreground.ts');
  const review: ReviewForecast = (forecast) => reviewForecast(forecast, { ask: !options.yes, warn: false }, terminal);
  const { local, started } = await createLocalRerun(definition, options, review, io);
  return executeInForeground(local, { ...options, started }, terminal);
}

async function rerunOnCluster(
  of: string,
  file: string | undefined,
  options: RerunOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  rejectLocalPermissions(options);
  rejectFlags(LOCAL_ONLY, options, 'is for runs on this machine. Remove it, or add --local.');
  const { buildRerunWorkflow } = await import('../input/workflow.ts');
  const { createClusterRerun, forecastClusterRerun, loadCandidateCatalog } =
    await import('../../client/rerun/cluster.ts');
  const { printForecast, reviewForecast } = await import('../output/forecast.ts');
  const io = toIo(terminal);
  const workflow = await buildRerunWorkflow(of, toRerunName(of), file, options);
  const candidate = options.catalog && loadCandidateCatalog(options.catalog);
  const cluster = await connectCluster(options, io);
  const request = {
    cluster,
    workflow,
    origin: await cluster.find(of),
    candidate,
    releaseNamespace: options.releaseNamespace,
  };
  if (options.dryRun) {
    printForecast(await cluster.explainErrors(forecastClusterRerun(request, io.signal), 'view'), options, terminal);
    return exitCode.success;
  }
  const review: ReviewForecast = (forecast) =>
    reviewForecast(forecast, { ask: !options.yes, warn: !options.watch }, terminal);
  return reportCreated(await createClusterRerun(request, review, io), cluster.namespace, options, terminal);
}

/** A rerun of a rerun gets no second suffix. The API server appends a random one. */
function toRerunName(of: string): string {
  const base = of.replace(/-rerun-\w{5}$/, '').slice(0, 44);
  return `${base.replace(/[-.]+$/, '')}-rerun`;
}

function rejectFlags(flags: Partial<Record<keyof RerunOptions, string>>, options: RerunOptions, message: string): void {
  const [, flag] = Object.entries(flags).find(([name]) => options[name as keyof RerunOptions] !== undefined) ?? [];
  if (flag) throw InputError.at(flag, message);
}
