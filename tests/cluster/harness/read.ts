// Tests poll a lot, and starting kubectl for each look would take a whole core.
import { text } from 'node:stream/consumers';
import { KubeConfig } from '@kubernetes/client-node';
import { KubeClient } from '../../../kube/client.ts';
import { cluster } from './kubectl.ts';

const config = new KubeConfig();
config.loadFromFile(cluster.kubeconfig);
const api = new KubeClient(config);

const groups: Record<string, string> = { jobs: 'batch', leases: 'coordination.k8s.io' };

/** Any plural that is not known here is one of the core group. */
export const groupOf = (plural: string) => (/^(workflow|run)/.test(plural) ? 'skillwave.dev' : groups[plural]);

function pathOf(namespace: string, plural: string) {
  const group = groupOf(plural);
  const root = group ? `/apis/${group}/${group === 'skillwave.dev' ? 'v1alpha1' : 'v1'}` : '/api/v1';
  return `${root}/namespaces/${namespace}/${plural}`;
}

/** Tries once more, since a kept connection may have been to an API server that is gone. */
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
  return JSON.parse(await readText(`${pathOf(namespace, plural)}/${name}`)) as T;
}

/** As kubectl lists them: without their managed fields. */
export async function readList<T>(namespace: string, plural: string, selector?: string) {
  const list = await readText(pathOf(namespace, plural), selector || undefined);
  return (JSON.parse(list, (key, value) => (key === 'managedFields' ? undefined : value)) as { items: T[] }).items;
}
