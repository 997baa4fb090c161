// Measures each component's CPU time per step, and the latency of a plain API server write. There is no target: the
// manual derives the capacity of an install from these figures.
import { readdirSync, readFileSync } from 'node:fs';
import { Agent, request } from 'node:https';
import type { RequestOptions } from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { KubeConfig } from '@kubernetes/client-node';
import pLimit from 'p-limit';
import { cluster } from '../cluster/harness/kubectl.ts';
import { readCpuMs, report } from './measure.ts';
import { openBench } from './runs.ts';
import type { Shape } from './runs.ts';

const ROUNDS = 3;
const WRITES = 500;

const components = {
  Worker: /^node\0\S*worker\.js/,
  Controller: /^node\0\S*controller\.js/,
  'API server': /^kube-apiserver\0/,
  etcd: /^[^\0]*\/etcd\0/,
};

const bench = await openBench();
const { model, space } = bench;

function readCommandLine(pid: number) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
  } catch {
    // The process has exited.
    return '';
  }
}

/** Waits for this many model requests, then returns each component's CPU time so far. */
async function usedAt(requests: number) {
  while (model.requests.length < requests) await sleep(20);
  const pids = readdirSync('/proc').map(Number).filter(Boolean);
  const used = Object.entries(components).map(([part, pattern]) => {
    const own = pids.filter((pid) => pattern.test(readCommandLine(pid)));
    if (own.length === 0) throw new Error(`No process of this machine is the ${part}.`);
    return own.reduce((sum, pid) => sum + readCpuMs(pid), 0);
  });
  return { steps: model.requests.length, used };
}

/** Measures the middle of a run, to exclude the pod's startup and shutdown. */
async function costOfStep(shape: Shape, steps: number) {
  const samples = Object.keys(components).map((): number[] => []);
  for (let round = 0; round < ROUNDS; round++) {
    const run = bench.watch(steps, () => bench.skillwave(shape, steps, 'Shared'));
    const [, from, to] = await Promise.all([run, usedAt(0.2 * steps), usedAt(0.8 * steps)]);
    for (const [n, each] of samples.entries()) each.push((to.used[n]! - from.used[n]!) / (to.steps - from.steps));
  }
  const named = Object.fromEntries(Object.keys(components).map((part, n) => [part, samples[n]!]));
  report(`Processor time a step, in a ${shape} of ${steps}`, 'ms', named);
}

const config = new KubeConfig();
config.loadFromFile(cluster.kubeconfig);
const options: RequestOptions = { method: 'POST' };
await config.applyToHTTPSOptions(options);
Object.assign(options, { agent: new Agent({ keepAlive: true }), headers: { 'content-type': 'application/json' } });

/** Times the creation of a ConfigMap as large as a short step's record, on a keep-alive connection. */
async function bareWrite() {
  const url = `${config.getCurrentCluster()!.server}/api/v1/namespaces/${space.name}/configmaps`;
  const body = JSON.stringify({ metadata: { generateName: 'bare-' }, data: { record: 'x'.repeat(2000) } });
  const startedAt = performance.now();
  await new Promise((resolve, reject) => {
    request(url, options, (reply) => {
      text(reply).then((said) => (reply.statusCode === 201 ? resolve(said) : reject(new Error(said))), reject);
    })
      .on('error', reject)
      .end(body);
  });
  return performance.now() - startedAt;
}

try {
  await costOfStep('chain', 1000);
  await costOfStep('fan', 5000);
  for (const atOnce of [1, 16]) {
    const startedAt = performance.now();
    const times = await pLimit(atOnce).map(Array.from({ length: WRITES }), bareWrite);
    const rate = Math.round((WRITES * 1000) / (performance.now() - startedAt));
    report(`A bare write, ${atOnce} at a time: ${rate} a second`, 'ms', { 'API server': times });
  }
} finally {
  await bench.close();
}
