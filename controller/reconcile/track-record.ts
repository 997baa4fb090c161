import { byText } from '../../core/catalog/catalog.ts';
import { RECORD_RUNS, trackRecordOf } from '../../core/retro/track-record.ts';
import type { EntryOf } from '../../core/run/entry.ts';
import { hasEnded } from '../../core/run/summary.ts';
import type { WorkflowObject } from '../kubernetes/objects.ts';

type Started = EntryOf<'Started'>;

/**
 * The first entry of a run with a goal, with what did well in the latest of these Workflows: those of its namespace, as
 * the watch has them. It reads their statuses and no log. Any other entry stays as it is.
 */
export function withTrackRecord(entry: Started, workflows: readonly WorkflowObject[]): Started {
  if (entry.spec.goal === undefined) return entry;
  const latest = workflows
    .flatMap(({ status }) => (status && hasEnded(status.phase) ? status : []))
    .sort((a, b) => byText(b.completionTime ?? '', a.completionTime ?? ''))
    .slice(0, RECORD_RUNS);
  return { ...entry, trackRecord: trackRecordOf(latest.flatMap(({ fingerprints = [] }) => fingerprints)) };
}
