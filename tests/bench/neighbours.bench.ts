// Measures the controller's memory under all heavy workloads at once, and their effect on one-step runs in another
// namespace.
import { setTimeout as sleep } from 'node:timers/promises';
import * as heavy from '../cluster/harness/heavy-runs.ts';
import { cluster } from '../cluster/harness/kubectl.ts';
import { TestNamespace, workflow } from '../cluster/harness/namespace.ts';
import type { LiveWorkflow } from '../cluster/harness/namespace.ts';
import { install } from '../cluster/harness/release.ts';
import { startModelServer } from '../support/model-server.ts';
import { checkTarget, report } from './measure.ts';

const MOST_MINUTES = 30;

const times = <T>(length: number, make: (at: number) => T) => Array.from({ length }, (_, at) => make(at));
const rewrite = (file: string, at: number) => `seq -f 'line %g of round ${at}' 22000 >${file}`;

const chain = {
  workspace: {},
  steps: times(60, (at) => ({ id: `s${at}`, dependsOn: at > 0 ? [`s${at - 1}`] : [], run: rewrite('file', at) })),
};
const waves = {
  workspace: {},
  steps: times(30, (at) => at).flatMap((at) =>
    ['a', 'b'].map((side) => ({
      id: `${side}${at}`,
      dependsOn: at > 0 ? [`a${at - 1}`, `b${at - 1}`] : [],
      run: rewrite(side, at),
    })),
  ),
};
const thinking = { model: 'openai/test-model', steps: [{ id: 'think', description: 'THINK' }] };

const buildChunk = (delta: object, finish: string | null = null) => ({
  choices: [{ index: 0, delta, finish_reason: finish }],
});
const longReasoning = () => ({
  events: [
    ...times(200_000, () => buildChunk({ reasoning_details: [{ type: 'reasoning.text', text: 'so ', index: 0 }] })),
    buildChunk({ content: 'Done.' }, 'stop'),
    '[DONE]',
  ],
});

await install();
const model = await startModelServer({
  host: cluster.host,
  reply: ({ prompt }) => (prompt.includes('THINK') ? longReasoning() : 'ok'),
});
const spaces = times(4, () => new TestNamespace());
const [quiet, outputs, files, hog] = spaces as [TestNamespace, TestNamespace, TestNamespace, TestNamespace];

let runs = 0;
/** From the Workflow's creation until its status says that it has succeeded. */
async function oneStepRun() {
  const began = performance.now();
  await quiet.run(`small-${++runs}`, { model: 'openai/test-model', steps: [{ id: 'only', description: 'Say ok.' }] });
  return performance.now() - began;
}

async function listStatuses(of: TestNamespace[]) {
  const all = await Promise.all(of.map((space) => space.list<LiveWorkflow>('workflows')));
  return all
    .flat()
    .map(({ metadata, status }) => ({ name: metadata.name, ...(status as { phase?: string; reason?: string }) }));
}

const hasEnded = ({ phase }: { phase?: string }) => phase === 'Succeeded' || phase === 'Failed';

try {
  for (const space of spaces) {
    await space.create();
    await space.setEnvironment({ OPENAI_BASE_URL: `${model.url}/v1` });
  }
  const before = await heavy.controllerStates();
  const samples = { idle: [] as number[], 'under load': [] as number[] };
  await oneStepRun();
  while (samples.idle.length < 10) samples.idle.push(await oneStepRun());

  await Promise.all([
    outputs.apply(
      workflow('fan-of-scripts', heavy.outputsToFan(20)),
      workflow('fan-of-agents', heavy.outputsToAgents(20)),
      workflow('twenty-at-once', heavy.parallelOutputs(20)),
      workflow('into-one-step', heavy.intoOneStep),
      ...times(11, (at) => workflow(`one-output-${at}`, heavy.oneOutput)),
    ),
    files.apply(workflow('chain', chain), workflow('waves', waves), workflow('thinking', thinking)),
    hog.apply(...times(10, (at) => workflow(`hog-${at}`, heavy.parallelOutputs(7)))),
  ]);
  const deadline = Date.now() + MOST_MINUTES * 60_000;
  async function loadUntil(over: () => Promise<boolean>) {
    while (!(await over())) {
      if (Date.now() > deadline)
        throw new Error(`The heavy runs have not ended: ${JSON.stringify(await listStatuses(spaces))}`);
      samples['under load'].push(await oneStepRun());
      await sleep(1000);
    }
  }
  await loadUntil(async () =>
    (await listStatuses([outputs, files, hog])).every((run) => hasEnded(run) || run.reason === 'StorageFull'),
  );
  samples['under load'].push(await oneStepRun());
  const hogs = await listStatuses([hog]);
  await hog.kubectl(['delete', 'workflows', '--all']);
  await loadUntil(async () => (await listStatuses([outputs, files])).every(hasEnded));

  console.log('\nStatus of the heavy runs');
  const ended = await listStatuses([outputs, files]);
  for (const { name, phase, reason } of [...ended, ...hogs]) console.log(`  ${name}: ${phase} (${reason})`);
  const wrong = ended.filter(
    ({ name, reason }) => reason !== (name === 'twenty-at-once' ? 'RunStorageExceeded' : 'Succeeded'),
  );
  checkTarget('Runs with an unexpected result', wrong.length, 0);

  const medians = report('A one-step run in another namespace', 'ms', samples);
  console.log(`  under load against idle: ${(medians['under load']! / medians.idle!).toPrecision(3)}`);
  const after = await heavy.controllerStates();
  console.log(`\nThe controllers' peak memory: ${after.map(({ peakMiB }) => `${peakMiB?.toFixed(0)} MiB`).join(', ')}`);
  checkTarget('The greater against 512 MiB', Math.max(...after.map(({ peakMiB = Infinity }) => peakMiB)) / 512, 1);
  checkTarget(
    'Restarts',
    after.filter(({ name, restarts }, at) => name !== before[at]?.name || restarts > before[at].restarts).length,
    0,
  );
} finally {
  await Promise.all([model.close(), ...spaces.map((space) => space.remove())]);
}
