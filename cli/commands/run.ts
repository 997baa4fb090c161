import { join } from 'node:path';
import { startedEntry } from '../../controller/driver/open.ts';
import { InputError, warningAt } from '../../core/input/problem.ts';
import type { Entry } from '../../core/run/entry.ts';
import type { Definition } from '../../core/workflow/definition.ts';
import { materialize } from '../../core/workflow/materialize.ts';
import { localCatalog } from '../catalog-options.ts';
import type { CatalogOptions } from '../catalog-options.ts';
import { withLocalTrackRecord } from '../retro/track-record.ts';
import { carryToEnd } from '../runs/carry.ts';
import { LocalRuns } from '../runs/local.ts';
import type { LocalRun } from '../runs/local.ts';
import { checkAllowed, secretsDirOf, unusedHere } from '../runs/machine.ts';
import type { MachineOptions } from '../runs/machine.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { chosenWorkflow } from '../workflow-choice.ts';
import type { ChoiceOptions } from '../workflow-choice.ts';

export interface RunOptions extends ChoiceOptions, CatalogOptions, MachineOptions, OutputOptions {
  planOnly?: boolean;
  workspace?: string;
}

/** Runs a workflow on this machine, with the cluster's engine and worker. */
export async function run(file: string | undefined, options: RunOptions, terminal: Terminal): Promise<ExitStatus> {
  const { definition } = await chosenWorkflow(file, options);
  if (options.planOnly && definition.spec.goal === undefined) {
    throw InputError.at('--plan-only', 'needs a goal to plan: --goal TEXT, or a Workflow with spec.goal.');
  }
  secretsDirOf(options);
  const local = await new LocalRuns(terminal).create(definition.name);
  const first = await prepare(local, definition, options, terminal).catch(async (error: unknown) => {
    await local.remove();
    throw error;
  });
  if (options.planOnly) await local.planOnly(definition);
  return carryToEnd(local, { ...options, first }, terminal);
}

/** Pins the workspace and the catalog in the run's folder, and gives the first entry of its log. */
async function prepare(local: LocalRun, written: Definition, options: RunOptions, terminal: Terminal): Promise<Entry> {
  const definition =
    options.workspace === undefined ? written : await withFolder(written, options.workspace, local, terminal);
  const materialized = materialize(definition, localCatalog(options, terminal));
  const { steps } = materialized.foreseen ?? materialized;
  checkAllowed(steps, options);
  await local.catalogs.write(materialized.snapshot);
  const kept =
    definition.spec.ttlSecondsAfterFinished === undefined
      ? []
      : ['spec.ttlSecondsAfterFinished only applies in a cluster. This run is kept.'];
  const entry = startedEntry(definition, {
    ...materialized,
    warnings: [...materialized.warnings, ...unusedHere(steps), ...kept],
  });
  return withLocalTrackRecord(entry, terminal);
}

/** A copy of the folder takes the place of the workflow's repository. */
async function withFolder(
  definition: Definition,
  folder: string,
  local: LocalRun,
  { env }: Terminal,
): Promise<Definition> {
  const { snapshotFolder } = await import('../../core/workspace/snapshot.ts');
  const url = join(local.folder, 'workspace.git');
  const { commit, warnings } = await snapshotFolder(folder, url, env);
  return {
    ...definition,
    spec: { ...definition.spec, workspace: { ...definition.spec.workspace, git: { url, ref: commit } } },
    warnings: [...definition.warnings, ...warnings.map((message) => warningAt({ path: '--workspace' }, message))],
  };
}
