import { digestOf } from '../../core/digest.ts';
import { hasStatus } from '../kubernetes/api.ts';
import type { Collection } from '../kubernetes/collection.ts';
import type { WorkflowObject } from '../kubernetes/objects.ts';

/** On a Workflow: how far its trace is exported, for whoever leads next. */
export const TRACED = 'skillwave.dev/traced';

export interface Bookmark {
  commits: number;
  /** Of the status when the log was read. While the status is the same, there is nothing to read. */
  mark: string;
}

export function markOf({ status }: WorkflowObject): string {
  return digestOf(JSON.stringify(status ?? {})).slice(0, 12);
}

/** One that came with a copy of another Workflow is none. */
export function bookmarkOf({ metadata }: WorkflowObject): Bookmark | undefined {
  const [uid, commits = '', mark = ''] = metadata.annotations?.[TRACED]?.split('/') ?? [];
  return uid === metadata.uid && /^\d+$/.test(commits) ? { commits: Number(commits), mark } : undefined;
}

/** Does nothing where this very Workflow is gone. */
export async function writeBookmark(
  workflows: Collection<WorkflowObject>,
  { metadata: { namespace, name, uid } }: WorkflowObject,
  { commits, mark }: Bookmark,
  signal: AbortSignal,
): Promise<void> {
  const path = `${workflows.in(namespace).path}/${name}`;
  const body = { metadata: { uid, annotations: { [TRACED]: `${uid}/${commits}/${mark}` } } };
  const headers = { 'content-type': 'application/merge-patch+json' };
  await workflows.api.call({ method: 'PATCH', path, body, headers, signal }).catch((error: unknown) => {
    if (!hasStatus(error, 404, 409)) throw error;
  });
}
