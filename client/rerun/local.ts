import { existsSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { definesWork } from '../../core/api/manifest.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { WorkflowDefinition } from '../../core/workflow/definition.ts';
import type { Io } from '../io.ts';
import type { CatalogOptions } from '../local/catalog.ts';
import { prepareLocalRun, withWorkspaceCopy, type LocalRunOptions, type NewLocalRun } from '../local/prepare.ts';
import { isWorkspaceCopy, LocalRuns, type LocalRun } from '../local/runs.ts';
import { createLocalServiceLookup } from '../local/services.ts';
import { buildStepGraph, checkSecretsGiven, checkShellAllowed, resolveSecretsDir } from '../runs/local-permissions.ts';
import { forecastRerun, mayRun, openRerun, type RerunForecast, type ReviewForecast } from './forecast.ts';

/** Predicts what a workflow with `spec.rerun` would do on this machine. It leaves no run behind. */
export async function forecastLocalRerun(
  own: WorkflowDefinition,
  options: LocalRunOptions,
  io: Io,
): Promise<RerunForecast> {
  const { local, forecast } = await prepareLocalRerun(own, options, io);
  await local.remove();
  return forecast;
}

/** Creates the run if the local permissions and `review` allow it. Otherwise it throws and leaves no folder. */
export async function createLocalRerun(
  own: WorkflowDefinition,
  options: LocalRunOptions,
  review: ReviewForecast,
  io: Io,
): Promise<NewLocalRun> {
  const { local, origin, started, forecast } = await prepareLocalRerun(own, options, io);
  return local.removeOnError(async () => {
    const steps = forecast.steps.filter(mayRun).map(({ step }) => step);
    const allSteps = forecast.steps.map(({ step }) => step);
    checkShellAllowed(steps, buildStepGraph(allSteps, started.workspace), options);
    checkSecretsGiven(steps, options);
    if ((await review(forecast)) && started.rerun) started.rerun.confirmed = true;
    const planOnly = definesWork(own.spec) ? options.planOnly : await origin.readPlanOnly();
    if (planOnly) await local.markPlanOnly({ name: own.name, spec: started.spec });
    return { local, started };
  });
}

async function prepareLocalRerun(
  own: WorkflowDefinition,
  options: LocalRunOptions,
  io: Io,
): Promise<NewLocalRun & { origin: LocalRun; forecast: RerunForecast }> {
  const { of = '', candidate } = own.spec.rerun ?? {};
  if (candidate !== undefined) {
    throw InputError.at('spec.rerun.candidate', "names a cluster's catalog. Remove it, and give --catalog DIR.");
  }
  resolveSecretsDir(options);
  const runs = new LocalRuns(io);
  const origin = await runs.find(of);
  const hasOwner = (await origin.findOwner()) !== undefined;
  const { definition, outline, past } = await openRerun(own, origin, hasOwner, io.signal);
  const local = await runs.create(own.name);
  return local.removeOnError(async () => {
    const copied = options.workspace === undefined ? await copyWorkspace(definition, origin, local) : definition;
    const runOptions = { ...(await withPastCatalogPaths(options, origin)), past: outline };
    const prepared = await prepareLocalRun(local, copied, runOptions, io);
    const forecast = await forecastRerun(prepared, past, createLocalServiceLookup(io.env, io.signal));
    return { local, origin, started: prepared.started, forecast };
  });
}

/** Uses the past run's catalog paths for each flag that was not given. */
async function withPastCatalogPaths(options: LocalRunOptions, origin: LocalRun): Promise<LocalRunOptions> {
  const saved = Object.entries(await origin.readCatalogPaths());
  const inherited = saved.filter(([flag]) => !options[flag as keyof CatalogOptions]);
  const missing = inherited.flatMap(([, paths]) => paths).find((path) => !existsSync(path));
  if (missing === undefined) return { ...options, ...Object.fromEntries(inherited) };
  const fix = "Give today's with --catalog DIR.";
  throw InputError.at(missing, `${origin.name} read its catalog here, and it is gone. ${fix}`);
}

/** The past run's workspace copy is deleted with that run, so the rerun needs its own. */
async function copyWorkspace(own: WorkflowDefinition, origin: LocalRun, local: LocalRun): Promise<WorkflowDefinition> {
  const { url, ref } = own.spec.workspace?.git ?? {};
  if (!isWorkspaceCopy(origin.name, url)) return own;
  await cp(origin.workspaceDir, local.workspaceDir, { recursive: true });
  return withWorkspaceCopy(own, local, ref);
}
