// A worker's start, its memory and its cost a call, and the start of `skillwave --help`, against bare Node.
// The programs run as in the image, with a compile cache made by `--warm`. SKILLWAVE_BENCH_NODE names another Node.
import { execFileSync, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { AgentType } from '../../core/catalog/agent.ts';
import { createAgentLayer, mergeCatalogs } from '../../core/catalog/layers.ts';
import { takeCatalogSnapshot } from '../../core/catalog/pack/write.ts';
import { WORKER_SETTINGS } from '../../core/run/worker-settings.ts';
import { SHARED_WORKER_CAPACITY } from '../../engine/decide/launch.ts';
import { agentStep, fakeAttempt } from '../support/attempt.ts';
import { startModelServer } from '../support/model-server.ts';
import { repository } from '../support/paths.ts';
import { quantile, readCpuMs } from './measure.ts';
import { startFakeController } from './start/fake-controller.ts';

const ROUNDS = Number(process.env.SKILLWAVE_BENCH_ROUNDS ?? 21);
const CALLS = 2000;
/** The heap that Node chooses under the chart's limit of 512 MiB. With more memory it collects garbage later. */
const POD_HEAP = ['--max-old-space-size=256', '--max-semi-space-size=1'];

const node = process.env.SKILLWAVE_BENCH_NODE ?? process.execPath;
const root = mkdtempSync(join(tmpdir(), 'skillwave-bench-'));
const [worker, command] = [join(repository, 'dist/worker.js'), join(repository, 'dist/skillwave.js')];
const cached = { NODE_COMPILE_CACHE: join(root, 'compile-cache') };
execFileSync(node, [worker, '--warm'], { env: cached });
execFileSync(node, [command, '--help'], { env: cached });

const model = await startModelServer();
const assigner = await startFakeController();

/** A run whose one agent is of this type, with its catalog mounted. */
function prepareRun(type: AgentType) {
  const agent = { id: 'writer', type, model: 'claude-haiku-4-5', baseUrl: model.url };
  const { pin, parts } = takeCatalogSnapshot(mergeCatalogs([createAgentLayer([agent])]), 'all');
  const folder = join(root, type);
  mkdirSync(folder);
  for (const [name, bytes] of parts) writeFileSync(join(folder, name), bytes);
  const env = { ...cached, SKILLWAVE_CATALOG_DIR: folder, ANTHROPIC_API_KEY: 'bench-0123456789' };
  const assignment = (id: string) => fakeAttempt({ step: agentStep({}, { id, catalog: pin.digest }) }).assignment;
  return { env, assignment, digest: pin.digest };
}
type Run = ReturnType<typeof prepareRun>;

async function withWorker<T>(
  run: Run,
  measure: (child: ChildProcess, startedAt: number) => Promise<T>,
  flags: string[] = [],
) {
  const env = { ...run.env, [WORKER_SETTINGS]: JSON.stringify(assigner.settings) };
  model.requests.length = 0;
  const startedAt = performance.now();
  const child = spawn(node, [...flags, worker], { env, stdio: ['ignore', 'ignore', 'inherit'] });
  const exited = once(child, 'exit');
  try {
    return await Promise.race([measure(child, startedAt), exited.then(() => Promise.reject(new Error('it exited')))]);
  } finally {
    child.kill('SIGKILL');
    await exited;
  }
}

const procFile = ({ pid }: ChildProcess, name: string) => readFileSync(`/proc/${pid}/${name}`, 'utf8');
const peakMiB = (child: ChildProcess) => Number(/VmHWM:\s*(\d+)/.exec(procFile(child, 'status'))![1]) / 1024;

const samples = new Map<string, number[]>();
const note = (name: string, value: number) => samples.set(name, [...(samples.get(name) ?? []), value]);

async function toExit(name: string, args: string[], env = {}) {
  const startedAt = performance.now();
  const [status] = await once(spawn(node, args, { env, stdio: 'ignore' }), 'exit');
  if (status !== 0) throw new Error(`${name} ended with ${status}`);
  note(name, performance.now() - startedAt);
}

const cold = (name: string, run: Run) =>
  withWorker(run, async (child, startedAt) => {
    await (await assigner.next()).perform(run.assignment('only'));
    note(name, model.requests[0]!.at - startedAt);
    note(`${name}: memory`, peakMiB(child));
  });

/** Measures the time from assignment to model request for a prewarmed worker. */
const prewarmed = (name: string, run: Run) =>
  withWorker(run, async () => {
    const line = await assigner.next();
    for (const [at, id] of ['first', 'second'].entries()) {
      await sleep(at === 0 ? 700 : 50);
      const assignedAt = performance.now();
      await line.perform(run.assignment(id));
      note(`${name}: ${id}`, model.requests[at]!.at - assignedAt);
    }
  });

const shared = (run: Run) =>
  withWorker(
    run,
    async (child) => {
      const line = await assigner.next();
      for (const half of ['first', 'second']) {
        const before = readCpuMs(child.pid!);
        let left = CALLS / 2;
        const lane = async () => {
          while (left > 0) await line.perform(run.assignment(`${half}-${left--}`));
        };
        await Promise.all(Array.from({ length: SHARED_WORKER_CAPACITY }, lane));
        note(`shared: ${half}`, readCpuMs(child.pid!) - before);
      }
      note('shared: memory', peakMiB(child));
      note('shared: connections', new Set(model.requests.map(({ port }) => port)).size);
    },
    POD_HEAP,
  );

const [chat, anthropic] = [prepareRun('openai'), prepareRun('anthropic')];
// The programs are interleaved, so that a busy machine slows them equally.
for (let round = 0; round < ROUNDS; round++) {
  await toExit('bare', ['-e', '0']);
  await cold('chat', chat);
  await toExit('help', [command, '--help'], cached);
  await cold('anthropic', anthropic);
  if (round % 3 === 0) for (const [name, run] of Object.entries({ chat, anthropic })) await prewarmed(name, run);
  if (round % 10 === 0) await shared(chat);
}
assigner.close();
await model.close();
rmSync(root, { recursive: true });

const median = (name: string) => quantile(samples.get(name)!, 0.5);
const figure = (name: string, unit: string) => {
  const [low, middle, high] = [0.25, 0.5, 0.75].map((share) => quantile(samples.get(name)!, share).toFixed(1));
  return `${middle} ${unit} (quartiles ${low} to ${high})`;
};
function check(what: string, value: number, most: number, unit: string) {
  if (value > most) process.exitCode = 1;
  console.log(`${what}: ${value.toFixed(1)} ${unit}; the target of ${most} is ${value > most ? 'MISSED' : 'met'}`);
}

console.log(`Node ${execFileSync(node, ['--version']).toString().trim()}, node -e 0: ${figure('bare', 'ms')}`);
for (const [name, what, most] of [
  ['chat', 'A worker to its first request, Chat Completions', 5],
  ['anthropic', 'A worker to its first request, Anthropic', 5],
  ['help', 'skillwave --help', 3],
] as const) {
  check(`${what}, ${figure(name, 'ms')}`, median(name) / median('bare'), most, 'times bare Node');
}
for (const name of ['chat', 'anthropic', 'shared'])
  check(`Peak memory, ${name}`, median(`${name}: memory`), 128, 'MiB');
for (const name of ['chat', 'anthropic']) {
  const [first, second] = ['first', 'second'].map((id) => figure(`${name}: ${id}`, 'ms'));
  console.log(`A prewarmed worker from assignment to request, ${name}: first ${first}, second ${second}`);
}
console.log(
  `A shared worker's CPU for ${CALLS / 2} steps, ${SHARED_WORKER_CAPACITY} at once: ${figure('shared: first', 'ms')}, ` +
    `then ${figure('shared: second', 'ms')}, on ${median('shared: connections')} connections`,
);
