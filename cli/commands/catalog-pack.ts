import { EMPTY_CATALOG_MESSAGE } from '../../client/local/catalog.ts';
import { describeCatalogContents, isCatalogEmpty } from '../../core/catalog/catalog.ts';
import { loadCatalogFolder, prefixDiagnosticPaths } from '../../core/catalog/load/folder.ts';
import { packCatalog, type ConfigMap } from '../../core/catalog/pack/config-maps.ts';
import { InputError, isErrorDiagnostic } from '../../core/parse/diagnostics.ts';
import { printManifest } from '../../core/parse/yaml.ts';
import { formatCount } from '../../core/text.ts';
import { exitCode, printProblems, type ExitCode, type Terminal } from '../output/terminal.ts';

export interface PackOptions {
  name?: string;
  namespace?: string;
  allowErrors?: boolean;
}

/** Prints a folder as ConfigMaps. The output is deterministic. */
export function catalogPack(dir: string, options: PackOptions, terminal: Terminal): ExitCode {
  for (const configMap of packFolder(dir, options, terminal)) terminal.stdout.write(`---\n${printManifest(configMap)}`);
  return exitCode.success;
}

/** A pack replaces the whole catalog, so an empty folder, or one with entries that failed to load, is rejected. */
export function packFolder(dir: string, options: PackOptions, terminal: Terminal): ConfigMap[] {
  const { name = 'default', namespace, allowErrors = false } = options;
  const catalog = loadCatalogFolder(dir);
  printProblems(terminal, prefixDiagnosticPaths(dir, catalog.problems));
  if (isCatalogEmpty(catalog)) throw InputError.at(dir, EMPTY_CATALOG_MESSAGE);
  const errors = catalog.problems.filter(isErrorDiagnostic).length;
  if (errors > 0 && !allowErrors) {
    const fix = 'Fix them, or add --allow-errors to go on without what did not load.';
    throw InputError.at(dir, `has ${formatCount(errors, 'error')}, so nothing was packed or changed. ${fix}`);
  }
  const configMaps = packCatalog(catalog, { name, namespace });
  const contents = describeCatalogContents(catalog);
  terminal.stderr.write(
    `Packed ${contents} as the catalog "${name}", in ${formatCount(configMaps.length, 'ConfigMap')}.\n`,
  );
  return configMaps;
}
