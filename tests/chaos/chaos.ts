// Runs workflows on the test cluster while injecting random faults, then checks that nothing was lost, repeated or
// leaked. SKILLWAVE_SEED determines the workflows and the order of the faults, but not their timing.
import { setTimeout as sleep } from 'node:timers/promises';
import { cluster } from '../cluster/harness/kubectl.ts';
import { TestNamespace, workflow } from '../cluster/harness/namespace.ts';
import type { LiveWorkflow } from '../cluster/harness/namespace.ts';
import { install, waitForControllers } from '../cluster/harness/release.ts';
import { Random } from '../simulation/random.ts';
import { skillwave } from '../support/cli.ts';
import { startModelServer } from '../support/model-server.ts';
import { audit } from './audit.ts';
import { faults, withRetries } from './faults.ts';
import { answer, generateWorkload } from './workloads.ts';

const { SKILLWAVE_SEED = '1', SKILLWAVE_WORKFLOWS = '200', SKILLWAVE_FAULTS = '56' } = process.env;
const [seed, total, faultsWanted] = [SKILLWAVE_SEED, SKILLWAVE_WORKFLOWS, SKILLWAVE_FAULTS].map(Number) as [
  number,
  number,
  number,
];
const AT_ONCE = 12;
const deadline = Date.now() + 45 * 60_000;
const begun = Date.now();
const say = (text: string) => console.log(`${((Date.now() - begun) / 1000).toFixed(0).padStart(5)} s  ${text}`);

const random = new Random(seed);
const workloads = Array.from({ length: total }, (_, n) => generateWorkload(`run-${n}`, random));
// Each round has every kind of fault once, in random order.
const kinds = Object.keys(faults);
const order = Array.from({ length: faultsWanted }, (_, n) => ({
  kind: kinds[n % kinds.length]!,
  rank: Math.floor(n / kinds.length) * 1000 + random.between(0, 999),
}))
  .sort((a, b) => a.rank - b.rank)
  .map(({ kind }) => kind);

await install();
const space = new TestNamespace();
const killed = new Set<string>();
const model = await startModelServer({
  host: cluster.host,
  reply: (request) => sleep(random.between(200, 2000), answer(request)),
});
await space.create();
await space.setEnvironment({ OPENAI_BASE_URL: `${model.url}/v1` });

type Listed = LiveWorkflow & { status?: { reason?: string } };
const isOver = ({ status }: Listed) => ['Succeeded', 'Failed', 'Cancelled'].includes(status?.phase ?? '');
let injected = 0;
let submitted = 0;
let ended = 0;

/** Submits runs at a pace that spreads them over the faults, and approves the steps that wait. */
async function submitRuns() {
  for (; Date.now() < deadline; await sleep(2000)) {
    const runs = await withRetries(() => space.list<Listed>('workflows'));
    ended = runs.filter(isOver).length;
    if (ended === total) return runs;
    const due = Math.min(total, ended + AT_ONCE, Math.ceil(((injected + 3) / faultsWanted) * total));
    const fresh = workloads.slice(submitted, due).map(({ name, spec }) => workflow(name, spec));
    if (fresh.length > 0) await withRetries(() => space.apply(...fresh));
    submitted += fresh.length;
    for (const { metadata } of runs.filter(({ status }) => status?.reason === 'AwaitingApproval')) {
      void approve(metadata.name!);
    }
  }
  throw new Error(
    `Only ${ended} of ${total} runs have ended in time.\n${await space.kubectl(['get', 'workflows,pods'])}`,
  );
}

const approving = new Set<string>();
async function approve(name: string) {
  if (approving.has(name)) return;
  approving.add(name);
  await skillwave(['approve', name, 'last', '-n', space.name], { env: { KUBECONFIG: cluster.kubeconfig } });
  approving.delete(name);
}

/** Injects each fault once a matching share of the runs has finished and a model call is in flight. */
async function injectFaults() {
  for (const kind of order) {
    const isDue = () =>
      ended >= (injected / faultsWanted) * (total - AT_ONCE) - AT_ONCE &&
      model.requests.some(({ isClosed }) => !isClosed);
    for (let hit = false; !hit;) {
      await sleep(random.between(500, 1500));
      if (ended === total || Date.now() > deadline) return;
      hit = isDue() && (await faults[kind]!({ random, space, killed }).catch(() => false));
    }
    say(`${++injected}: ${kind} (${ended} runs have ended)`);
  }
}

async function leftOver(what: string) {
  for (const until = Date.now() + 120_000; ; await sleep(2000)) {
    const left = (await space.names(what)).filter((name) => name !== 'configmap/kube-root-ca.crt');
    if (left.length === 0 || Date.now() > until) return left.map((name) => `${name} is left over`);
  }
}

try {
  const [runs] = await Promise.all([submitRuns(), injectFaults()]);
  await waitForControllers();
  const { violations, repeats } = await audit(space, workloads, model.requests, killed);
  for (const { name, output } of workloads) {
    const { status } = runs.find(({ metadata }) => metadata.name === name)!;
    if (status?.phase !== 'Succeeded' || status.output !== output)
      violations.push(`${name}: ${JSON.stringify(status)}`);
  }
  if (injected < faultsWanted) violations.push(`only ${injected} of ${faultsWanted} faults were injected`);
  violations.push(...(await leftOver('jobs,pods')));
  await space.kubectl(['delete', '--raw', `/apis/skillwave.dev/v1alpha1/namespaces/${space.name}/workflows`]);
  violations.push(...(await leftOver('workflows,runrecords,runblobs,runcommands,configmaps')));
  say(`Seed ${seed}: ${total} workflows, ${injected} faults, ${model.requests.length} model calls.`);
  say(`${repeats} calls were repeated, for ${killed.size} killed workers.`);
  for (const violation of violations) console.error(violation);
  say(
    violations.length > 0 ? `${violations.length} checks failed.` : 'Every output is right, and nothing is left over.',
  );
  process.exitCode = violations.length > 0 ? 1 : 0;
} finally {
  await model.close();
  if (process.exitCode === 0) await space.remove();
}
