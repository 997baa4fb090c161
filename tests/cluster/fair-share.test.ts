// These tests use the chart's default values.
import type { V1Node, V1Pod } from '@kubernetes/client-node';
import { onTestFinished } from 'vitest';
import { buildContainer } from '../../controller/jobs/job-spec.ts';
import { parseQuantity } from '../../core/api/field-schemas.ts';
import { MiB } from '../../core/limits.ts';
import { startGatedModel, task } from './harness/gated-model.ts';
import { RANDOM } from './harness/heavy-runs.ts';
import { getJson } from './harness/kubectl.ts';
import { TestNamespace, workflow } from './harness/namespace.ts';
import { leader, metric } from './harness/release.ts';
import { getRunStatus, storeBytes } from './harness/storage.ts';
import { echoSpec, it, modelSpec } from './harness/test.ts';
import { busybox } from './harness/tools.ts';

const oneStep = { ...echoSpec, steps: [{ id: 'only', description: 'Say hello.' }] };
const longPoll = { timeout: 400_000, interval: 1000 };

async function anotherNamespace() {
  const other = new TestNamespace();
  await other.create();
  onTestFinished(() => other.remove());
  return other;
}

it(
  'blocks only the namespace that fills its storage budget, and keeps the remaining storage for the others',
  { timeout: 900_000 },
  async ({ space, expect }) => {
    const small = await anotherNamespace();
    // A finished run's usage is read from its status, so patching the status saves minutes of writing.
    await space.run('earlier', oneStep);
    await expect.poll(() => space.jobs()).toEqual([]);
    const filled = JSON.stringify({ status: { storage: { bytes: 383 * MiB } } });
    await space.kubectl(['patch', 'workflow', 'earlier', '--subresource=status', '--type=merge', '-p', filled]);
    // Six outputs of 8 MB, from steps that all start while there is still room.
    const hogs = ['hog-1', 'hog-2'];
    const steps = ['a', 'b', 'c'].map((id) => ({ id, run: RANDOM }));
    await space.apply(...hogs.map((name) => workflow(name, { steps })));
    const ended = await Promise.all(hogs.map((name) => space.finished(name, 600)));

    expect(ended.filter(({ phase }) => phase !== 'Succeeded')).toContainEqual(
      expect.objectContaining({ reason: 'StorageCeiling' }),
    );
    const own = await metric(await leader(), 'skillwave_namespace_store_bytes', { namespace: space.name });
    expect(own).toBeGreaterThanOrEqual(384 * MiB);
    expect(own).toBeLessThan(430 * MiB);
    await space.apply(workflow('late', oneStep));
    await small.run('small', oneStep);
    expect(await getRunStatus(space, 'late')).toMatchObject({
      phase: 'Pending',
      reason: 'StorageFull',
      message: expect.stringContaining(`the namespace "${space.name}" has used its storage budget of 384 MiB`),
    });

    await space.kubectl(['delete', 'workflow', 'earlier', ...hogs]);
    await space.succeeded('late');
    await expect.poll(storeBytes, longPoll).toBeLessThan(128 * MiB);
  },
);

/** Requests all of each node's free CPU except `leaving` millicores, with a pod that only sleeps. */
async function fillNodes(space: TestNamespace, leaving: number) {
  const [nodes, pods] = await Promise.all([
    getJson<{ items: V1Node[] }>(['nodes']),
    getJson<{ items: V1Pod[] }>(['pods', '-A', '--field-selector=status.phase!=Succeeded,status.phase!=Failed']),
  ]);
  for (const { metadata, status } of nodes.items) {
    const taken = pods.items
      .filter((pod) => pod.spec!.nodeName === metadata!.name && !pod.metadata!.labels?.['skillwave.dev/run'])
      .flatMap(({ spec }) => spec!.containers)
      .reduce((sum, { resources }) => sum + parseQuantity(resources?.requests?.cpu ?? 0), 0);
    const cpu = `${Math.round((parseQuantity(status!.allocatable!.cpu) - taken) * 1000) - leaving}m`;
    const sleeper = { name: 'sleep', image: busybox, imagePullPolicy: 'IfNotPresent', command: ['sleep', '3600'] };
    await space.apply({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: `filler-${metadata!.name}` },
      spec: {
        nodeName: metadata!.name,
        terminationGracePeriodSeconds: 0,
        securityContext: { runAsNonRoot: true, runAsUser: 1000, seccompProfile: { type: 'RuntimeDefault' } },
        containers: [buildContainer({ ...sleeper, resources: { requests: { cpu } } })],
      },
    });
  }
}

it(
  'runs a small namespace beside two that fill every pod slot and node, without using their retries',
  { timeout: 900_000 },
  async ({ space, serve, expect }) => {
    const [second, small] = await Promise.all([anotherNamespace(), anotherNamespace()]);
    const model = await startGatedModel(serve);
    await second.setEnvironment({ OPENAI_BASE_URL: `${model.url}/v1` });
    await fillNodes(space, 200);
    const steps = Array.from({ length: 100 }, (_, index) => task(`s${index}`));
    const greedy = workflow('greedy', {
      ...modelSpec,
      parallelism: 100,
      defaults: { retries: 0, startTimeout: '15m' },
      steps,
    });
    await Promise.all([space.apply(greedy), second.apply(greedy)]);
    const told = async () => [...(await space.events()), ...(await second.events())].join('\n');
    const shown = async () => (await told()) + (await space.state('greedy')).text + (await second.state('greedy')).text;
    await expect.poll(shown, longPoll).toMatch(/reserved for namespaces with few pods/);
    await expect.poll(told, longPoll).toMatch(/Insufficient cpu/);
    await expect.poll(() => model.asked.length, longPoll).toBeGreaterThanOrEqual(4);

    await small.apply(workflow('small', { ...echoSpec, steps: [task('a'), task('b', 'a')] }));
    expect(await small.finished('small', 400)).toMatchObject({ phase: 'Succeeded' });
    expect(await told()).toMatch(/Preempted: step "s\d+", attempt 1/);
    for (const each of [space, second]) {
      expect((await getRunStatus(each, 'greedy'))?.steps?.filter(({ phase }) => phase === 'Failed')).toEqual([]);
      await each.kubectl(['delete', 'workflow', 'greedy']);
    }
    await space.kubectl(['delete', 'pods', '--field-selector=status.phase=Running', '--wait=false']);
  },
);
