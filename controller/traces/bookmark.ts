import { digestOf } from '../../core/digest.ts';
import { readAnnotation } from '../kubernetes/annotation.ts';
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

export function bookmarkOf(workflow: WorkflowObject): Bookmark | undefined {
  const [commits = '', mark = ''] = readAnnotation(workflow, TRACED) ?? [];
  return /^\d+$/.test(commits) ? { commits: Number(commits), mark } : undefined;
}
