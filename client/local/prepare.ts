import { existsSync, realpathSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Step } from '../../core/api/step.ts';
import { buildTrackRecord, computeFingerprintStats, TRACK_RECORD_RUNS } from '../../core/feedback/track-record.ts';
import { getErrorMessage, InputError, warningAt } from '../../core/parse/diagnostics.ts';
import type { FingerprintStats } from '../../core/run/assignment.ts';
import { replay } from '../../core/run/replay.ts';
import type { WorkflowDefinition } from '../../core/workflow/definition.ts';
import { prepareRun, type PreparedRun } from '../../engine/driver/prepare.ts';
import { LogReader } from '../../engine/log/log.ts';
import type { PastRunOutline } from '../../engine/reuse/rerun.ts';
import type { Io } from '../io.ts';
import {
  buildStepGraph,
  checkShellAllowed,
  resolveSecretsDir,
  type LocalPermissions,
} from '../runs/local-permissions.ts';
import { loadLocalCatalog, type CatalogOptions } from './catalog.ts';
import { LocalRuns, type LocalRun } from './runs.ts';

type Started = PreparedRun['started'];

export interface LocalRunOptions extends CatalogOptions, LocalPermissions {
  /** A folder to copy into the run, in place of the workflow's repository. */
  workspace?: string;
  planOnly?: boolean;
}

/** A run whose folder is ready, and whose log is still empty. `executeLocalRun` starts it. */
export interface NewLocalRun {
  local: LocalRun;
  started: Started;
}

/** Creates and prepares a run's folder. If the run can't start, this throws and leaves no folder behind. */
export async function createLocalRun(own: WorkflowDefinition, options: LocalRunOptions, io: Io): Promise<NewLocalRun> {
  resolveSecretsDir(options);
  const local = await new LocalRuns(io).create(own.name);
  return local.removeOnError(async () => {
    const { started, expectedSteps } = await prepareLocalRun(local, own, options, io);
    checkShellAllowed(expectedSteps, buildStepGraph(expectedSteps, started.workspace), options);
    if (options.planOnly) await local.markPlanOnly(own);
    return { local, started };
  });
}

/** Prepares a run as the controller does, and pins its workspace and its catalog in its folder. */
export async function prepareLocalRun(
  local: LocalRun,
  authored: WorkflowDefinition,
  options: LocalRunOptions & { past?: PastRunOutline },
  io: Io,
): Promise<PreparedRun> {
  const { workspace, past } = options;
  const definition =
    workspace === undefined ? authored : await copyWorkspaceFolder(authored, workspace, local, options, io);
  const prepared = prepareRun(definition, loadLocalCatalog(options, io), { past });
  await local.catalogs.write(prepared.snapshot);
  await local.saveCatalogPaths(options);
  const warnings = [...prepared.started.warnings, ...findClusterOnlyFields(prepared.expectedSteps)];
  if (definition.spec.ttlSecondsAfterFinished !== undefined)
    warnings.push('spec.ttlSecondsAfterFinished only applies in a cluster. This run is kept.');
  return { ...prepared, started: await withLocalTrackRecord({ ...prepared.started, warnings }, io) };
}

/** Warns about step fields that only apply in a pod. Such steps still run locally. */
function findClusterOnlyFields(steps: readonly Step[]): string[] {
  return steps.flatMap(({ spec, toolContainer, profile }) => {
    const given = { image: toolContainer?.image, resources: toolContainer?.resources, profile };
    const fields = Object.entries(given).flatMap(([name, value]) => (value === undefined ? [] : [name]));
    if (fields.length === 0) return [];
    return `step "${spec.id}": only a cluster has ${fields.join(', ')}. Here it runs with this machine's programs.`;
  });
}

/** Points the definition's workspace at the run's own copy of a folder. */
export function withWorkspaceCopy(definition: WorkflowDefinition, local: LocalRun, ref?: string): WorkflowDefinition {
  const { spec } = definition;
  const git = { url: local.workspaceDir, ref };
  return { ...definition, spec: { ...spec, workspace: { ...spec.workspace, git } } };
}

async function copyWorkspaceFolder(
  definition: WorkflowDefinition,
  folder: string,
  local: LocalRun,
  options: LocalPermissions,
  { env }: Io,
): Promise<WorkflowDefinition> {
  const { snapshotFolder } = await import('../../core/git/folder-snapshot.ts');
  const secretsDir = resolveSecretsDir(options);
  if (secretsDir !== undefined && existsSync(folder) && realpathSync(secretsDir) === realpathSync(folder)) {
    const fix = 'Give the Secrets a folder of their own.';
    throw InputError.at('--secrets', `is the folder of --workspace, which is copied into the run. ${fix}`);
  }
  const { commit, warnings } = await snapshotFolder(folder, local.workspaceDir, env, secretsDir);
  const added = warnings.map((message) => warningAt({ path: '--workspace' }, message));
  return { ...withWorkspaceCopy(definition, local, commit), warnings: [...definition.warnings, ...added] };
}

/** Adds the track record of the latest local runs to the first event of a run with a goal. Other runs are unchanged. */
async function withLocalTrackRecord(started: Started, io: Io): Promise<Started> {
  if (started.spec.goal === undefined) return started;
  const stats: FingerprintStats[] = [];
  const warnings = [...started.warnings];
  for (const { name, store } of await findLatestRuns(await new LocalRuns(io).all())) {
    try {
      stats.push(...(computeFingerprintStats(replay(await new LogReader(store, io.signal).readNew())) ?? []));
    } catch (error) {
      warnings.push(`the planner is not shown how run ${name} went: ${getErrorMessage(error)}`);
    }
  }
  return { ...started, warnings, trackRecord: buildTrackRecord(stats) };
}

/** Sorts by the log's modification time, to avoid reading it. Runs without a log, like the new one, are omitted. */
async function findLatestRuns(runs: readonly LocalRun[]): Promise<LocalRun[]> {
  const stats = await Promise.all(runs.map(({ folder }) => stat(join(folder, 'records')).catch(() => undefined)));
  return runs
    .flatMap((run, index) => (stats[index] ? { run, at: stats[index].mtimeMs } : []))
    .sort((a, b) => b.at - a.at)
    .slice(0, TRACK_RECORD_RUNS)
    .map(({ run }) => run);
}
