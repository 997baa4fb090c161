import { Collection } from '../../controller/kubernetes/collection.ts';
import { kinds } from '../../controller/kubernetes/objects.ts';
import type { ConfigMapObject } from '../../controller/kubernetes/objects.ts';
import { fetchAll } from '../../controller/reconcile/catalogs.ts';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { CATALOG_LABEL, partsListedBy, readConfigMaps } from '../../core/catalog/config-maps.ts';
import { mergeCatalogs } from '../../core/catalog/layers.ts';
import { didYouMean, isError } from '../../core/input/problem.ts';
import { count } from '../../core/input/text.ts';
import { NOTHING_FOUND } from '../catalog-options.ts';
import { commandLine } from '../text.ts';
import type { Site } from './access.ts';
import { error, ok, skipped, unlessDenied, verdictOn, warning } from './finding.ts';
import type { Learnt, Verdict } from './finding.ts';
import { someOf } from './report.ts';

const PROBLEMS_SHOWN = 10;

/** What a catalog holds, and what of it did not load. */
export function judgeCatalog(name: string, { skills, agents, mcpServers, tools, problems }: Catalog): Verdict[] {
  const worstFirst = [...problems.filter(isError), ...problems.filter((problem) => !isError(problem))];
  const verdicts = worstFirst.slice(0, PROBLEMS_SHOWN).map(verdictOn);
  if (problems.length > PROBLEMS_SHOWN) {
    const more = count(problems.length - PROBLEMS_SHOWN, 'more problem');
    verdicts.push(warning(`${name} has ${more}.`, '"skillwave catalog list DIR" shows them all.'));
  }
  if (skills.size + agents.size + mcpServers.size + tools.size === 0)
    return [error(`${name} ${NOTHING_FOUND}`), ...verdicts];
  const held = [count(skills.size, 'skill'), count(agents.size, 'agent'), count(mcpServers.size, 'MCP server')];
  return [ok(`${name} has ${held.join(', ')}.`), ...verdicts];
}

/** As much of a cluster's catalog as the user may read. */
export interface Seen {
  catalog: Catalog;
  isAll: boolean;
}

interface Layer {
  name: string;
  catalog: Catalog;
  /** Why no run can start on it. */
  gaps: Verdict[];
}

/** Reads every catalog that the namespace's runs can name. A fault in another than `chosen` is only a warning. */
export async function checkCatalogs(site: Site, chosen: string, releaseNamespace?: string): Promise<Learnt<Seen>> {
  const namespaces = [...new Set([releaseNamespace ?? site.namespace, site.namespace])];
  const read = await Promise.all(namespaces.map((namespace) => unlessDenied(layersIn({ ...site, namespace }))));
  const unseen = namespaces.flatMap((namespace, index) =>
    read[index]
      ? []
      : skipped(
          `You may not read the catalogs of namespace ${namespace}.`,
          'Ask for the right to read its ConfigMaps.',
        ),
  );
  if (releaseNamespace === undefined) {
    unseen.push(skipped("The global layer's namespace is not known.", 'Name it with --release-namespace.'));
  }
  const layers = read.flatMap((each) => each ?? []);
  const names = new Set(layers.map(({ name }) => name));
  const named = (name: string): Layer[] => layers.filter((layer) => layer.name === name);
  const merged = (name: string): Catalog => mergeCatalogs(named(name).map(({ catalog }) => catalog));
  const verdicts = [...names].flatMap((name) => {
    const gaps = named(name).flatMap((layer) => layer.gaps);
    const found = gaps.length > 0 ? gaps : judgeCatalog(`Catalog "${name}"`, merged(name));
    return name === chosen ? found : found.map(softened);
  });
  if (!names.has(chosen) && unseen.length === 0) {
    const message = `There is no catalog "${chosen}" in ${namespaces.join(' or ')}.${didYouMean(chosen, names)}`;
    verdicts.push(error(message, `Make it with: ${pushLine('DIR', chosen, site.namespace)}`));
  }
  const isUsable = unseen.length > 0 || (names.has(chosen) && named(chosen).every(({ gaps }) => gaps.length === 0));
  return {
    verdicts: [...verdicts, ...unseen],
    learnt: isUsable ? { catalog: merged(chosen), isAll: unseen.length === 0 } : undefined,
  };
}

export const softened = (verdict: Verdict): Verdict =>
  verdict.status === 'error' ? { ...verdict, status: 'warning' } : verdict;

const pushLine = (dir: string, name: string, namespace: string): string =>
  commandLine('catalog push', [dir], ['--name', name, '-n', namespace]);

async function layersIn({ api, namespace, signal }: Site): Promise<Layer[]> {
  const configMaps = new Collection(api, kinds.configMaps, namespace);
  const { items } = await configMaps.list({ labelSelector: CATALOG_LABEL }, signal);
  const parts = await fetchAll(configMaps, new Set(items.flatMap(partsListedBy)), signal);
  const nameOf = ({ metadata }: ConfigMapObject): string => metadata.labels?.[CATALOG_LABEL] ?? '';
  return [...new Set(items.map(nameOf))].map((name) => {
    const labelled = items.filter((each) => nameOf(each) === name);
    const gaps = labelled.flatMap((index) => {
      const absent = partsListedBy(index).filter((part) => !parts.has(part));
      if (absent.length === 0) return [];
      return error(
        `Catalog "${name}" is not whole: ${namespace}/${index.metadata.name} lists parts that are not there, ${someOf(absent)}.`,
        `Apply all of its ConfigMaps, or run: ${pushLine('DIR', name, namespace)}`,
      );
    });
    return { name, catalog: readConfigMaps(labelled, parts), gaps };
  });
}

/** Whether the cluster's catalog has the skills of these folders as they are now. */
export function judgePushed(
  folders: ReadonlyMap<string, Catalog>,
  cluster: Catalog,
  name: string,
  namespace: string,
): Verdict[] {
  const winners = mergeCatalogs([...folders.values()]).skills;
  return [...folders].flatMap(([dir, { skills }]) => {
    const behind = [...skills]
      .filter(([id, skill]) => winners.get(id) === skill && cluster.skills.get(id)?.digest !== skill.digest)
      .map(([id]) => id);
    if (behind.length === 0) return [];
    const message = `Catalog "${name}" lacks these skills of ${dir}, or has other versions: ${someOf(behind)}.`;
    return warning(message, `Run: ${pushLine(dir, name, namespace)}`);
  });
}
