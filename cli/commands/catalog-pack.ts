import { packCatalog } from '../../core/catalog/config-maps.ts';
import type { ConfigMap } from '../../core/catalog/config-maps.ts';
import { describeContents, isEmpty } from '../../core/catalog/contents.ts';
import { loadFolder, problemsIn } from '../../core/catalog/folder.ts';
import { InputError, isError } from '../../core/input/problem.ts';
import { count } from '../../core/input/text.ts';
import { printManifest } from '../../core/workflow/print.ts';
import { NOTHING_FOUND } from '../catalog-options.ts';
import { exit, printProblems } from '../terminal.ts';
import type { ExitStatus, Terminal } from '../terminal.ts';

export interface PackOptions {
  name?: string;
  namespace?: string;
  allowErrors?: boolean;
}

/** Prints one folder as ConfigMaps. The same folder always gives the same bytes. */
export function catalogPack(dir: string, options: PackOptions, terminal: Terminal): ExitStatus {
  for (const configMap of packFolder(dir, options, terminal)) terminal.stdout.write(`---\n${printManifest(configMap)}`);
  return exit.success;
}

/** A pack replaces a whole catalog, so one that is empty, or lacks something that did not load, is refused. */
export function packFolder(dir: string, options: PackOptions, terminal: Terminal): ConfigMap[] {
  const { name = 'default', namespace, allowErrors = false } = options;
  const catalog = loadFolder(dir);
  printProblems(terminal, problemsIn(dir, catalog.problems));
  if (isEmpty(catalog)) throw InputError.at(dir, NOTHING_FOUND);
  const errors = catalog.problems.filter(isError).length;
  if (errors > 0 && !allowErrors) {
    const fix = 'Fix them, or add --allow-errors to go on without what did not load.';
    throw InputError.at(dir, `has ${count(errors, 'error')}, so nothing was packed or changed. ${fix}`);
  }
  const configMaps = packCatalog(catalog, { name, namespace });
  const contents = describeContents(catalog);
  terminal.stderr.write(`Packed ${contents} as the catalog "${name}", in ${count(configMaps.length, 'ConfigMap')}.\n`);
  return configMaps;
}
