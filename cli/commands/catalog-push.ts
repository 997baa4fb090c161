import pLimit from 'p-limit';
import { ClusterRuns } from '../../client/cluster/runs.ts';
import type { ClusterOptions } from '../../client/runs/stored-run.ts';
import { customKinds } from '../../core/api/crds/kinds.ts';
import { CATALOG_LABEL, listPartConfigMaps, PART_LABEL, type ConfigMap } from '../../core/catalog/pack/config-maps.ts';
import { formatCount } from '../../core/text.ts';
import { exitCode, type ExitCode, type Terminal } from '../output/terminal.ts';
import { packFolder } from './catalog-pack.ts';

export interface PushOptions extends ClusterOptions {
  name?: string;
  allowErrors?: boolean;
}

/** Kubernetes' own role for writing ConfigMaps. None of Skillwave's roles may. */
const ROLE = 'edit';

export async function catalogPush(dir: string, options: PushOptions, terminal: Terminal): Promise<ExitCode> {
  const name = options.name ?? 'default';
  const parts = packFolder(dir, { name, allowErrors: options.allowErrors }, terminal);
  const index = parts.pop() as ConfigMap;
  const runs = ClusterRuns.connect(options, terminal);
  runs.announce();
  const added = await runs.explainErrors(push(runs, index, parts, terminal.signal), ROLE);
  if (added === undefined)
    throw new Error(`someone else pushed catalog "${name}" meanwhile, and theirs stands. Push again to replace it.`);
  terminal.stdout.write(
    `Pushed catalog "${name}" to ${runs.namespace}: ${formatCount(parts.length, 'part')} (${added} new).\n`,
  );
  return exitCode.success;
}

/**
 * Writes the parts that the namespace lacks, then the index, which is the commit; then drops the parts left over.
 * Gives how many parts were new, or nothing where another push came between.
 */
async function push(
  runs: ClusterRuns,
  index: ConfigMap,
  parts: readonly ConfigMap[],
  signal: AbortSignal,
): Promise<number | undefined> {
  const configMaps = runs.objects(customKinds.configMaps);
  // Before the parts are listed: a push that drops one of them afterwards has changed the index, and fails this one.
  const old = await configMaps.get(index.metadata.name, signal);
  const { items } = await configMaps.list({ labelSelector: `${PART_LABEL}=catalog`, metadataOnly: true }, signal);
  const present = new Set(items.map(({ metadata }) => metadata.name));
  const absent = parts.filter(({ metadata }) => !present.has(metadata.name));
  await pLimit(8).map(absent, (part) => configMaps.create(part, signal));

  const metadata = { ...old?.metadata, labels: { ...old?.metadata.labels, ...index.metadata.labels } };
  const written = await (old
    ? configMaps.replace(index.metadata.name, { ...index, metadata }, signal)
    : configMaps.create(index, signal));
  if (!written) return undefined;

  const indexes = await configMaps.list({ labelSelector: CATALOG_LABEL }, signal);
  const listed = new Set(indexes.items.flatMap(listPartConfigMaps));
  const unused = (old ? listPartConfigMaps(old) : []).filter((part) => !listed.has(part));
  await pLimit(8).map(unused, (part) => configMaps.delete(part, signal));
  return absent.length;
}
