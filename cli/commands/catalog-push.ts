import pLimit from 'p-limit';
import { ClusterRuns } from '../../client/cluster/runs.ts';
import type { ClusterOptions } from '../../client/runs/stored-run.ts';
import { CATALOG_LABEL, listPartConfigMaps, PART_LABEL, type ConfigMap } from '../../core/catalog/pack/config-maps.ts';
import { formatCount } from '../../core/text.ts';
import { builtinKinds } from '../../kube/objects.ts';
import { exitCode, type ExitCode, type Terminal } from '../output/terminal.ts';
import { packFolder } from './catalog-pack.ts';

export interface PushOptions extends ClusterOptions {
  name?: string;
  allowErrors?: boolean;
}

/** The built-in Kubernetes role that can write ConfigMaps. None of Skillwave's roles can. */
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
 * Creates the missing parts, then writes the index, which commits the push, then deletes unused parts. Returns the
 * number of new parts, or undefined on a conflict with another push.
 */
async function push(
  runs: ClusterRuns,
  index: ConfigMap,
  parts: readonly ConfigMap[],
  signal: AbortSignal,
): Promise<number | undefined> {
  const configMaps = runs.objects(builtinKinds.configMaps);
  // Read the index before listing the parts. A concurrent push that deletes a part also changes the index, so this one
  // fails.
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
