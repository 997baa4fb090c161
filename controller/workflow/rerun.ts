// How a rerun reaches the run that it repeats, in a cluster.
import { customKinds, toRunRef, type WorkflowObject } from '../../core/api/crds/kinds.ts';
import { listRequiredParts } from '../../core/catalog/pin.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import { replay } from '../../core/run/replay.ts';
import type { Cause } from '../../core/run/report.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import { LogReader } from '../../engine/log/log.ts';
import type { PastRunLocation } from '../../engine/reuse/past-run.ts';
import { isRunProgressing, outlinePastRun, type PastRunOutline } from '../../engine/reuse/rerun.ts';
import type { RerunSources } from '../../engine/reuse/result-cache.ts';
import { PermanentStoreError } from '../../engine/store.ts';
import { objectKey } from '../../kube/objects.ts';
import { ResourceClient } from '../../kube/resource-client.ts';
import { openRunStore } from '../storage/kubernetes-store.ts';
import type { LeaderContext } from './context.ts';
import type { RunStorage } from './run-storage.ts';

type PastRunStore = Required<Omit<PastRunLocation, 'catalogs'>>;
type FoundPastRun = { past: PastRunOutline } | { waiting: Cause };

/** Finds the run that a Workflow's `rerun` names, in the same namespace only, or returns why the rerun must wait. */
export async function findPastRun(context: LeaderContext, namespace: string, of: string): Promise<FoundPastRun> {
  const workflow = await new ResourceClient(context.api, customKinds.workflows, namespace).get(of, context.signal);
  if (!workflow || workflow.metadata.deletionTimestamp) {
    const message = `the namespace "${namespace}" has no Workflow "${of}" to run again. Apply it, or delete this one.`;
    return { waiting: { reason: 'PastRunMissing', message } };
  }
  const { store, withBudget } = locatePastRun(context, toRunRef(workflow), workflow);
  const reader = new LogReader(store, context.signal);
  const run = await withBudget(context.signal, async () => replay(await reader.readNew()));
  if (!isRunProgressing(run)) return { past: outlinePastRun(of, run, workflow.metadata.uid) };
  const message = `the Workflow "${of}" is still running. This one starts once that ends, or waits for a person.`;
  return { waiting: { reason: 'PastRunAtWork', message } };
}

/** Gives a rerun's driver access to the past run. An S3 outage there pauses the rerun, as one of its own would. */
export function buildRerunSources(context: LeaderContext, namespace: string, storage: RunStorage): RerunSources {
  const catalogs: RerunSources['catalogs'] = { open: (pin, parts) => context.snapshots.open(namespace, pin, parts) };
  return {
    catalogs,
    async offloadOffers(comparison) {
      const names = [comparison.now, comparison.past].flatMap(({ pin }) => listRequiredParts(pin, 'bodies'));
      try {
        const parts = await context.snapshots.fetch(namespace, [...new Set(names)]);
        return await context.tasks.run('compareOffers', { comparison, parts }, { namespace, signal: context.signal });
      } catch (error) {
        if (!(error instanceof InputError || error instanceof PermanentStoreError)) throw error;
        // Any difference causes the goal to be planned again.
        return [{ reason: 'OfferChanged', message: `what the planner is told may have changed: ${error.message}` }];
      }
    },
    past({ of, uid = '' }) {
      const { store, withBudget } = locatePastRun(context, { namespace, name: of, uid });
      return { catalogs, store: storage.withOutageHold(store), withBudget };
    },
  };
}

/** A past run's log is read in full, so a read first reserves memory for the size that its Workflow reports. */
function locatePastRun(context: LeaderContext, run: RunRef, fetched?: WorkflowObject): PastRunStore {
  const { api, storage, memory, informers } = context;
  const getBytes = (): number => (fetched ?? informers.workflows.get(objectKey(run)))?.status?.storage?.bytes ?? 0;
  const store = openRunStore({ api, storage }, run);
  return { store, withBudget: (signal, read) => memory.reads.for(run.namespace)(getBytes(), signal, read) };
}
