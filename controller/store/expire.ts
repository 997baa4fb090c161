import { z } from 'zod';
import { bodySchema } from '../../core/run/entry.ts';
import type { Body, Commit, Entry } from '../../core/run/entry.ts';
import { remnantOf } from '../../core/run/expired.ts';
import { fold } from '../../core/run/fold.ts';
import { LogReader } from './reader.ts';
import { ARCHIVE, archivedThrough, encodeArchive } from './record.ts';
import { LastingStoreError } from './store.ts';
import type { PrunableStore, Store } from './store.ts';

/**
 * The first half of expiry: writes a succeeded run's log anew, as one record without the checkpoints' text.
 * Creating that record is the commit. It deletes nothing, and gives false for a run that has not succeeded.
 */
export async function archiveLog(store: Store, signal: AbortSignal): Promise<boolean> {
  if ((await store.read(ARCHIVE, signal)) !== undefined) return true;
  const reader = new LogReader(store, signal);
  const commits = await reader.readOn();
  if (fold(commits).finished?.phase !== 'Succeeded') return false;
  const kept: Commit[] = [];
  for (const { at, entries } of commits) {
    const thinned: Entry[] = [];
    for (const entry of entries) thinned.push(await withoutTranscript(entry, reader));
    kept.push({ at, entries: thinned });
  }
  await store.create(ARCHIVE, await encodeArchive(kept, store.blobs, signal), signal);
  return true;
}

async function withoutTranscript(entry: Entry, reader: LogReader): Promise<Entry> {
  if (entry.kind === 'Checkpointed') return { ...entry, body: await expired(entry.body, reader) };
  if (entry.kind !== 'Succeeded' || !entry.reused?.prompt) return entry;
  return { ...entry, reused: { ...entry.reused, prompt: await expired(entry.reused.prompt, reader) } };
}

async function expired(checkpoint: Body, reader: LogReader): Promise<Body> {
  // A checkpoint that is lost already must not keep the others from expiring.
  const text = await reader.text(checkpoint).catch((error: unknown) => {
    if (error instanceof LastingStoreError) return undefined;
    throw error;
  });
  return { text: remnantOf(text) };
}

/** The second half: deletes what the archive has replaced. The archive must be `PRUNE_AFTER_MS` old, for the fence's sake. */
export async function pruneLog(store: PrunableStore, signal: AbortSignal): Promise<void> {
  const archive = await store.read(ARCHIVE, signal);
  if (archive === undefined) throw new Error("the run's log has no archive");
  // Whatever is read on the way to the commits is needed, as is whatever they name.
  const kept = new Set<string>();
  const noting: Store = {
    create: (...request) => store.create(...request),
    read: (...request) => store.read(...request),
    list: (...request) => store.list(...request),
    blobs: {
      put: (...request) => store.blobs.put(...request),
      get: (name, ...request) => (kept.add(name), store.blobs.get(name, ...request)),
    },
  };
  for (const { entries } of await new LogReader(noting, signal).readOn()) noteBlobs(entries, kept);
  await store.prune(archivedThrough(archive), kept, signal);
}

const blobSchema = z.object({ blob: z.string() });

/** It looks at every field, so that a kind of entry that is added later loses nothing. */
function noteBlobs(value: unknown, names: Set<string>): void {
  if (typeof value !== 'object' || value === null) return;
  if ('blob' in value && bodySchema.safeParse(value).success) names.add(blobSchema.parse(value).blob);
  for (const inner of Object.values(value)) noteBlobs(inner, names);
}
