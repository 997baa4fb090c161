// Scripted races on the simulated cluster. Random seeds reach each of them too rarely to guard against a regression.
import { expect, it } from 'vitest';
import { customKinds } from '../../core/api/crds/kinds.ts';
import { builtinKinds } from '../../kube/objects.ts';
import { step } from '../support/run.ts';
import { createCluster, createRun, type Cluster } from './cluster.ts';
import { installController, RELEASE_NAMESPACE, replaceLeader } from './controllers.ts';
import { checkFinalState } from './final-invariants.ts';
import { startJobController } from './pods.ts';
import { sendCommand } from './user.ts';

/** Creates a run with one step of about 20 s, on a cluster without random faults. */
function createFaultlessRun() {
  const cluster = createCluster(1);
  const { rates } = cluster;
  for (const fault of Object.keys(rates)) rates[fault as keyof Cluster['rates']] = 0;
  cluster.rateLimit = undefined;
  const run = createRun(cluster, 'run');
  Object.assign(run.scenario.startedEvent, { steps: [step('a')], spec: { name: 'run' }, policy: undefined });
  Object.assign(run.scenario, { turns: new Map([['a', 20]]), askingSteps: new Set() });
  return { cluster, run };
}

async function startCancelledRun() {
  const { cluster, run } = createFaultlessRun();
  const { server, clock, report } = cluster;

  const watches: { path: string; isStalled: boolean }[] = [];
  const watch = server.watch.bind(server);
  server.watch = (request, listener) => {
    const state = { path: request.path, isStalled: false };
    watches.push(state);
    return watch(request, (event) => state.isStalled || listener(event));
  };
  /** The open watches on this kind deliver nothing from now on. */
  function stallWatches({ plural }: { plural: string }) {
    for (const state of watches) state.isStalled ||= state.path.endsWith(plural);
  }

  async function expectSuccess() {
    await clock.advance(120_000);
    await checkFinalState(run);
    expect([report.violation, getWorkflow().status?.phase]).toEqual([undefined, 'Succeeded']);
  }

  const getWorkflow = () => server.get(customKinds.workflows, run.ref)!;
  startJobController(cluster);
  installController(cluster);
  await clock.advance(3000);
  sendCommand(run, 'Cancel');
  await clock.advance(6000);
  expect(getWorkflow().status?.phase).toBe('Cancelled');
  return { ...cluster, cluster, run, getWorkflow, stallWatches, expectSuccess };
}

it('corrects a final status that a late write has replaced with an earlier one', async () => {
  const { server, clock, run, getWorkflow, expectSuccess } = await startCancelledRun();
  const cancelled = getWorkflow();
  sendCommand(run, 'Retry');
  await clock.advance(40_000);
  expect(getWorkflow().status?.phase).toBe('Succeeded');
  server.update(customKinds.workflows, cancelled, { status: cancelled.status });
  await expectSuccess();
});

it("keeps a retried run's worker through an outage, while the informer still shows the run as ended", async () => {
  const { cluster, clock, run, stallWatches, expectSuccess } = await startCancelledRun();
  stallWatches(customKinds.workflows);
  sendCommand(run, 'Retry');
  await clock.advance(3000);
  cluster.apiDownUntil = clock.now() + 15_000;
  await clock.advance(30_000);
  for (const breakWatch of cluster.watches) breakWatch();
  await expectSuccess();
  expect(cluster.report.reached).toContain('closed after write failures');
});

it('does not let a deposed leader dismiss the worker of a run that its successor has retried', async () => {
  const { cluster, clock, run, stallWatches, expectSuccess } = await startCancelledRun();
  stallWatches(customKinds.workflows);
  stallWatches(customKinds.commands);
  replaceLeader(cluster, { gapMs: 0, lingerMs: 30_000 });
  sendCommand(run, 'Retry');
  // Each reconnection reaches either replica.
  for (let breaks = 0; breaks < 10; breaks++) {
    await clock.advance(1500);
    run.pods.at(-1)!.breakStream?.();
  }
  await expectSuccess();
});

it('creates a Job again if it was deleted before the informer showed it', async () => {
  const { cluster, server, clock, run, stallWatches, expectSuccess } = await startCancelledRun();
  stallWatches(builtinKinds.jobs);
  cluster.resourceQuotaFullUntil = clock.now() + 2000;
  sendCommand(run, 'Retry');
  await clock.advance(1000);
  // As a deposed leader does when it sees that the quota rejected the pod.
  server.delete(builtinKinds.jobs, server.list(builtinKinds.jobs)[0]!);
  await expectSuccess();
});

it('does not apply a command that a Pending run refused, though the informer lacks the refusal', async () => {
  const { cluster, run } = createFaultlessRun();
  const { server, clock } = cluster;
  const watch = server.watch.bind(server);
  server.watch = (request, listener) =>
    watch(request, (event) => (request.path.endsWith('runcommands') && event.type === 'MODIFIED') || listener(event));
  startJobController(cluster);
  installController(cluster);
  const catalog = server.get(builtinKinds.configMaps, { namespace: RELEASE_NAMESPACE, name: 'catalog' })!;
  server.update(builtinKinds.configMaps, catalog, { metadata: { ...catalog.metadata, labels: {} } });
  await clock.advance(3000);
  sendCommand(run, 'Suspend');
  await clock.advance(3000);
  expect([...run.commands.values()]).toMatchObject([{ status: { phase: 'Refused' } }]);

  server.update(builtinKinds.configMaps, catalog, { metadata: catalog.metadata });
  await clock.advance(120_000);
  expect(server.get(customKinds.workflows, run.ref)?.status?.phase).toBe('Succeeded');
});
