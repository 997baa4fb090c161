// The gap between steps with a Job a step: from one step's model reply to the next step's model request.
// The baseline starts a bare Job when the last one's pod has succeeded, as engines that watch pods do. Its Jobs have
// the worker's image and resources, load no library, and send the very request that Skillwave sent.
import { BatchV1Api, KubeConfig, Watch } from '@kubernetes/client-node';
import type { V1Job, V1Pod } from '@kubernetes/client-node';
import { cluster, helm } from '../cluster/harness/kubectl.ts';
import { release } from '../cluster/harness/release.ts';
import type { SeenRequest } from '../support/model-server.ts';
import { gapsIn, interleave, checkTarget, report } from './measure.ts';
import { openBench } from './runs.ts';

const ROUNDS = 3;
const STEPS = 8;

const bench = await openBench();
const { space, model } = bench;
const { worker } = JSON.parse(await helm(['get', 'values', release.name, '-n', release.namespace, '-a', '-o', 'json']));
const config = new KubeConfig();
config.loadFromFile(cluster.kubeconfig);
const batch = config.makeApiClient(BatchV1Api);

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

let request: SeenRequest;

async function skillwave() {
  const { requests } = await bench.watch(STEPS, () => bench.skillwave('chain', STEPS, 'PerStep'));
  request = requests[1]!;
  return gapsIn(requests);
}

async function bareJobs() {
  const { requests } = await bench.watch(STEPS, async () => {
    for (let n = 0; n < STEPS; n++) await runToSuccess(bareJob(`bare-${n}`, request));
  });
  await space.kubectl(['delete', 'jobs', '--all']);
  await bench.quiet();
  return gapsIn(requests);
}

try {
  for (const [title, replyAfterMs, most] of [
    ['steps of 1.5 s', 1500, 1 / 40],
    ['instant steps', 0, 1 / 4],
  ] as const) {
    bench.pace.replyAfterMs = replyAfterMs;
    const samples = await interleave(ROUNDS, { Skillwave: skillwave, 'Bare Jobs': bareJobs });
    const medians = report(`Gap, a Job a step, ${title}`, 'ms', samples);
    checkTarget('Against bare Jobs', medians.Skillwave! / medians['Bare Jobs']!, most);
  }
} finally {
  await bench.close();
}
