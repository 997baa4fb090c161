import { setTimeout as sleep } from 'node:timers/promises';
import { trackApiRequests } from '../cluster/harness/control-plane.ts';
import { cluster } from '../cluster/harness/kubectl.ts';
import { TestNamespace, workflow } from '../cluster/harness/namespace.ts';
import { install } from '../cluster/harness/release.ts';
import { startModelServer } from '../support/model-server.ts';

export type Shape = 'chain' | 'fan';

/** The chart with its default values, a namespace, and the one model server that every contender calls. */
export async function openBench() {
  await install();
  const space = new TestNamespace();
  const pace = { replyAfterMs: 0 };
  const reply = () => (pace.replyAfterMs > 0 ? sleep(pace.replyAfterMs, 'ok') : 'ok');
  const model = await startModelServer({ host: cluster.host, reply });
  await space.create();
  await space.setEnvironment({ OPENAI_BASE_URL: `${model.url}/v1` });
  let runs = 0;

  /** Runs `work` and returns the model requests that it made. Throws unless there was one per step. */
  async function watch<T>(steps: number, work: () => Promise<T>) {
    model.requests.length = 0;
    const result = await work();
    if (model.requests.length !== steps) throw new Error(`${steps} steps made ${model.requests.length} requests.`);
    return { ...result, requests: [...model.requests] };
  }

  /** Runs a Workflow. Polls the model server, because starting kubectl would take CPU time from the measurement. */
  async function skillwave(shape: Shape, length: number, pods: 'PerStep' | 'Shared') {
    const name = `${shape}-${++runs}`;
    const steps = Array.from({ length }, (_, n) => ({
      id: `s${n}`,
      ...(shape === 'chain' && n > 0 && { dependsOn: [`s${n - 1}`] }),
    }));
    const defaults = { skills: ['echo_skill'], description: 'Take the next step.' };
    const spec = { model: 'openai/test-model', pods, parallelism: 1000, defaults, steps };
    const requests = trackApiRequests();
    await space.kubectl(['create', '-f', '-'], JSON.stringify(workflow(name, spec)));
    for (const deadline = Date.now() + 300_000; model.requests.length < length && Date.now() < deadline;)
      await sleep(100);
    await sleep(1000);
    await space.succeeded(name);
    const stored = await space.list<{ spec: { sequence?: number; record?: string } }>(
      'runrecords,runblobs',
      `skillwave.dev/workflow=${name}`,
    );
    const last = stored.toSorted((a, b) => (b.spec.sequence ?? 0) - (a.spec.sequence ?? 0))[0]!;
    const statuses = (await requests()).filter((request) => request === 'patch workflows').length;
    // Each status update makes etcd store the whole Workflow again.
    const written = [...stored, ...Array(statuses).fill(await space.get(name))];
    // Delete in one request. The garbage collector would delete them one by one, at twenty per second.
    await space.kubectl(['delete', '--raw', `/apis/skillwave.dev/v1alpha1/namespaces/${space.name}/runrecords`]);
    await space.kubectl(['delete', 'workflow', name]);
    await quiet();
    return {
      endedAt: (JSON.parse(last.spec.record!) as { at: number }).at,
      bytes: written.reduce<number>((sum, object) => sum + JSON.stringify(object).length, 0),
    };
  }

  /** Waits until the previous contender's objects are gone. */
  async function quiet() {
    while ((await space.names('pods,jobs,runrecords')).length > 0) await sleep(1000);
    await sleep(1000);
  }

  return { space, model, pace, watch, skillwave, quiet, close: () => Promise.all([model.close(), space.remove()]) };
}

/** From the first request to the last commit, in milliseconds. */
export const elapsedMs = ({ requests, endedAt }: { requests: { at: number }[]; endedAt: number }) =>
  endedAt - (performance.timeOrigin + requests[0]!.at);
