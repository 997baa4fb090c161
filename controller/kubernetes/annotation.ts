import { hasStatus } from './api.ts';
import type { Api } from './api.ts';
import { Collection } from './collection.ts';
import { kinds } from './objects.ts';
import type { KubeObject } from './objects.ts';

/** The fields of an annotation that the controller keeps on a Workflow. One that came with a copy of another is none. */
export function readAnnotation({ metadata }: KubeObject, name: string): string[] | undefined {
  const [uid, ...fields] = metadata.annotations?.[name]?.split('/') ?? [];
  return uid === metadata.uid ? fields : undefined;
}

/** Does nothing where this very Workflow is gone. */
export async function writeAnnotation(
  api: Api,
  { metadata: { namespace, name: workflow, uid } }: KubeObject,
  [name, ...fields]: [name: string, ...fields: (string | number)[]],
  signal: AbortSignal,
): Promise<void> {
  const path = `${new Collection(api, kinds.workflows, namespace).path}/${workflow}`;
  const body = { metadata: { uid, annotations: { [name]: [uid, ...fields].join('/') } } };
  const headers = { 'content-type': 'application/merge-patch+json' };
  await api.call({ method: 'PATCH', path, body, headers, signal }).catch((error: unknown) => {
    if (!hasStatus(error, 404, 409)) throw error;
  });
}
