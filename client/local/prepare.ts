import { existsSync, realpathSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Terminal } from '../../cli/output/terminal.ts';
import { buildTrackRecord, computeFingerprintStats, TRACK_RECORD_RUNS } from '../../core/feedback/track-record.ts';
import { getErrorMessage, InputError, warningAt } from '../../core/parse/diagnostics.ts';
import type { EventOfKind } from '../../core/run/events.ts';
import type { FingerprintStats } from '../../core/run/fingerprint-stats.ts';
import { replay } from '../../core/run/replay.ts';
import type { WorkflowDefinition } from '../../core/workflow/definition.ts';
import { expandWorkflow, type ExpandedWorkflow } from '../../core/workflow/expand.ts';
import { buildStartedEvent } from '../../engine/driver/driver.ts';
import { LogReader } from '../../engine/log/log.ts';
import type { Io } from '../io.ts';
import { findClusterOnlyFields, resolveSecretsDir, type LocalPermissions } from '../runs/local-permissions.ts';
import { loadLocalCatalog, type CatalogOptions } from './catalog.ts';
import { LocalRuns, type LocalRun } from './runs.ts';

export interface LocalRunOptions extends CatalogOptions, LocalPermissions {
  workspace?: string;
}

/** Pins the workspace and the catalog in the run's folder, and returns the first event of its log. */
export async function prepareLocalRun(
  local: LocalRun,
  written: WorkflowDefinition,
  options: LocalRunOptions,
  terminal: Terminal,
): Promise<{ entry: EventOfKind<'Started'>; materialized: ExpandedWorkflow }> {
  const definition =
    options.workspace === undefined
      ? written
      : await copyWorkspaceFolder(written, options.workspace, local, options, terminal);
  const materialized = expandWorkflow(definition, loadLocalCatalog(options, terminal));
  const { steps } = materialized.provisional ?? materialized;
  await local.catalogs.write(materialized.snapshot);
  await local.saveCatalogPaths(options);
  const kept =
    definition.spec.ttlSecondsAfterFinished === undefined
      ? []
      : ['spec.ttlSecondsAfterFinished only applies in a cluster. This run is kept.'];
  const warnings = [...materialized.warnings, ...findClusterOnlyFields(steps), ...kept];
  const entry = buildStartedEvent(definition, { ...materialized, warnings });
  return { entry: await withLocalTrackRecord(entry, terminal), materialized };
}

/** Points the definition's workspace at the run's own copy of a folder. */
export function withWorkspaceCopy(
  definition: WorkflowDefinition,
  local: LocalRun,
  commit: string | undefined,
): WorkflowDefinition {
  const { spec } = definition;
  const git = { url: local.workspaceDir, ref: commit };
  return { ...definition, spec: { ...spec, workspace: { ...spec.workspace, git } } };
}

async function copyWorkspaceFolder(
  definition: WorkflowDefinition,
  folder: string,
  local: LocalRun,
  options: LocalPermissions,
  { env }: Terminal,
): Promise<WorkflowDefinition> {
  const { snapshotFolder } = await import('../../core/git/folder-snapshot.ts');
  const secretsDir = resolveSecretsDir(options);
  if (secretsDir !== undefined && existsSync(folder) && realpathSync(secretsDir) === realpathSync(folder)) {
    throw InputError.at(
      '--secrets',
      'is the folder of --workspace, which is copied into the run. Give the Secrets a folder of their own.',
    );
  }
  const { commit, warnings } = await snapshotFolder(folder, local.workspaceDir, env, secretsDir);
  return {
    ...withWorkspaceCopy(definition, local, commit),
    warnings: [...definition.warnings, ...warnings.map((message) => warningAt({ path: '--workspace' }, message))],
  };
}

type Started = EventOfKind<'Started'>;

/** Adds the track record of the latest local runs to the first event of a run with a goal. Other runs are unchanged. */
async function withLocalTrackRecord(entry: Started, io: Io): Promise<Started> {
  if (entry.spec.goal === undefined) return entry;
  const showings: FingerprintStats[] = [];
  const warnings = [...entry.warnings];
  for (const { name, store } of await findLatestRuns(await new LocalRuns(io).all())) {
    try {
      showings.push(...(computeFingerprintStats(replay(await new LogReader(store, io.signal).readNew())) ?? []));
    } catch (error) {
      warnings.push(`the planner is not shown how run ${name} went: ${getErrorMessage(error)}`);
    }
  }
  return { ...entry, warnings, trackRecord: buildTrackRecord(showings) };
}

/**
 * Sorts by the log's modification time, which avoids reading it. Runs without a log, such as the new one, are omitted.
 */
async function findLatestRuns(runs: readonly LocalRun[]): Promise<LocalRun[]> {
  const stats = await Promise.all(runs.map(({ folder }) => stat(join(folder, 'records')).catch(() => undefined)));
  return runs
    .flatMap((run, index) => (stats[index] ? { run, at: stats[index].mtimeMs } : []))
    .sort((a, b) => b.at - a.at)
    .slice(0, TRACK_RECORD_RUNS)
    .map(({ run }) => run);
}
