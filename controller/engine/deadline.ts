import { formatDuration } from '../../core/clock.ts';
import type { EntryOf } from '../../core/run/entry.ts';
import type { Run } from '../../core/run/run.ts';

export const DEADLINE_EXCEEDED = 'DeadlineExceeded';

/** Ends a run that is past its timeout. */
export function deadlineExceeded({ started }: Run): EntryOf<'Finished'> {
  const timeout = formatDuration(started?.policy?.timeoutMs ?? 0);
  const message = `the run has passed its timeout of ${timeout}. Retry it to go on for as long again, or raise "timeout".`;
  return { kind: 'Finished', phase: 'Failed', cause: { reason: DEADLINE_EXCEEDED, message } };
}
