// How a rerun reaches the run that it repeats, in a cluster.
import { customKinds, toRunRef, type WorkflowObject } from '../../core/api/crds/kinds.ts';
import { listRequiredParts } from '../../core/catalog/pin.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { ReuseDifference } from '../../core/run/events.ts';
import { replay } from '../../core/run/replay.ts';
import type { Cause } from '../../core/run/report.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import { LogReader } from '../../engine/log/log.ts';
import type { PastRunLocation } from '../../engine/reuse/past-run.ts';
import type { OfferComparison } from '../../engine/reuse/planner-offer.ts';
import { isRunProgressing, outlinePastRun, type PastRunOutline } from '../../engine/reuse/rerun.ts';
import type { RerunSources } from '../../engine/reuse/result-cache.ts';
import { PermanentStoreError } from '../../engine/store.ts';
import { objectKey } from '../../kube/objects.ts';
import { ResourceClient } from '../../kube/resource-client.ts';
import { openRunStore } from '../storage/kubernetes-store.ts';
import type { LeaderContext } from './context.ts';
import type { RunStorage } from './run-storage.ts';

/** Finds the run that a Workflow's `rerun` names, in the same namespace only, or returns why the rerun must wait. */
export async function findPastRun(
  context: LeaderContext,
  namespace: string,
  of: string,
): Promise<{ past: PastRunOutline } | { waiting: Cause }> {
  const workflow = await new ResourceClient(context.api, customKinds.workflows, namespace).get(of, context.signal);
  if (!workflow || workflow.metadata.deletionTimestamp) {
    const message = `the namespace "${namespace}" has no Workflow "${of}" to run again. Apply it, or delete this one.`;
    return { waiting: { reason: 'PastRunMissing', message } };
  }
  const { store, withBudget } = locatePastRun(context, toRunRef(workflow), workflow);
  const run = await withBudget(context.signal, async () =>
    replay(await new LogReader(store, context.signal).readNew()),
  );
  if (!isRunProgressing(run)) return { past: outlinePastRun(of, run, workflow.metadata.uid) };
  const message = `the Workflow "${of}" is still running. This one starts once that ends, or waits for a person.`;
  return { waiting: { reason: 'PastRunAtWork', message } };
}

/** Gives a rerun's driver access to the past run. An S3 outage there pauses the rerun, as one of its own would. */
export function buildRerunSources(context: LeaderContext, namespace: string, storage: RunStorage): RerunSources {
  const catalogs: RerunSources['catalogs'] = { open: (pin, parts) => context.snapshots.open(namespace, pin, parts) };
  return {
    catalogs,
    offloadOffers: (comparison) => compareOffersInTask(context, namespace, comparison),
    past({ of, uid = '' }) {
      const run = { namespace, name: of, uid };
      const { store, withBudget } = locatePastRun(context, run, context.informers.workflows.get(objectKey(run)));
      return { catalogs, store: storage.withOutageHold(store), withBudget };
    },
  };
}

/** A past run's log is read in full, so a read first reserves memory for the size that its Workflow reports. */
function locatePastRun(
  { api, storage, memory }: LeaderContext,
  run: RunRef,
  workflow: WorkflowObject | undefined,
): Required<Omit<PastRunLocation, 'catalogs'>> {
  const bytes = workflow?.status?.storage?.bytes ?? 0;
  return {
    store: openRunStore({ api, storage }, run),
    withBudget: (signal, read) => memory.reads.for(run.namespace)(bytes, signal, read),
  };
}

/** If the comparison fails, the goal is planned again. */
async function compareOffersInTask(
  context: LeaderContext,
  namespace: string,
  comparison: OfferComparison,
): Promise<ReuseDifference[]> {
  const names = [comparison.now, comparison.past].flatMap(({ pin }) => listRequiredParts(pin, 'bodies'));
  try {
    const parts = await context.snapshots.fetch(namespace, [...new Set(names)]);
    return await context.tasks.run('compareOffers', { comparison, parts }, { namespace, signal: context.signal });
  } catch (error) {
    if (!(error instanceof InputError || error instanceof PermanentStoreError)) throw error;
    return [{ reason: 'OfferChanged', message: `what the planner is told may have changed: ${error.message}` }];
  }
}
