// Measures the controller's memory and metric series as runs finish, its writes while idle, and its memory with 200
// active runs.
import { setTimeout as sleep } from 'node:timers/promises';
import { checkTarget, median } from '../bench/measure.ts';
import { trackApiRequests } from '../cluster/harness/control-plane.ts';
import { cluster } from '../cluster/harness/kubectl.ts';
import { TestNamespace, workflow } from '../cluster/harness/namespace.ts';
import { containerPeakMiB, listNodeProcesses } from '../cluster/harness/processes.ts';
import { controllers, install, leader, scrape, upgrade, valueIn } from '../cluster/harness/release.ts';
import { startModelServer } from '../support/model-server.ts';

const ACTIVE = 200;
/** One in this many runs calls a model from a pod. The others skip their only step, so they put no load on the node. */
const POD_EVERY = Number(process.env.SKILLWAVE_POD_EVERY ?? 4);

await install();
// Small requests let one node fit a pod for each active run. The pod limit allows for the reserved slots.
await upgrade(
  `worker.resources.requests.cpu=5m,worker.resources.requests.memory=64Mi,limits.podsPerNamespace=${ACTIVE},limits.pods=${2 * ACTIVE}`,
);
const space = new TestNamespace();
let replies = Promise.resolve();
const model = await startModelServer({ host: cluster.host, reply: () => replies.then(() => 'ok') });
const leading = await leader();
const uid = (await controllers()).find(({ metadata }) => metadata?.name === leading)!.metadata!.uid!;
const [{ pid } = { pid: 0 }] = listNodeProcesses(uid);
let submitted = 0;

function controller() {
  const [found] = listNodeProcesses(uid);
  if (found?.pid !== pid) throw new Error('The controller has restarted.');
  return found;
}

async function submit(upTo: number, podEvery: number) {
  const runs = Array.from({ length: upTo - submitted }, (_, n) => submitted + n).map((n) => {
    const step = { id: 'only', skills: ['echo_skill'], description: `Run ${n}.`, stallTimeout: '30m' };
    return workflow(`run-${n}`, { model: 'openai/test-model', steps: [{ ...step, when: String(n % podEvery === 0) }] });
  });
  await space.kubectl(['create', '-f', '-'], runs.map((run) => JSON.stringify(run)).join('\n'));
  submitted = upTo;
}

async function until(what: string, holds: () => Promise<boolean> | boolean) {
  for (const deadline = Date.now() + 600_000; !(await holds()); await sleep(1000)) {
    if (Date.now() > deadline) throw new Error(`Gave up waiting until ${what}.`);
  }
}

const succeeded = async () =>
  valueIn(await scrape(leading), 'skillwave_runs', { namespace: space.name, phase: 'Succeeded' }) ?? 0;

async function finish(total: number) {
  while (submitted < total) {
    await submit(Math.min(total, submitted + 50), POD_EVERY);
    await until('runs end', async () => (await succeeded()) >= submitted - 20);
  }
  await until(
    'all runs end',
    async () => (await succeeded()) === total && (await space.names('jobs,pods')).length === 0,
  );
  const samples: number[] = [];
  for (; samples.length < 10; await sleep(1000)) samples.push(controller().residentMiB);
  const series = (await scrape(leading)).split('\n').filter((line) => line.startsWith('skillwave_')).length;
  console.log(`After ${total} finished runs: ${median(samples).toFixed(0)} MiB resident, ${series} series`);
  return { memory: median(samples), series };
}

async function writesWhileIdle() {
  const requests = trackApiRequests();
  await sleep(60_000);
  const writes = (await requests()).filter((request) => !/^(get|list|watch) /.test(request));
  const others = writes.filter((request) => !request.endsWith(' leases'));
  console.log(
    `In an idle minute: ${writes.length - others.length} writes of the Lease, and ${others.length} others`,
    ...others,
  );
  if (others.length > 0 || writes.length === 0) process.exitCode = 1;
}

async function withActiveRuns() {
  let answer!: () => void;
  replies = new Promise((resolve) => (answer = resolve));
  const expected = model.requests.length + ACTIVE;
  await submit(submitted + ACTIVE, 1);
  await until('every run is in its model call', () => model.requests.length >= expected);
  const workers = (await space.pods()).slice(0, 20).flatMap(({ metadata }) => listNodeProcesses(metadata!.uid!));
  console.log(`With ${ACTIVE} runs in a model call, and ${submitted - ACTIVE} finished ones`);
  checkTarget("The controller's peak so far, in MiB", controller().peakMiB, 256);
  checkTarget('The same with its child processes', containerPeakMiB(pid), 512);
  checkTarget(
    `The highest peak of ${workers.length} workers, in MiB`,
    Math.max(...workers.map(({ peakMiB }) => peakMiB)),
    128,
  );
  answer();
  await until('they end', async () => (await succeeded()) === submitted);
}

await space.create();
try {
  await space.setEnvironment({ OPENAI_BASE_URL: `${model.url}/v1` });
  const [at50, at200, at500, at2000] = [await finish(50), await finish(200), await finish(500), await finish(2000)];
  checkTarget('Series after 500 runs, against 50', at500.series / at50.series, 1);
  checkTarget('Memory after 2,000 runs, against 200', at2000.memory / at200.memory, 1.5);
  await writesWhileIdle();
  await withActiveRuns();
} finally {
  await Promise.all([model.close(), space.remove()]);
}
