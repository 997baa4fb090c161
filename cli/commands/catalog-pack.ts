import { packCatalog } from '../../core/catalog/config-maps.ts';
import type { ConfigMap } from '../../core/catalog/config-maps.ts';
import { describeContents, isEmpty } from '../../core/catalog/contents.ts';
import { loadFolder, problemsIn } from '../../core/catalog/folder.ts';
import { InputError } from '../../core/input/problem.ts';
import { count } from '../../core/input/text.ts';
import { printManifest } from '../../core/workflow/print.ts';
import { NOTHING_FOUND } from '../catalog-options.ts';
import { exit, printProblems } from '../terminal.ts';
import type { ExitStatus, Terminal } from '../terminal.ts';

export interface PackOptions {
  name?: string;
  namespace?: string;
}

/** Prints one folder as ConfigMaps. The same folder always gives the same bytes. */
export function catalogPack(dir: string, options: PackOptions, terminal: Terminal): ExitStatus {
  for (const configMap of packFolder(dir, options, terminal)) terminal.stdout.write(`---\n${printManifest(configMap)}`);
  return exit.success;
}

/** Reports what did not load and packs the rest. An empty pack is refused, as it would replace a catalog with nothing. */
export function packFolder(dir: string, { name = 'default', namespace }: PackOptions, terminal: Terminal): ConfigMap[] {
  const catalog = loadFolder(dir);
  printProblems(terminal, problemsIn(dir, catalog.problems));
  if (isEmpty(catalog)) throw InputError.at(dir, NOTHING_FOUND);
  const configMaps = packCatalog(catalog, { name, namespace });
  const contents = describeContents(catalog);
  terminal.stderr.write(`Packed ${contents} as the catalog "${name}", in ${count(configMaps.length, 'ConfigMap')}.\n`);
  return configMaps;
}
