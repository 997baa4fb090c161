// Work whose cost depends on user input. Each task takes and returns plain data, so that it can run in another process.
import type { Catalog } from '../../core/catalog/catalog.ts';
import { readConfigMaps, type ConfigMap } from '../../core/catalog/pack/config-maps.ts';
import { openCatalogSnapshot } from '../../core/catalog/pack/read.ts';
import { runEvaluation, type EvaluationRequest } from '../../core/expression/evaluate.ts';
import { MiB } from '../../core/limits.ts';
import { isErrorDiagnostic } from '../../core/parse/diagnostics.ts';
import { toObjectDocument } from '../../core/parse/document.ts';
import { runToCompletion } from '../../core/slices.ts';
import { loadTemplateObject } from '../../core/workflow/definition.ts';
import { expandInSlices, type ExpansionSource } from '../../engine/derive/expand.ts';
import { compareOffersInSlices, type OfferComparison, type OfferInput } from '../../engine/reuse/planner-offer.ts';
import { inspectWorkflow, resolveWorkflow } from './resolve-workflow.ts';

type Layers = readonly Catalog[];

const tasks = {
  loadCatalog: (_: undefined, layers: Layers) => layers.flatMap(({ problems }) => problems.filter(isErrorDiagnostic)),
  checkTemplate: (template: unknown) => loadTemplateObject(toObjectDocument(template)).spec.schedule,
  inspectWorkflow,
  resolveWorkflow,
  expand({ source, parts }: { source: ExpansionSource; parts: ReadonlyMap<string, Uint8Array> }) {
    const catalog = openCatalogSnapshot(source.pin.digest, (name) => parts.get(name));
    return runToCompletion(expandInSlices(source, catalog));
  },
  compareOffers({ comparison, parts }: { comparison: OfferComparison; parts: ReadonlyMap<string, Uint8Array> }) {
    const open = ({ pin }: OfferInput): Catalog => openCatalogSnapshot(pin.digest, (name) => parts.get(name));
    const catalogs = { now: open(comparison.now), past: open(comparison.past) };
    return runToCompletion(compareOffersInSlices(comparison, catalogs));
  },
  evaluate: (evaluation: EvaluationRequest) => runEvaluation(evaluation),
};

export type TaskName = keyof typeof tasks;
export type TaskInput<Name extends TaskName> = Parameters<(typeof tasks)[Name]>[0];
export type TaskOutput<Name extends TaskName> = ReturnType<(typeof tasks)[Name]>;

export interface TaskRequest {
  name: TaskName;
  input: unknown;
  layers: readonly CatalogLayerSource[];
}

export interface TaskOptions {
  /** Namespaces are served round-robin. */
  namespace: string;
  signal: AbortSignal;
  /** The catalog layers passed to the task, the lowest first. */
  layers?: readonly CatalogLayerSource[];
}

export interface TaskRunner {
  /** Rejects with `InputError` for invalid input, including input that takes too much time or memory. */
  run<Name extends TaskName>(name: Name, input: TaskInput<Name>, options: TaskOptions): Promise<TaskOutput<Name>>;
}

export function executeTask(name: TaskName, input: unknown, layers: Layers): unknown {
  return tasks[name](input as never, layers);
}

/** Runs tasks in the caller's own process, with no limits. */
export function createInlineTaskRunner(): TaskRunner {
  const cache = new CatalogLayerCache();
  return { run: async (name, input, { layers = [] }) => executeTask(name, input, cache.load(layers)) as never };
}

/** One namespace's layer of one catalog, as read from the API server. */
export interface CatalogLayerSource {
  /** Changes whenever any of its ConfigMaps does. */
  key: string;
  /** Omitted when sent to a process that already has the layer loaded. */
  configMaps?: { labelled: readonly ConfigMap[]; parts: ReadonlyMap<string, ConfigMap> };
}

const MAX_CACHED_LAYERS = 16;
/** A loaded layer retains its ConfigMaps. */
const MAX_CACHED_BYTES = 16 * MiB;

/** The layers that one process has loaded. It keeps those of the latest task, and as many others as fit. */
export class CatalogLayerCache {
  /** The least recently used first. */
  readonly #layers = new Map<string, { catalog: Catalog; bytes: number }>();

  get keys(): string[] {
    return [...this.#layers.keys()];
  }

  load(sources: readonly CatalogLayerSource[]): Catalog[] {
    if (sources.length === 0) return [];
    this.#evictExcept(new Set(sources.map(({ key }) => key)));
    return sources.map(({ key, configMaps }) => {
      const layer = this.#layers.get(key) ?? loadLayer(configMaps);
      this.#layers.delete(key);
      this.#layers.set(key, layer);
      return layer.catalog;
    });
  }

  #evictExcept(wanted: ReadonlySet<string>): void {
    let bytes = 0;
    const others = [...this.#layers].filter(([key]) => !wanted.has(key));
    for (const [index, [key, layer]] of others.toReversed().entries()) {
      bytes += layer.bytes;
      if (bytes > MAX_CACHED_BYTES || index >= MAX_CACHED_LAYERS) this.#layers.delete(key);
    }
  }
}

function loadLayer(configMaps: CatalogLayerSource['configMaps']): { catalog: Catalog; bytes: number } {
  if (!configMaps) throw new Error("a catalog's layer was neither sent nor loaded");
  const { labelled, parts } = configMaps;
  const texts = [...labelled, ...parts.values()].flatMap((each) => Object.values({ ...each.data, ...each.binaryData }));
  return { catalog: readConfigMaps(labelled, parts), bytes: texts.reduce((sum, text) => sum + text.length, 0) };
}
