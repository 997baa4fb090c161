import { existsSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { definedOn } from '../../cli/input/workflow.ts';
import { confirmRerun, formatForecastSummary, printForecast } from '../../cli/output/forecast.ts';
import type { ExitCode, OutputOptions, Terminal } from '../../cli/output/terminal.ts';
import { definesWork } from '../../core/api/manifest.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { EventOfKind } from '../../core/run/events.ts';
import type { WorkflowDefinition } from '../../core/workflow/definition.ts';
import { PastRun } from '../../engine/reuse/past-run.ts';
import { buildRerun, isRunProgressing, outlinePastRun, type PastRunOutline } from '../../engine/reuse/rerun.ts';
import type { CatalogOptions } from '../local/catalog.ts';
import { prepareLocalRun, withWorkspaceCopy, type LocalRunOptions } from '../local/prepare.ts';
import { isWorkspaceCopy, LocalRuns, type LocalRun } from '../local/runs.ts';
import { executeInForeground } from '../local/runtime.ts';
import { createLocalServiceLookup } from '../local/services.ts';
import {
  buildStepGraph,
  checkSecretsGiven,
  checkShellAllowed,
  resolveSecretsDir,
  type LocalPermissions,
} from '../runs/local-permissions.ts';
import { RunReader } from '../runs/reader.ts';
import { forecastRerun, mayRun, stillRunningError, type RerunForecast } from './forecast.ts';

export interface LocalRerunOptions extends LocalRunOptions, LocalPermissions, OutputOptions {
  planOnly?: boolean;
  dryRun?: boolean;
  /**
   * Whether to ask for confirmation before the run starts. Otherwise the steps concerned wait for approval, as in a
   * cluster.
   */
  asksFirst?: boolean;
}

/** Runs a Workflow with `spec.rerun` on this machine. */
export async function rerunLocally(
  own: WorkflowDefinition,
  options: LocalRerunOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  const { of = '', candidate } = own.spec.rerun ?? {};
  if (candidate !== undefined) {
    throw InputError.at('spec.rerun.candidate', "names a cluster's catalog. Remove it, and give --catalog DIR.");
  }
  resolveSecretsDir(options);
  const runs = new LocalRuns(terminal);
  const old = await runs.find(of);
  const { run } = await RunReader.open(old, terminal.signal);
  if (isRunProgressing(run) && (await old.findOwner()) !== undefined) throw stillRunningError(old);
  const local = await runs.create(own.name);
  let first: EventOfKind<'Started'> | undefined;
  try {
    const { entry, foreseen } = await draft(local, { ...outlinePastRun(old.name, run), old }, own, options, terminal);
    if (options.dryRun) return printForecast(foreseen, options, terminal);
    first = await cleared(entry, foreseen, options, terminal);
  } finally {
    if (!first) await local.remove();
  }
  const planOnly = definesWork(own.spec) ? options.planOnly : await old.readPlanOnly();
  if (planOnly) await local.markPlanOnly({ name: own.name, spec: first.spec });
  return executeInForeground(local, { ...options, first }, terminal);
}

async function draft(
  local: LocalRun,
  past: PastRunOutline & { old: LocalRun },
  own: WorkflowDefinition,
  options: LocalRerunOptions,
  terminal: Terminal,
): Promise<{ entry: EventOfKind<'Started'>; foreseen: RerunForecast }> {
  const { old } = past;
  const written = definedOn(own, past);
  const definition = options.workspace === undefined ? await copyPastWorkspace(written, old, local) : written;
  const { entry, materialized } = await prepareLocalRun(
    local,
    definition,
    await withPastCatalogPaths(options, old),
    terminal,
  );
  const started = { ...entry, rerun: buildRerun(definition, materialized, past) };
  const opened = await PastRun.open(old, terminal.signal);
  const services = createLocalServiceLookup(terminal.env, terminal.signal);
  return {
    entry: started,
    foreseen: await forecastRerun({ entry: started, snapshot: materialized.snapshot }, opened, services),
  };
}

/** Returns the first event, after checking that the local permissions and the user allow every step that may run. */
async function cleared(
  entry: EventOfKind<'Started'>,
  foreseen: RerunForecast,
  options: LocalRerunOptions,
  terminal: Terminal,
): Promise<EventOfKind<'Started'>> {
  const steps = foreseen.steps.filter(mayRun).map(({ step }) => step);
  const all = foreseen.steps.map(({ step }) => step);
  checkShellAllowed(steps, buildStepGraph(all, entry.workspace), options);
  checkSecretsGiven(steps, options);
  terminal.stderr.write(formatForecastSummary(foreseen));
  if (!entry.rerun || entry.rerun.confirmed || !options.asksFirst) return entry;
  return { ...entry, rerun: { ...entry.rerun, confirmed: await confirmRerun(foreseen, terminal) } };
}

/** Uses the past run's catalog paths for each flag that was not given. */
async function withPastCatalogPaths(options: LocalRerunOptions, old: LocalRun): Promise<LocalRerunOptions> {
  const kept = Object.entries(await old.readCatalogPaths()).filter(([flag]) => !options[flag as keyof CatalogOptions]);
  const gone = kept.flatMap(([, paths]) => paths).find((path) => !existsSync(path));
  if (gone === undefined) return { ...options, ...Object.fromEntries(kept) };
  throw InputError.at(gone, `${old.name} read its catalog here, and it is gone. Give today's with --catalog DIR.`);
}

/** The past run's workspace copy is deleted with that run, so the rerun needs its own. */
async function copyPastWorkspace(
  definition: WorkflowDefinition,
  old: LocalRun,
  local: LocalRun,
): Promise<WorkflowDefinition> {
  const { url, ref } = definition.spec.workspace?.git ?? {};
  if (!isWorkspaceCopy(old.name, url)) return definition;
  await cp(old.workspaceDir, local.workspaceDir, { recursive: true });
  return withWorkspaceCopy(definition, local, ref);
}
