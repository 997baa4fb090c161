import { partsFor } from '../../core/catalog/pin.ts';
import { InputError } from '../../core/input/problem.ts';
import { isAtWork, outlinePast } from '../../core/rerun/definition.ts';
import type { Found } from '../../core/rerun/definition.ts';
import type { OfferComparison } from '../../core/rerun/plan.ts';
import { fold } from '../../core/run/fold.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Difference } from '../../core/run/reuse.ts';
import type { Run } from '../../core/run/run.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import { Collection } from '../kubernetes/collection.ts';
import { keyOf, kinds, refOf } from '../kubernetes/objects.ts';
import type { RerunPlaces } from '../rerun/memory.ts';
import { kubernetesStore } from '../store/kubernetes.ts';
import { LogReader } from '../store/reader.ts';
import { LastingStoreError } from '../store/store.ts';
import type { Store } from '../store/store.ts';
import type { Term } from './term.ts';

function storeOf({ api, storage }: Term, run: RunRef): Store {
  return kubernetesStore(api, run, { depot: storage.depot ?? 'off' });
}

/** The run that a Workflow's `rerun` names, which is looked for in its own namespace alone; or why it waits for that. */
export async function pastFor(
  term: Term,
  namespace: string,
  of: string,
): Promise<{ past: Found } | { waiting: Cause }> {
  const workflow = await new Collection(term.api, kinds.workflows, namespace).get(of, term.signal);
  if (!workflow || workflow.metadata.deletionTimestamp) {
    const message = `the namespace "${namespace}" has no Workflow "${of}" to run again. Apply it, or delete this one.`;
    return { waiting: { reason: 'PastRunMissing', message } };
  }
  const read = async (): Promise<Run> =>
    fold(await new LogReader(storeOf(term, refOf(workflow)), term.signal).readOn());
  const run = await term.memory.reads.for(namespace)(workflow.status?.storage?.bytes ?? 0, term.signal, read);
  if (!isAtWork(run)) return { past: outlinePast(of, run, workflow.metadata.uid) };
  const message = `the Workflow "${of}" is still at work. This one starts once that ends, or waits for a person.`;
  return { waiting: { reason: 'PastRunAtWork', message } };
}

/** `watched` has an outage of the past run's blobs hold the rerun, as one of its own would. */
export function rerunPlaces(term: Term, namespace: string, own: { watched(store: Store): Store }): RerunPlaces {
  const catalogs: RerunPlaces['catalogs'] = { open: (pin, parts) => term.snapshots.open(namespace, pin, parts) };
  return {
    catalogs,
    offloadOffers: (comparison) => compareOffers(term, namespace, comparison),
    past: ({ of, uid = '' }) => ({
      catalogs,
      store: own.watched(storeOf(term, { namespace, name: of, uid })),
      withRoom(signal, read) {
        const { bytes = 0 } = term.mirrors.workflows.get(keyOf({ namespace, name: of }))?.status?.storage ?? {};
        return term.memory.reads.for(namespace)(bytes, signal, read);
      },
    }),
  };
}

/** Where the offers can't be compared, the goal is planned again. */
async function compareOffers(term: Term, namespace: string, comparison: OfferComparison): Promise<Difference[]> {
  const names = [comparison.now, comparison.past].flatMap(({ pin }) => partsFor(pin, 'bodies'));
  try {
    const parts = await term.snapshots.fetch(namespace, [...new Set(names)]);
    return await term.tasks.run('compareOffers', { comparison, parts }, { namespace, signal: term.signal });
  } catch (error) {
    if (!(error instanceof InputError || error instanceof LastingStoreError)) throw error;
    return [{ reason: 'OfferChanged', message: `what the planner is told may have changed: ${error.message}` }];
  }
}
