import { hasStatus } from '../kubernetes/api.ts';
import type { Api } from '../kubernetes/api.ts';
import { acceptOnlyMetadata, Collection } from '../kubernetes/collection.ts';
import { labels } from '../kubernetes/names.ts';
import { kinds } from '../kubernetes/objects.ts';
import type { Kind, KubeObject, WorkflowObject } from '../kubernetes/objects.ts';
import type { RunId } from '../store/s3/depot.ts';

/** The API server leaves out the objects of this many runs, the largest. More would make the request too long. */
const LEFT_OUT = 400;

/** The runs that have records or blobs, but for some that are known to be alive. It fetches metadata alone. */
export async function storedRuns(
  api: Api,
  namespace: string | undefined,
  alive: readonly WorkflowObject[],
  signal: AbortSignal,
): Promise<RunId[]> {
  const bytesOf = ({ status }: WorkflowObject): number => status?.storage?.bytes ?? 0;
  const largest = alive.toSorted((a, b) => bytesOf(b) - bytesOf(a)).slice(0, LEFT_OUT);
  const others =
    largest.length > 0 ? `,${labels.run} notin (${largest.map(({ metadata }) => metadata.uid).join()})` : '';
  const runs = new Map<string, RunId>();
  for (const kind of [kinds.records, kinds.blobs] as Kind<KubeObject>[]) {
    for await (const { metadata } of metadataOf(new Collection(api, kind, namespace), labels.run + others, signal)) {
      const uid = metadata.labels?.[labels.run];
      if (uid) runs.set(`${metadata.namespace}/${uid}`, { namespace: metadata.namespace, uid });
    }
  }
  return [...runs.values()];
}

/** Those whose Workflow is gone. The API server is asked, as a watch may lag. */
export async function orphansAmong(api: Api, runs: readonly RunId[], signal: AbortSignal): Promise<RunId[]> {
  const alive = new Set<string>();
  const read = new Set<string>();
  const note = async (namespace: string): Promise<void> => {
    const workflows = new Collection(api, kinds.workflows, namespace);
    for await (const { metadata } of metadataOf(workflows, undefined, signal)) alive.add(metadata.uid);
    read.add(namespace);
  };
  for (const namespace of new Set(runs.map((run) => run.namespace))) await note(namespace).catch(unlessForbidden);
  return runs.filter(({ namespace, uid }) => read.has(namespace) && !alive.has(uid));
}

/** A namespace that is deleted takes the controller's RoleBinding with it, and its runs' objects too. */
export function unlessForbidden(error: unknown): undefined {
  if (!hasStatus(error, 403)) throw error;
}

/** A page at a time, as there may be hundreds of thousands. */
async function* metadataOf(
  { api, path }: Pick<Collection<KubeObject>, 'api' | 'path'>,
  labelSelector: string | undefined,
  signal: AbortSignal,
): AsyncGenerator<KubeObject> {
  const headers = acceptOnlyMetadata('PartialObjectMetadataList');
  let page: { items: KubeObject[] | null; metadata: { continue?: string } } | undefined;
  do {
    const query = { labelSelector, limit: '500', continue: page?.metadata.continue };
    page = await api.call<NonNullable<typeof page>>({ path, query, headers, signal });
    yield* page.items ?? [];
  } while (page.metadata.continue);
}
