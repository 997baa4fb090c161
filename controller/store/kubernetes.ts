import { KiB } from '../../core/limits.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import type { Api } from '../kubernetes/api.ts';
import { Collection } from '../kubernetes/collection.ts';
import { labels, ownedBy, runLabels } from '../kubernetes/names.ts';
import { kinds } from '../kubernetes/objects.ts';
import type { Blobs, Store } from './store.ts';

const PIECE_BYTES = 512 * KiB;

function metadataOf(run: RunRef, name: string): object {
  return { name, labels: runLabels(run), ownerReferences: ownedBy(run) };
}

/** A run's log as `RunRecord` objects. They are named by the run's UID, so a later run of its name shares none. */
export function kubernetesStore(api: Api, run: RunRef): Store {
  const records = new Collection(api, kinds.records, run.namespace);
  const nameOf = (sequence: number): string => `${run.uid}-${String(sequence).padStart(6, '0')}`;
  return {
    async create(sequence, record, signal) {
      const object = { metadata: metadataOf(run, nameOf(sequence)), spec: { runUid: run.uid, sequence, record } };
      return (await records.create(object, signal)) ? 'created' : 'exists';
    },
    read: async (sequence, signal) => (await records.get(nameOf(sequence), signal))?.spec.record,
    async list(signal) {
      const { items } = await records.list({ labelSelector: `${labels.run}=${run.uid}` }, signal);
      return items.sort((a, b) => a.spec.sequence - b.spec.sequence).map(({ spec }) => spec.record);
    },
    blobs: kubernetesBlobs(api, run),
  };
}

function kubernetesBlobs(api: Api, run: RunRef): Blobs {
  const blobs = new Collection(api, kinds.blobs, run.namespace);
  const nameOf = (blob: string, piece: number): string => `${run.uid}-${blob}-${piece}`;
  return {
    async put(blob, bytes, signal) {
      const pieces = Math.ceil(bytes.length / PIECE_BYTES);
      for (let piece = 0; piece < pieces; piece++) {
        const data = Buffer.from(bytes.subarray(piece * PIECE_BYTES, (piece + 1) * PIECE_BYTES)).toString('base64');
        await blobs.create(
          { metadata: metadataOf(run, nameOf(blob, piece)), spec: { runUid: run.uid, pieces, data } },
          signal,
        );
      }
    },
    async get(blob, signal) {
      const found: Buffer[] = [];
      for (let pieces = 1; found.length < pieces;) {
        const piece = await blobs.get(nameOf(blob, found.length), signal);
        if (!piece) return undefined;
        pieces = piece.spec.pieces;
        found.push(Buffer.from(piece.spec.data, 'base64'));
      }
      return Buffer.concat(found);
    },
  };
}

/** Two requests, where the garbage collector would take a second for every 20 objects. */
export async function deleteLog(api: Api, run: RunRef, signal: AbortSignal): Promise<void> {
  const selector = `${labels.run}=${run.uid}`;
  await new Collection(api, kinds.blobs, run.namespace).deleteAll(selector, signal);
  await new Collection(api, kinds.records, run.namespace).deleteAll(selector, signal);
}
