// Work whose cost a user's input decides. Each task takes and gives plain data, so that it can run in another process.
import type { Catalog } from '../../core/catalog/catalog.ts';
import { openSnapshot } from '../../core/catalog/snapshot.ts';
import { runEvaluation } from '../../core/expression/evaluation.ts';
import type { Evaluation } from '../../core/expression/evaluation.ts';
import { objectDocument } from '../../core/input/document.ts';
import { isError } from '../../core/input/problem.ts';
import { comparingOffers } from '../../core/rerun/plan.ts';
import type { OfferComparison, OfferInput } from '../../core/rerun/plan.ts';
import { atOnce } from '../../core/slices.ts';
import { defineTemplate } from '../../core/workflow/definition.ts';
import type { ExpansionSource } from '../driver/derive.ts';
import { LayerCache } from './catalog-layers.ts';
import type { LayerSource } from './catalog-layers.ts';
import { expanding } from './expand.ts';
import { inspectWorkflow, resolveWorkflow } from './start.ts';

type Layers = readonly Catalog[];

const tasks = {
  loadCatalog: (_: undefined, layers: Layers) => layers.flatMap(({ problems }) => problems.filter(isError)),
  checkTemplate: (template: unknown) => defineTemplate(objectDocument(template)).spec.schedule,
  inspectWorkflow,
  resolveWorkflow,
  expand({ source, parts }: { source: ExpansionSource; parts: ReadonlyMap<string, Uint8Array> }) {
    const catalog = openSnapshot(source.pin.digest, (name) => parts.get(name));
    return atOnce(expanding(source, catalog));
  },
  compareOffers({ comparison, parts }: { comparison: OfferComparison; parts: ReadonlyMap<string, Uint8Array> }) {
    const open = ({ pin }: OfferInput): Catalog => openSnapshot(pin.digest, (name) => parts.get(name));
    return atOnce(comparingOffers(comparison, { now: open(comparison.now), past: open(comparison.past) }));
  },
  evaluate: (evaluation: Evaluation) => runEvaluation(evaluation),
};

export type TaskName = keyof typeof tasks;
export type TaskInput<Name extends TaskName> = Parameters<(typeof tasks)[Name]>[0];
export type TaskOutput<Name extends TaskName> = ReturnType<(typeof tasks)[Name]>;

export interface TaskRequest {
  name: TaskName;
  input: unknown;
  layers: readonly LayerSource[];
}

export interface TaskOptions {
  /** Namespaces take turns. */
  namespace: string;
  signal: AbortSignal;
  /** The catalog that the task is given, the lowest layer first. */
  layers?: readonly LayerSource[];
}

export interface TaskRunner {
  /** Rejects with an `InputError` for bad input, which includes input that takes too much time or memory. */
  run<Name extends TaskName>(name: Name, input: TaskInput<Name>, options: TaskOptions): Promise<TaskOutput<Name>>;
}

export function executeTask(name: TaskName, input: unknown, layers: Layers): unknown {
  return tasks[name](input as never, layers);
}

/** Runs tasks in the caller's own process, with no limits. */
export function inlineRunner(): TaskRunner {
  const cache = new LayerCache();
  return { run: async (name, input, { layers = [] }) => executeTask(name, input, cache.load(layers)) as never };
}
