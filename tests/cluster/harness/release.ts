import { join } from 'node:path';
import type { V1Lease, V1Pod } from '@kubernetes/client-node';
import { repository } from '../../support/paths.ts';
import { cluster, helm, kubectl } from './kubectl.ts';
import { TestNamespace } from './namespace.ts';
import { readObject, readText } from './read.ts';

export const release = { name: 'skillwave', namespace: 'skillwave-test' };
const inRelease = ['-n', release.namespace];
export const chart = join(repository, 'charts/skillwave');

/** The namespace of the controller and of the catalog's global layer. */
export const system = new TestNamespace(release.namespace);

/** The Helm flags that select this image. */
export function imageFlags(image: string) {
  const [, name, tag] = /^(.*):([^:/]+)$/.exec(image) ?? [];
  return ['--set-string', `image.repository=${name},image.tag=${tag}`];
}

/** Installs or upgrades the chart, with new pods, since the image may have changed under its tag. */
export async function install() {
  await system.create();
  const settings = [
    ...imageFlags(cluster.image),
    '--set-string',
    `podAnnotations.installed=${new Date().toISOString()}`,
  ];
  await helm(['upgrade', '--install', release.name, chart, ...inRelease, ...settings]);
  await waitForControllers();
}

export async function upgrade(...settings: string[]) {
  const flags = settings.flatMap((setting) => ['--set', setting]);
  await helm(['upgrade', release.name, chart, ...inRelease, '--reset-then-reuse-values', ...flags]);
  await waitForControllers();
}

/** Stops the leader cleanly, and waits for another. */
export async function replaceLeader() {
  await system.kubectl(['delete', 'pod', await leader()]);
  await waitForControllers();
}

/**
 * Waits until the Deployment's pods are ready, the old ones are gone, and one is the leader (unless there are none).
 */
export async function waitForControllers() {
  await kubectl(['rollout', 'status', `deployment/${release.name}`, ...inRelease, '--timeout=120s']);
  for (const deadline = Date.now() + 60_000; Date.now() < deadline;) {
    const pods = await controllers();
    if (pods.length === 0) return;
    const holder = await leader().catch(() => undefined);
    const isReady = (pod: V1Pod) => !pod.metadata?.deletionTimestamp && pod.status?.containerStatuses?.[0]?.ready;
    if (holder && pods.every(isReady) && (await metric(holder, 'skillwave_leader').catch(() => 0)) === 1) return;
    await new Promise((resolve) => setTimeout(resolve, 300));
  }
  throw new Error(`No controller leads. Their logs:\n${await controllerLogs()}`);
}

const selector = 'app.kubernetes.io/component=controller';

export const controllers = () => system.list<V1Pod>('pods', selector);
export const controllerLogs = () => kubectl(['logs', ...inRelease, '-l', selector, '--tail=2000']);

/** The name of the pod that holds the Lease. */
export async function leader() {
  const holder = (await readObject<V1Lease>(release.namespace, 'leases', release.name)).spec?.holderIdentity ?? '';
  const name = (await controllers()).map((pod) => pod.metadata!.name!).find((pod) => holder.includes(pod));
  if (!name) throw new Error(`The Lease is held by "${holder}", which is no controller pod.`);
  return name;
}

export function scrape(pod: string) {
  return readText(`/api/v1/namespaces/${release.namespace}/pods/${pod}:9090/proxy/metrics`);
}

/** The sum of a metric's series that have these labels, or undefined where there are none. */
export function valueIn(exposition: string, name: string, labels: Record<string, string> = {}) {
  const pairs = Object.entries(labels).map(([label, value]) => `${label}="${value}"`);
  const values = exposition
    .split('\n')
    .filter((line) => line.split(/[{ ]/)[0] === name && pairs.every((pair) => line.includes(pair)))
    .map((line) => Number(line.split(' ').at(-1)));
  return values.length > 0 ? values.reduce((sum, value) => sum + value) : undefined;
}

export async function metric(pod: string, name: string, labels?: Record<string, string>) {
  return valueIn(await scrape(pod), name, labels);
}
