import type { RunRef } from '../../core/run/worker-settings.ts';
import type { Api } from '../kubernetes/api.ts';
import { Collection } from '../kubernetes/collection.ts';
import { GROUP, labels, ownedBy, runLabels } from '../kubernetes/names.ts';
import { kinds } from '../kubernetes/objects.ts';
import { Pieces } from './pieces.ts';
import { relayed } from './s3/relay.ts';
import type { Depot } from './s3/depot.ts';
import { KEY_BLOB, Vault } from './s3/vault.ts';
import type { PrunableStore } from './store.ts';
import { Tally, weigh } from './weight.ts';
import type { Meter } from './weight.ts';

const SEQUENCE = `${GROUP}/sequence`;

export interface KubernetesStoreOptions {
  /** Told first by `list`, of all that the run has. */
  meter?: Meter;
  /**
   * The controller's way to S3, where new bodies then go, or `off` for a controller that has none.
   * Anyone else reads what is in S3 through the controller's relay.
   */
  depot?: Depot | 'off';
}

/** A run's log as `RunRecord` objects. They are named by the run's UID, so a later run of its name shares none. */
export function kubernetesStore(api: Api, run: RunRef, { meter, depot }: KubernetesStoreOptions = {}): PrunableStore {
  const records = new Collection(api, kinds.records, run.namespace);
  const ofRun = `${labels.run}=${run.uid}`;
  const tally = new Tally(meter);
  const pieces = new Pieces(api, run, tally);
  const vault = new Vault(run, pieces, depot ?? relayed(api));
  const nameOf = (sequence: number): string => `${run.uid}-${String(sequence).padStart(6, '0')}`;
  const objectOf = (sequence: number, record: string): object => ({
    metadata: {
      name: nameOf(sequence),
      labels: { ...runLabels(run), [SEQUENCE]: String(sequence) },
      ownerReferences: ownedBy(run),
    },
    spec: { runUid: run.uid, sequence, record },
  });
  return {
    async create(sequence, record, signal) {
      const object = objectOf(sequence, record);
      tally.add([[nameOf(sequence), weigh(object)]]);
      return (await records.insert(object, signal)) ? 'created' : 'exists';
    },
    read: async (sequence, signal) => (await records.get(nameOf(sequence), signal))?.spec.record,
    async list(signal) {
      const [{ items }, ofBlobs] = await Promise.all([
        records.list({ labelSelector: ofRun }, signal),
        meter && pieces.weights(signal),
      ]);
      const specs = items.map(({ spec }) => spec).sort((a, b) => a.sequence - b.sequence);
      if (ofBlobs) {
        const ofRecords = specs.map(
          ({ sequence, record }) => [nameOf(sequence), weigh(objectOf(sequence, record))] as const,
        );
        tally.add([...ofRecords, ...ofBlobs]);
      }
      return specs.map(({ record }) => record);
    },
    blobs: {
      put: (name, bytes, signal, use) =>
        use === 'body' && vault.isWritable ? vault.put(name, bytes, signal) : pieces.put(name, bytes, signal, use),
      get: async (...request) => (await pieces.get(...request)) ?? vault.get(...request),
    },
    async prune(through, kept, signal) {
      await records.deleteAll(`${ofRun},${SEQUENCE}>0,${SEQUENCE}<${through + 1}`, signal);
      await pieces.deleteBut(new Set([...kept, KEY_BLOB]), signal);
      await vault.deleteBut(kept, signal);
    },
  };
}

/** Two requests, where the garbage collector would take a second for every 20 objects. */
export async function deleteLog(api: Api, run: Omit<RunRef, 'name'>, signal: AbortSignal): Promise<void> {
  const selector = `${labels.run}=${run.uid}`;
  await new Collection(api, kinds.blobs, run.namespace).deleteAll(selector, signal);
  await new Collection(api, kinds.records, run.namespace).deleteAll(selector, signal);
}
