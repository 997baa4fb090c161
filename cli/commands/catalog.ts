// The subcommands of `skillwave catalog`. Each works on one folder.
import { Option } from 'commander';
import type { ClusterOptions } from '../../client/runs/stored-run.ts';
import type { ConfigMap } from '../../core/catalog/pack/config-maps.ts';
import { errorAt, InputError, isErrorDiagnostic } from '../../core/parse/diagnostics.ts';
import { formatCount } from '../../core/text.ts';
import { connectCluster } from '../connect/runs.ts';
import { integerFlag, sharedFlags } from '../input/flags.ts';
import {
  exitCode,
  printDiagnostics,
  toIo,
  type ExitCode,
  type OutputOptions,
  type Terminal,
} from '../output/terminal.ts';
import type { CommandDefinition } from './command.ts';

const nameFlag = (): Option => new Option('--name <name>', 'the catalog name, for spec.catalog; defaults to "default"');
const allowErrorsFlag = (): Option =>
  new Option('--allow-errors', 'skip entries that fail to load, instead of exiting with status 2');

export const catalogCommands: readonly CommandDefinition[] = [
  {
    usage: 'list <dir>',
    summary: "list a folder's skills, and what could not be loaded",
    flags: () => [sharedFlags.output()],
    action: catalogList,
  },
  {
    usage: 'lint <dir>',
    summary: 'check skills strictly, and show their token cost',
    flags: () => [sharedFlags.output()],
    action: catalogLint,
  },
  {
    usage: 'route <dir> <text>',
    summary: 'rank the skills for a task',
    flags: () => [integerFlag('--limit <count>', 'how many skills to show'), sharedFlags.output()],
    action: catalogRoute,
  },
  {
    usage: 'pack <dir>',
    summary: 'print a folder as ConfigMaps, for GitOps',
    flags: () => [nameFlag(), new Option('-n, --namespace <name>', "the ConfigMaps' namespace"), allowErrorsFlag()],
    action: catalogPack,
  },
  {
    usage: 'push <dir>',
    summary: 'apply a folder to the cluster as ConfigMaps',
    flags: () => [nameFlag(), allowErrorsFlag(), sharedFlags.cluster()],
    action: catalogPush,
  },
];

/** A file that fails to load is reported but does not fail the command; `catalog lint` does that. */
export async function catalogList(dir: string, options: OutputOptions, terminal: Terminal): Promise<ExitCode> {
  const { loadFolderLayer } = await import('../../client/local/catalog.ts');
  const { printCatalog } = await import('../output/catalog.ts');
  printCatalog(dir, loadFolderLayer(dir), options, terminal);
  return exitCode.success;
}

/** Warnings alone do not fail the command. */
export async function catalogLint(dir: string, options: OutputOptions, terminal: Terminal): Promise<ExitCode> {
  const { EMPTY_CATALOG_MESSAGE, loadLocalCatalog } = await import('../../client/local/catalog.ts');
  const { lintFolder } = await import('../../core/catalog/lint/lint.ts');
  const { prefixDiagnosticPaths } = await import('../../core/catalog/load/folder.ts');
  const { printLintResult } = await import('../output/catalog.ts');
  const lint = lintFolder(dir, loadLocalCatalog({}, terminal).skills);
  const problems = prefixDiagnosticPaths(dir, lint.problems);
  if (lint.isEmpty) problems.push(errorAt({ path: dir }, EMPTY_CATALOG_MESSAGE));
  printLintResult(lint.costs, problems, options, terminal);
  return problems.some(isErrorDiagnostic) ? exitCode.badInput : exitCode.success;
}

export interface CatalogRouteOptions extends OutputOptions {
  limit?: number;
}

/** Ranks a folder's skills for a task, and marks those that `skills: auto` would inject. */
export async function catalogRoute(
  dir: string,
  text: string,
  options: CatalogRouteOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  if (text.trim() === '') throw InputError.at('TEXT', 'is blank. Describe the task, in quotes.');
  const { loadFolderLayer, loadLocalCatalog } = await import('../../client/local/catalog.ts');
  const { inheritRouting } = await import('../../core/catalog/layers.ts');
  const { predictRouting } = await import('../../core/routing/router.ts');
  const { printRouting } = await import('../output/catalog.ts');
  const catalog = loadFolderLayer(dir);
  printDiagnostics(terminal, catalog.problems.filter(isErrorDiagnostic));
  const base = loadLocalCatalog({}, terminal).skills;
  const skills = new Map([...catalog.skills].map(([id, skill]) => [id, inheritRouting(skill, base.get(id))]));
  printRouting(catalog, predictRouting({ ...catalog, skills }, text, terminal.env), options, terminal);
  return exitCode.success;
}

interface PackOptions {
  name?: string;
  namespace?: string;
  allowErrors?: boolean;
}

/** Prints a folder as ConfigMaps. The output is deterministic. */
export async function catalogPack(dir: string, options: PackOptions, terminal: Terminal): Promise<ExitCode> {
  const { printManifest } = await import('../../core/parse/yaml.ts');
  for (const configMap of await packFolder(dir, options, terminal))
    terminal.stdout.write(`---\n${printManifest(configMap)}`);
  return exitCode.success;
}

async function catalogPush(dir: string, options: PackOptions & ClusterOptions, terminal: Terminal): Promise<ExitCode> {
  const { pushCatalog } = await import('../../client/cluster/catalogs.ts');
  const { name = 'default', allowErrors } = options;
  const packed = await packFolder(dir, { name, allowErrors }, terminal);
  const cluster = await connectCluster(options, toIo(terminal));
  const added = await pushCatalog(cluster, name, packed, terminal.signal);
  const parts = formatCount(packed.length - 1, 'part');
  terminal.stdout.write(`Pushed catalog "${name}" to ${cluster.namespace}: ${parts} (${added} new).\n`);
  return exitCode.success;
}

/** A pack replaces the whole catalog, so an empty folder, or one with entries that failed to load, is rejected. */
async function packFolder(dir: string, options: PackOptions, terminal: Terminal): Promise<ConfigMap[]> {
  const { EMPTY_CATALOG_MESSAGE } = await import('../../client/local/catalog.ts');
  const { describeCatalogContents, isCatalogEmpty } = await import('../../core/catalog/catalog.ts');
  const { loadCatalogFolder, prefixDiagnosticPaths } = await import('../../core/catalog/load/folder.ts');
  const { packCatalog } = await import('../../core/catalog/pack/config-maps.ts');
  const { name = 'default', namespace, allowErrors = false } = options;
  const catalog = loadCatalogFolder(dir);
  printDiagnostics(terminal, prefixDiagnosticPaths(dir, catalog.problems));
  if (isCatalogEmpty(catalog)) throw InputError.at(dir, EMPTY_CATALOG_MESSAGE);
  const errors = catalog.problems.filter(isErrorDiagnostic).length;
  if (errors > 0 && !allowErrors) {
    const fix = 'Fix them, or add --allow-errors to skip what did not load.';
    throw InputError.at(dir, `has ${formatCount(errors, 'error')}, so nothing was packed or changed. ${fix}`);
  }
  const configMaps = packCatalog(catalog, { name, namespace });
  const [contents, count] = [describeCatalogContents(catalog), formatCount(configMaps.length, 'ConfigMap')];
  terminal.stderr.write(`Packed ${contents} as the catalog "${name}", in ${count}.\n`);
  return configMaps;
}
