// Reads go straight to the API server: tests poll a lot, and starting kubectl each time would take a whole core.
import { text } from 'node:stream/consumers';
import { KubeConfig } from '@kubernetes/client-node';
import { KubeClient } from '../../../kube/client.ts';
import { cluster } from './kubectl.ts';

const config = new KubeConfig();
config.loadFromFile(cluster.kubeconfig);
const api = new KubeClient(config);

const groups: Record<string, string> = { jobs: 'batch', leases: 'coordination.k8s.io' };

/** Returns undefined for the core group, which is assumed for any unknown plural. */
export const getApiGroup = (plural: string) => (/^(workflow|run)/.test(plural) ? 'skillwave.dev' : groups[plural]);

function buildPath(namespace: string, plural: string) {
  const group = getApiGroup(plural);
  const root = group ? `/apis/${group}/${group === 'skillwave.dev' ? 'v1alpha1' : 'v1'}` : '/api/v1';
  return `${root}/namespaces/${namespace}/${plural}`;
}

/** Retries once, because a keep-alive connection may lead to an API server that has restarted. */
export async function readText(path: string, labelSelector?: string) {
  const once = async () =>
    text(
      await api.open({
        path,
        query: { labelSelector },
        headers: { accept: '*/*' },
        signal: new AbortController().signal,
      }),
    );
  return once().catch(once);
}

export async function readObject<T>(namespace: string, plural: string, name: string) {
  return JSON.parse(await readText(`${buildPath(namespace, plural)}/${name}`)) as T;
}

/** Lists objects without their managed fields, as kubectl does. */
export async function readList<T>(namespace: string, plural: string, selector?: string) {
  const list = await readText(buildPath(namespace, plural), selector || undefined);
  return (JSON.parse(list, (key, value) => (key === 'managedFields' ? undefined : value)) as { items: T[] }).items;
}
