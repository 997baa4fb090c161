import pLimit from 'p-limit';
import { kinds } from '../../controller/kubernetes/objects.ts';
import { CATALOG_LABEL, PART_LABEL, partsListedBy } from '../../core/catalog/config-maps.ts';
import type { ConfigMap } from '../../core/catalog/config-maps.ts';
import { count } from '../../core/input/text.ts';
import { ClusterRuns } from '../runs/cluster.ts';
import type { ClusterOptions } from '../runs/runs.ts';
import { exit } from '../terminal.ts';
import type { ExitStatus, Terminal } from '../terminal.ts';
import { packFolder } from './catalog-pack.ts';

export interface PushOptions extends ClusterOptions {
  name?: string;
}

/** Writes the parts that the namespace lacks, then the index, which is the commit; then drops the parts left over. */
export async function catalogPush(dir: string, options: PushOptions, terminal: Terminal): Promise<ExitStatus> {
  const { signal } = terminal;
  const name = options.name ?? 'default';
  const parts = packFolder(dir, { name }, terminal);
  const index = parts.pop() as ConfigMap;

  const runs = ClusterRuns.connect(options, terminal);
  const configMaps = runs.objects(kinds.configMaps);
  const { items } = await configMaps.list({ labelSelector: `${PART_LABEL}=catalog`, metadataOnly: true }, signal);
  const present = new Set(items.map(({ metadata }) => metadata.name));
  const absent = parts.filter(({ metadata }) => !present.has(metadata.name));
  await runs.explained(pLimit(8).map(absent, (part) => configMaps.create(part, signal)));

  const old = await configMaps.get(index.metadata.name, signal);
  const replacement = {
    ...index,
    metadata: { ...old?.metadata, labels: { ...old?.metadata.labels, ...index.metadata.labels } },
  };
  const written = await (old
    ? configMaps.replace(index.metadata.name, replacement, signal)
    : configMaps.create(index, signal));
  if (!written)
    throw new Error(`someone else pushed catalog "${name}" meanwhile, and theirs stands. Push again to replace it.`);

  const listed = new Set(
    (await configMaps.list({ labelSelector: CATALOG_LABEL }, signal)).items.flatMap(partsListedBy),
  );
  const unused = (old ? partsListedBy(old) : []).filter((part) => !listed.has(part));
  await pLimit(8).map(unused, (part) => configMaps.delete(part, signal));

  terminal.stdout.write(
    `Pushed catalog "${name}" to ${runs.namespace}: ${count(parts.length, 'part')} (${absent.length} new).\n`,
  );
  return exit.success;
}
