// Converts records of versions 1 and 2, which have the same names, to the current version. This is the only file that
// knows the old names. It works on parsed JSON before validation, and passes anything malformed through for the schema
// to reject. Stored records are never rewritten, so one log may hold records of several versions.
import type { RunEvent } from '../../core/run/events.ts';

const RENAMED_KINDS = new Map<unknown, RunEvent['kind']>([
  ['TookOver', 'LeaderChanged'],
  ['Held', 'SchedulingPaused'],
  ['Cleared', 'ConditionMet'],
  ['Compared', 'ReuseMissed'],
  ['HeldUp', 'StartBlocked'],
  ['Hired', 'WorkerRequested'],
  ['Released', 'WorkerReleased'],
  ['Reserved', 'ModelCallReserved'],
  ['Noted', 'AttemptUpdated'],
  ['Parked', 'StepSuspended'],
  ['Commanded', 'CommandReceived'],
]);

/** Pairs of old and new field names, by the event's old kind. */
const RENAMED_FIELDS = new Map<unknown, Record<string, string>>([
  ['Released', { gone: 'lost' }],
  ['Noted', { trouble: 'problem' }],
  ['Checkpointed', { body: 'payload', vitals: 'stats' }],
]);

/** Migrates a record or an archive. If its content is in a blob, that is migrated separately once it is read. */
export function migrateRecord(record: unknown): unknown {
  const isArchive = isObject(record) && 'commits' in record;
  return isArchive ? { ...record, commits: migrateCommits(record.commits) } : migrateCommit(record);
}

export function migrateCommits(commits: unknown): unknown {
  return Array.isArray(commits) ? commits.map(migrateCommit) : commits;
}

export function migrateEvents(events: unknown): unknown {
  return Array.isArray(events) ? events.map(migrateEvent) : events;
}

export function migrateEventKind(kind: unknown): unknown {
  return RENAMED_KINDS.get(kind) ?? kind;
}

function migrateCommit(commit: unknown): unknown {
  if (!isObject(commit)) return commit;
  const { entries, ...rest } = commit;
  return { ...rest, events: migrateEvents(entries) };
}

function migrateEvent(event: unknown): unknown {
  if (!isObject(event)) return event;
  const migrated: Record<string, unknown> = { ...event, kind: migrateEventKind(event.kind) };
  for (const [from, to] of Object.entries(RENAMED_FIELDS.get(event.kind) ?? {})) {
    if (!(from in event)) continue;
    migrated[to] = event[from];
    delete migrated[from];
  }
  return migrated;
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
