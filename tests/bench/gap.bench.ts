// The gap between steps on a cluster: from one step's model reply to the next step's model request.
// The baseline starts a bare Job when the last one's pod has succeeded, as engines that watch pods do. Its Jobs have
// the worker's image and resources, load no library, and send the very request that Skillwave sent.
import { setTimeout as sleep } from 'node:timers/promises';
import { BatchV1Api, KubeConfig, Watch } from '@kubernetes/client-node';
import type { V1Job, V1Pod } from '@kubernetes/client-node';
import { cluster, helm } from '../cluster/harness/kubectl.ts';
import { TestNamespace, workflow } from '../cluster/harness/namespace.ts';
import { install, release } from '../cluster/harness/release.ts';
import { startModelServer } from '../support/model-server.ts';
import type { SeenRequest } from '../support/model-server.ts';

const ROUNDS = 5;
const STEPS = 6;
const TARGET = 0.5;

await install();
const { worker } = JSON.parse(await helm(['get', 'values', release.name, '-n', release.namespace, '-a', '-o', 'json']));
const config = new KubeConfig();
config.loadFromFile(cluster.kubeconfig);
const batch = config.makeApiClient(BatchV1Api);
const space = new TestNamespace();
const model = await startModelServer({ host: cluster.host });

/** Waits on the model server and not on kubectl, whose starts would take processor time from what is measured. */
async function runSkillwave(round: number) {
  const name = `chain-${round}`;
  const steps = Array.from({ length: STEPS }, (_, n) => ({
    id: `s${n}`,
    dependsOn: n > 0 ? [`s${n - 1}`] : [],
    skills: ['echo_skill'],
    description: 'Take the next step.',
  }));
  const [expected, deadline] = [model.requests.length + STEPS, Date.now() + 120_000];
  await space.apply(workflow(name, { model: 'openai/test-model', steps }));
  while (model.requests.length < expected && Date.now() < deadline) await sleep(100);
  await space.succeeded(name);
}

function bareJob(name: string, { path, body }: SeenRequest): V1Job {
  const script = `const [url, body] = process.argv.slice(1);
    fetch(url, { method: 'POST', headers: { 'content-type': 'application/json' }, body }).then((reply) => reply.text());`;
  const container = {
    name: 'request',
    image: cluster.image,
    imagePullPolicy: 'IfNotPresent',
    command: ['node', '-e', script, model.url + path, JSON.stringify(body)],
    resources: worker.resources,
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
  };
  const securityContext = { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } };
  const pod = { restartPolicy: 'Never', automountServiceAccountToken: false, securityContext, containers: [container] };
  return { metadata: { name }, spec: { backoffLimit: 0, template: { spec: pod } } };
}

async function runToSuccess(job: V1Job) {
  const query = { labelSelector: `job-name=${job.metadata?.name}` };
  let watching: Promise<AbortController> | undefined;
  const succeeded = new Promise<void>((resolve, reject) => {
    const judge = (_: string, pod: V1Pod) => {
      if (pod.status?.phase === 'Succeeded') resolve();
      if (pod.status?.phase === 'Failed') reject(new Error(`A baseline pod failed: ${JSON.stringify(pod.status)}`));
    };
    watching = new Watch(config).watch(`/api/v1/namespaces/${space.name}/pods`, query, judge, reject);
  });
  await Promise.all([batch.createNamespacedJob({ namespace: space.name, body: job }), succeeded]);
  (await watching)?.abort();
}

async function runBaseline(round: number) {
  const request = model.requests[1]!;
  for (let n = 0; n < STEPS; n++) await runToSuccess(bareJob(`bare-${round}-${n}`, request));
  await space.kubectl(['delete', 'jobs', '--all']);
}

/** Runs one chain, and gives its gaps in milliseconds once its pods are gone. */
async function gapsOf(runChain: (round: number) => Promise<void>, round: number) {
  const from = model.requests.length;
  await runChain(round);
  await space.kubectl(['wait', '--for=delete', 'pods', '--all', '--timeout=60s']);
  const requests = model.requests.slice(from);
  if (requests.length !== STEPS) throw new Error(`${STEPS} steps made ${requests.length} requests.`);
  return requests.slice(1).map((request, n) => request.at - requests[n]!.repliedAt!);
}

function quantile(values: number[], share: number) {
  return values.toSorted((a, b) => a - b)[Math.round((values.length - 1) * share)]!;
}

function report(name: string, gaps: number[]) {
  const [least, low, median, high, most] = [0, 0.25, 0.5, 0.75, 1].map((share) => quantile(gaps, share).toFixed(0));
  console.log(`${name.padEnd(10)} median ${median} ms, quartiles ${low}–${high}, range ${least}–${most}`);
}

await space.create();
try {
  await space.setEnvironment({ OPENAI_BASE_URL: `${model.url}/v1` });
  const skillwave: number[] = [];
  const baseline: number[] = [];
  // Round 0 warms both, and is not counted.
  for (let round = 0; round <= ROUNDS; round++) {
    const [ours, bare] = [await gapsOf(runSkillwave, round), await gapsOf(runBaseline, round)];
    if (round === 0) continue;
    skillwave.push(...ours);
    baseline.push(...bare);
  }
  console.log(`${skillwave.length} gaps each, from ${ROUNDS} interleaved rounds of ${STEPS} instant steps in a row`);
  report('Skillwave', skillwave);
  report('Baseline', baseline);
  const ratio = quantile(skillwave, 0.5) / quantile(baseline, 0.5);
  console.log(`Ratio of the medians: ${ratio.toFixed(2)} (target: at most ${TARGET})`);
  if (ratio > TARGET) process.exitCode = 1;
} finally {
  await Promise.all([model.close(), space.remove()]);
}
