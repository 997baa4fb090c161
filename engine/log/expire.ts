import type { Commit, RunEvent } from '../../core/run/events.ts';
import { payloadSchema, type Payload } from '../../core/run/payload.ts';
import { replay } from '../../core/run/replay.ts';
import { expireCheckpoint } from '../../core/run/transcript.ts';
import { type PrunableStore, type Store } from '../store.ts';
import { LogReader } from './log.ts';
import { ARCHIVE_SEQUENCE, encodeArchive, parseArchivedThrough } from './record.ts';

/**
 * The first phase of expiry: rewrites a succeeded run's log as one archive record, without the checkpoints' text.
 * Creating that record is the commit, and nothing is deleted. Returns false if the run has not succeeded.
 */
export async function archiveLog(store: Store, signal: AbortSignal): Promise<boolean> {
  if ((await store.read(ARCHIVE_SEQUENCE, signal)) !== undefined) return true;
  const reader = new LogReader(store, signal);
  const commits = await reader.readNew();
  if (replay(commits).finished?.phase !== 'Succeeded') return false;
  const kept: Commit[] = [];
  for (const { at, events } of commits) {
    const thinned: RunEvent[] = [];
    for (const event of events) thinned.push(await withoutTranscript(event, reader));
    kept.push({ at, events: thinned });
  }
  await store.create(ARCHIVE_SEQUENCE, await encodeArchive(kept, store.blobs, signal), signal);
  return true;
}

async function withoutTranscript(event: RunEvent, reader: LogReader): Promise<RunEvent> {
  if (event.kind === 'Checkpointed') return { ...event, payload: await expirePayload(event.payload, reader) };
  if (event.kind !== 'Succeeded' || !event.reused?.prompt) return event;
  return { ...event, reused: { ...event.reused, prompt: await expirePayload(event.reused.prompt, reader) } };
}

async function expirePayload(checkpoint: Payload, reader: LogReader): Promise<Payload> {
  // A checkpoint that is already missing must not stop the others from expiring.
  return { text: expireCheckpoint(await reader.tryReadPayload(checkpoint)) };
}

/** The second phase: deletes what the archive replaced. Fencing requires the archive to be `PRUNE_AFTER_MS` old. */
export async function pruneLog(store: PrunableStore, signal: AbortSignal): Promise<void> {
  const archive = await store.read(ARCHIVE_SEQUENCE, signal);
  if (archive === undefined) throw new Error("the run's log has no archive");
  // Keep every blob that is read while decoding the commits, and every blob that the commits refer to.
  const kept = new Set<string>();
  const recording: Store = {
    create: (...request) => store.create(...request),
    read: (...request) => store.read(...request),
    list: (...request) => store.list(...request),
    blobs: {
      put: (...request) => store.blobs.put(...request),
      get: (name, ...request) => (kept.add(name), store.blobs.get(name, ...request)),
    },
  };
  for (const { events } of await new LogReader(recording, signal).readNew()) collectBlobNames(events, kept);
  await store.prune(parseArchivedThrough(archive), kept, signal);
}

/** Walks every field, so that the blobs of event kinds added later are kept too. */
function collectBlobNames(value: unknown, names: Set<string>): void {
  if (typeof value !== 'object' || value === null) return;
  if ('blob' in value && payloadSchema.safeParse(value).success) names.add(String(value.blob));
  for (const inner of Object.values(value)) collectBlobNames(inner, names);
}
