import { expect, it } from 'vitest';
import { customKinds } from '../../core/api/crds/kinds.ts';
import type { KubeRequest } from '../../kube/client.ts';
import type { Cluster } from './cluster.ts';
import { faultNames } from './faults.ts';
import { isReplay, listSeeds } from './seeds.ts';
import { simulate } from './simulate.ts';

const seeds = listSeeds();

const listVariants = (kind: string, ...variants: string[]) => variants.map((variant) => `${kind}:${variant}`);

/** A few hundred seeds must reach each of these, or the invariants about it are not being tested. */
const mustReach = [
  listVariants('Finished', 'Succeeded', 'Failed', 'Cancelled', 'DeadlineExceeded'),
  listVariants('Failed', 'ModelUnavailable', 'WorkerCrashed', 'Evicted', 'PodDeleted', 'WorkerLost', 'Timeout'),
  listVariants('Failed', 'StartTimeout', 'Stalled', 'Rejected', 'ItemsFailed', 'ExpressionFailed'),
  listVariants('StepSuspended', 'AwaitingApproval', 'AwaitingAnswer', 'BudgetSpent', 'Suspended'),
  listVariants('CommandReceived', 'Cancel', 'Retry', 'Suspend', 'Resume', 'Approve', 'Reject', 'Answer', 'refused'),
  listVariants('AttemptUpdated', 'Stalled', 'unspent', 'lost', 'queued'),
  listVariants('Skipped', 'ConditionFalse', 'DependenciesSkipped', 'DependencyRejected'),
  listVariants('StartBlocked', 'QuotaExceeded', 'ImagePullBackOff'),
  listVariants('WorkerRequested', 'prewarmed', 'shared'),
  ['ConditionMet', 'FannedOut', 'Expanded', 'ModelCallReserved', 'SchedulingPaused', 'WorkerReleased'],
  ['LeaderChanged', 'fenced', 'closed after write failures', 'record in a blob', 'call repeated'],
  listVariants('refused', 'Revoked', 'OutOfOrder', 'Superseded', 'NotOwner'),
  listVariants('status', 'Pending', 'Running', 'Suspended', 'Blocked', 'Succeeded', 'Failed', 'Cancelled'),
  ['command refused while Pending', 'prewarmed worker needed'],
  ['pod rejected by quota', 'Job created again', 'twinPod', 'badImage'],
  ['apiFails', 'apiIsSlow', 'write lands before its failure', 'write lands after its failure'],
  ['watchIsLate', 'watchBreaks', 'watch closed', 'watch reset', 'watch expired'],
  ['messageIsDropped', 'messageIsRepeated', 'messageIsLate'],
  ['modelRefuses', 'modelReplyIsTruncated', 'modelFails', 'modelHangs', 'modelStreamsForever'],
  faultNames,
].flat();

it('holds every invariant under random faults', { timeout: 60_000 + seeds.length * 1000 }, async () => {
  const reached = new Set<string>();
  for (const seed of seeds) {
    const { report } = await simulate(seed);
    for (const kind of report.reached) reached.add(kind);
    if (!report.violation) continue;
    const trace = report.trace.slice(isReplay ? 0 : -25).join('\n');
    // A soft failure, so that a long search reports all of its failing seeds.
    expect.soft(report.violation, `${trace}\nReplay with SKILLWAVE_SEED=${seed}. Violated`).toBeUndefined();
  }
  expect(seeds.length < 300 ? [] : mustReach.filter((kind) => !reached.has(kind))).toEqual([]);
});

it('replays a seed exactly', async () => {
  const traces = [];
  for (const seed of [7, 7, 8]) traces.push((await simulate(seed)).report.trace);
  expect(traces[1]).toEqual(traces[0]);
  expect(traces[2]).not.toEqual(traces[0]);
});

type RecordDraft = NonNullable<typeof customKinds.records.object>;

/** Returns the first violation with an API server on which `create` replaces the creation of a RunRecord. */
async function findViolation(
  create: (draft: RecordDraft, store: (draft: RecordDraft) => void, cluster: Cluster) => void,
) {
  function breakServer(cluster: Cluster) {
    const handle = cluster.server.handle.bind(cluster.server);
    cluster.server.handle = (request: KubeRequest) => {
      if (request.method !== 'POST' || !request.path.endsWith(customKinds.records.plural)) return handle(request);
      create(request.body as RecordDraft, (body) => handle({ ...request, body }), cluster);
      return {};
    };
  }
  for (let seed = 1; seed <= 100; seed++) {
    const { violation } = (await simulate(seed, breakServer)).report;
    if (violation) return violation;
  }
  return 'none';
}

it('finds a violation if the log does not fence a deposed leader', async () => {
  // Every record is appended, whatever its writer has not read. Only a writer's own retries are ignored.
  const violation = await findViolation(({ metadata, spec }, store, { runs }) => {
    const { records } = runs.find(({ ref }) => ref.uid === spec.runUid)!.store;
    const withSequence = (sequence: number) => JSON.stringify({ ...JSON.parse(spec.record), sequence });
    if (records.some((record, index) => record === withSequence(index + 1))) return;
    const sequence = records.length + 1;
    store({
      metadata: { ...metadata, name: `${spec.runUid}-${sequence}` },
      spec: { ...spec, sequence, record: withSequence(sequence) },
    });
  });
  expect(violation).toMatch(/once|one attempt|has ended|end of a run|state that the controller had/);
});

it('finds a violation if a write is acknowledged before it is committed', async () => {
  const violation = await findViolation((draft, store, { clock }) => {
    if (!draft.spec.record.includes('"Checkpointed"')) return store(draft);
    clock.after(
      100,
      () =>
        void Promise.resolve(draft)
          .then(store)
          .catch(() => {}),
    );
  });
  expect(violation).toBe('no report is acknowledged before it is committed');
});
