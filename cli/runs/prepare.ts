import { existsSync, realpathSync } from 'node:fs';
import { startedEntry } from '../../controller/driver/open.ts';
import { InputError, warningAt } from '../../core/input/problem.ts';
import type { EntryOf } from '../../core/run/entry.ts';
import type { Definition } from '../../core/workflow/definition.ts';
import { materialize } from '../../core/workflow/materialize.ts';
import type { Materialized } from '../../core/workflow/materialize.ts';
import { localCatalog } from '../catalog-options.ts';
import type { CatalogOptions } from '../catalog-options.ts';
import { withLocalTrackRecord } from '../retro/track-record.ts';
import type { Terminal } from '../terminal.ts';
import type { LocalRun } from './local.ts';
import { secretsDirOf, unusedHere, type MachineOptions } from './machine.ts';

export interface PrepareOptions extends CatalogOptions, MachineOptions {
  workspace?: string;
}

/** Pins the workspace and the catalog in the run's folder, and gives the first entry of its log. */
export async function prepare(
  local: LocalRun,
  written: Definition,
  options: PrepareOptions,
  terminal: Terminal,
): Promise<{ entry: EntryOf<'Started'>; materialized: Materialized }> {
  const definition =
    options.workspace === undefined ? written : await withFolder(written, options.workspace, local, options, terminal);
  const materialized = materialize(definition, localCatalog(options, terminal));
  const { steps } = materialized.foreseen ?? materialized;
  await local.catalogs.write(materialized.snapshot);
  await local.keepCatalogFolders(options);
  const kept =
    definition.spec.ttlSecondsAfterFinished === undefined
      ? []
      : ['spec.ttlSecondsAfterFinished only applies in a cluster. This run is kept.'];
  const warnings = [...materialized.warnings, ...unusedHere(steps), ...kept];
  const entry = startedEntry(definition, { ...materialized, warnings });
  return { entry: await withLocalTrackRecord(entry, terminal), materialized };
}

/** The definition, with the run's own copy of a folder in place of its repository. */
export function onOwnCopy(definition: Definition, local: LocalRun, commit: string | undefined): Definition {
  const { spec } = definition;
  const git = { url: local.workspaceDir, ref: commit };
  return { ...definition, spec: { ...spec, workspace: { ...spec.workspace, git } } };
}

async function withFolder(
  definition: Definition,
  folder: string,
  local: LocalRun,
  options: MachineOptions,
  { env }: Terminal,
): Promise<Definition> {
  const { snapshotFolder } = await import('../../core/workspace/snapshot.ts');
  const secretsDir = secretsDirOf(options);
  if (secretsDir !== undefined && existsSync(folder) && realpathSync(secretsDir) === realpathSync(folder)) {
    throw InputError.at(
      '--secrets',
      'is the folder of --workspace, which is copied into the run. Give the Secrets a folder of their own.',
    );
  }
  const { commit, warnings } = await snapshotFolder(folder, local.workspaceDir, env, secretsDir);
  return {
    ...onOwnCopy(definition, local, commit),
    warnings: [...definition.warnings, ...warnings.map((message) => warningAt({ path: '--workspace' }, message))],
  };
}
