import { EMPTY_CATALOG_MESSAGE } from '../../client/local/catalog.ts';
import { formatCommandLine } from '../../client/text.ts';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { mergeCatalogs } from '../../core/catalog/layers.ts';
import { CATALOG_LABEL, listPartConfigMaps, readConfigMaps } from '../../core/catalog/pack/config-maps.ts';
import { isErrorDiagnostic } from '../../core/parse/diagnostics.ts';
import { didYouMean, formatCount, formatNames } from '../../core/text.ts';
import { ignoreForbidden } from '../../kube/client.ts';
import { builtinKinds, type ConfigMapObject } from '../../kube/objects.ts';
import { getAllByName, ResourceClient } from '../../kube/resource-client.ts';
import type { CheckTarget } from './access.ts';
import {
  errorResult,
  okResult,
  problemToResult,
  skippedResult,
  warningResult,
  type CheckOutput,
  type CheckResult,
} from './findings.ts';

const MAX_PROBLEMS = 10;

/** The part of a cluster's catalog that the user may read. */
export interface VisibleCatalog {
  catalog: Catalog;
  isComplete: boolean;
}

interface Layer {
  name: string;
  catalog: Catalog;
  /** Missing parts, which prevent any run from starting. */
  missingParts: CheckResult[];
}

/** Reports what a catalog contains, and what failed to load. */
export function checkCatalog(name: string, { skills, agents, mcpServers, tools, problems }: Catalog): CheckResult[] {
  const worstFirst = problems.toSorted((a, b) => Number(isErrorDiagnostic(b)) - Number(isErrorDiagnostic(a)));
  const results = worstFirst.slice(0, MAX_PROBLEMS).map(problemToResult);
  if (problems.length > MAX_PROBLEMS) {
    const more = formatCount(problems.length - MAX_PROBLEMS, 'more problem');
    results.push(warningResult(`${name} has ${more}.`, '"skillwave catalog list DIR" shows them all.'));
  }
  if (skills.size + agents.size + mcpServers.size + tools.size === 0)
    return [errorResult(`${name} ${EMPTY_CATALOG_MESSAGE}`), ...results];
  const sizes = { skill: skills.size, agent: agents.size, 'MCP server': mcpServers.size };
  const counts = Object.entries(sizes).map(([noun, size]) => formatCount(size, noun));
  return [okResult(`${name} has ${counts.join(', ')}.`), ...results];
}

/** Checks every catalog that the namespace's runs can use. Only `chosen` can give errors; others give warnings. */
export async function checkCatalogs(
  target: CheckTarget,
  chosen: string,
  releaseNamespace?: string,
): Promise<CheckOutput<VisibleCatalog>> {
  const namespaces = [...new Set([releaseNamespace ?? target.namespace, target.namespace])];
  const read = await Promise.all(namespaces.map((namespace) => ignoreForbidden(readLayers({ ...target, namespace }))));
  const fix = 'Ask for the right to read its ConfigMaps.';
  const skipped = namespaces
    .filter((_, index) => !read[index])
    .map((namespace) => skippedResult(`You may not read the catalogs of namespace ${namespace}.`, fix));
  if (releaseNamespace === undefined) {
    skipped.push(skippedResult("The global layer's namespace is not known.", 'Name it with --release-namespace.'));
  }
  const layers = read.flatMap((each) => each ?? []);
  const names = new Set(layers.map(({ name }) => name));
  const named = (name: string): Layer[] => layers.filter((layer) => layer.name === name);
  const merged = (name: string): Catalog => mergeCatalogs(named(name).map(({ catalog }) => catalog));
  const results = [...names].flatMap((name) => {
    const missingParts = named(name).flatMap((layer) => layer.missingParts);
    const found = missingParts.length > 0 ? missingParts : checkCatalog(`Catalog "${name}"`, merged(name));
    return name === chosen ? found : found.map(downgradeToWarning);
  });
  if (!names.has(chosen) && skipped.length === 0) {
    const message = `There is no catalog "${chosen}" in ${namespaces.join(' or ')}.${didYouMean(chosen, names)}`;
    results.push(errorResult(message, `Make it with: ${formatPushCommand('DIR', chosen, target.namespace)}`));
  }
  const isComplete = skipped.length === 0;
  const canStart = names.has(chosen) && named(chosen).every(({ missingParts }) => missingParts.length === 0);
  const value = canStart || !isComplete ? { catalog: merged(chosen), isComplete } : undefined;
  return { results: [...results, ...skipped], value };
}

export const downgradeToWarning = (result: CheckResult): CheckResult =>
  result.status === 'error' ? { ...result, status: 'warning' } : result;

const formatPushCommand = (dir: string, name: string, namespace: string): string =>
  formatCommandLine('catalog push', [dir], ['--name', name, '-n', namespace]);

async function readLayers({ api, namespace, signal }: CheckTarget): Promise<Layer[]> {
  const configMaps = new ResourceClient(api, builtinKinds.configMaps, namespace);
  const { items } = await configMaps.list({ labelSelector: CATALOG_LABEL }, signal);
  const parts = await getAllByName(configMaps, new Set(items.flatMap(listPartConfigMaps)), signal);
  const getName = ({ metadata }: ConfigMapObject): string => metadata.labels?.[CATALOG_LABEL] ?? '';
  return [...new Set(items.map(getName))].map((name) => {
    const labelled = items.filter((each) => getName(each) === name);
    const missingParts = labelled.flatMap((index) => {
      const absent = listPartConfigMaps(index).filter((part) => !parts.has(part));
      if (absent.length === 0) return [];
      return errorResult(
        `Catalog "${name}" is incomplete: ${namespace}/${index.metadata.name} lists parts that are not there, ${formatNames(absent)}.`,
        `Apply all of its ConfigMaps, or run: ${formatPushCommand('DIR', name, namespace)}`,
      );
    });
    return { name, catalog: readConfigMaps(labelled, parts), missingParts };
  });
}

/** Checks that the cluster's catalog has the current versions of these folders' skills. */
export function checkPushed(
  folders: ReadonlyMap<string, Catalog>,
  cluster: Catalog,
  name: string,
  namespace: string,
): CheckResult[] {
  const winners = mergeCatalogs([...folders.values()]).skills;
  return [...folders].flatMap(([dir, { skills }]) => {
    const outdated = [...skills]
      .filter(([id, skill]) => winners.get(id) === skill && cluster.skills.get(id)?.digest !== skill.digest)
      .map(([id]) => id);
    if (outdated.length === 0) return [];
    const message = `Catalog "${name}" lacks these skills of ${dir}, or has other versions: ${formatNames(outdated)}.`;
    return warningResult(message, `Run: ${formatPushCommand(dir, name, namespace)}`);
  });
}
