import pLimit from 'p-limit';
import { customKinds } from '../../core/api/crds/kinds.ts';
import { API_GROUP, buildOwnedMetadata, labelKeys } from '../../core/api/labels.ts';
import { sha256Hex } from '../../core/digest.ts';
import { KiB } from '../../core/limits.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import type { BlobStore, BlobUse, PrunableStore } from '../../engine/store.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { ResourceClient } from '../../kube/resource-client.ts';
import { withActivityTracking, type ActivityTracker } from '../crashes/activity.ts';
import { estimateEtcdBytes, ObjectSizes, readSizeAnnotation, annotateSize, type StorageMeter } from './object-size.ts';
import { createS3RelayClient } from './s3-relay.ts';
import { EncryptedBlobs, ENCRYPTION_KEY_BLOB, type S3RunStore } from './s3-run-store.ts';

const SEQUENCE_LABEL = `${API_GROUP}/sequence`;

type RecordObject = { metadata: { name: string } & Record<string, unknown>; spec: object };
const measure = (object: RecordObject): [string, number] => [object.metadata.name, estimateEtcdBytes(object)];

interface StoreOptions {
  /** Receives the run's total size, first from `list` and then on each write. */
  meter?: StorageMeter;
  /** The controller's S3 store for new payloads, or `off`. Other clients omit it, and read S3 through the relay. */
  s3?: S3RunStore | 'off';
}

/** What the controller needs to open the store of any run. */
export interface RunStoreContext {
  api: KubeClient;
  storage: { s3?: S3RunStore };
  activity?: ActivityTracker;
}

/** Opens a run's store for the controller, which reaches S3 directly and tracks each call for crash attribution. */
export function openRunStore(context: RunStoreContext, run: RunRef, meter?: StorageMeter): PrunableStore {
  const { api, storage, activity } = context;
  return withActivityTracking(activity, run.uid, createKubernetesStore(api, run, { meter, s3: storage.s3 ?? 'off' }));
}

/** Stores a run's log as `RunRecord` objects, named by its UID so that a later run of the same name shares none. */
export function createKubernetesStore(api: KubeClient, run: RunRef, options: StoreOptions = {}): PrunableStore {
  const { meter, s3 } = options;
  const records = new ResourceClient(api, customKinds.records, run.namespace);
  const owned = buildOwnedMetadata(run);
  const runSelector = `${labelKeys.run}=${run.uid}`;
  const sizes = new ObjectSizes(meter);
  const chunkedBlobs = new ChunkedBlobs(api, run, sizes);
  const encryptedBlobs = new EncryptedBlobs(run, chunkedBlobs, s3 ?? createS3RelayClient(api));
  const toRecordName = (sequence: number): string => `${run.uid}-${String(sequence).padStart(6, '0')}`;
  const toRecordObject = (sequence: number, record: string): RecordObject => ({
    metadata: { name: toRecordName(sequence), ...owned, labels: { ...owned.labels, [SEQUENCE_LABEL]: `${sequence}` } },
    spec: { runUid: run.uid, sequence, record },
  });
  return {
    async create(sequence, record, signal) {
      const object = toRecordObject(sequence, record);
      sizes.add([measure(object)]);
      return (await records.createIfAbsent(object, signal)) ? 'created' : 'exists';
    },
    read: async (sequence, signal) => (await records.get(toRecordName(sequence), signal))?.spec.record,
    async list(signal) {
      const [{ items }, blobSizes] = await Promise.all([
        records.list({ labelSelector: runSelector }, signal),
        meter && chunkedBlobs.listSizes(signal),
      ]);
      const specs = items.map(({ spec }) => spec).sort((a, b) => a.sequence - b.sequence);
      if (blobSizes) {
        const recordSizes = specs.map(({ sequence, record }) => measure(toRecordObject(sequence, record)));
        sizes.add([...recordSizes, ...blobSizes]);
      }
      return specs.map(({ record }) => record);
    },
    blobs: {
      put: (name, bytes, signal, use) =>
        use === 'payload' && encryptedBlobs.isWritable
          ? encryptedBlobs.put(name, bytes, signal)
          : chunkedBlobs.put(name, bytes, signal, use),
      get: async (...request) => (await chunkedBlobs.get(...request)) ?? encryptedBlobs.get(...request),
    },
    async prune(through, kept, signal) {
      await records.deleteAll(`${runSelector},${SEQUENCE_LABEL}>0,${SEQUENCE_LABEL}<${through + 1}`, signal);
      await chunkedBlobs.deleteExcept(new Set([...kept, ENCRYPTION_KEY_BLOB]), signal);
      await encryptedBlobs.deleteExcept(kept, signal);
    },
  };
}

/** This takes two requests, whereas the Kubernetes garbage collector deletes about 20 objects a second. */
export async function deleteRunLog(api: KubeClient, run: Omit<RunRef, 'name'>, signal: AbortSignal): Promise<void> {
  const selector = `${labelKeys.run}=${run.uid}`;
  await new ResourceClient(api, customKinds.blobs, run.namespace).deleteAll(selector, signal);
  await new ResourceClient(api, customKinds.records, run.namespace).deleteAll(selector, signal);
}

const CHUNK_BYTES = 512 * KiB;

type BlobObject = NonNullable<typeof customKinds.blobs.object>;

/** Stores a run's blobs as `RunBlob` objects, one per chunk. */
class ChunkedBlobs implements BlobStore {
  readonly #objects: ResourceClient<BlobObject>;
  readonly #run: RunRef;
  readonly #sizes: ObjectSizes;

  constructor(api: KubeClient, run: RunRef, sizes: ObjectSizes) {
    this.#objects = new ResourceClient(api, customKinds.blobs, run.namespace);
    this.#run = run;
    this.#sizes = sizes;
  }

  /** A payload is admitted in full before any write. The first chunk commits the blob, so it is written last. */
  async put(blob: string, bytes: Uint8Array, signal: AbortSignal, use: BlobUse): Promise<void> {
    const run = this.#run;
    const count = Math.ceil(bytes.length / CHUNK_BYTES);
    const packing = count > 1 ? sha256Hex(bytes).slice(0, 16) : undefined;
    const spec = { runUid: run.uid, pieces: count, packing, data: '' };
    const chunks = Array.from({ length: count }, (_, chunk) => {
      const metadata = { name: this.#toChunkName(blob, chunk, packing), ...buildOwnedMetadata(run) };
      const content = bytes.subarray(chunk * CHUNK_BYTES, (chunk + 1) * CHUNK_BYTES);
      return { metadata, content, size: estimateEtcdBytes({ metadata, spec }) + 4 * Math.ceil(content.length / 3) };
    });
    const sizes = chunks.map(({ metadata, size }) => [metadata.name, size] as const);
    if (use === 'payload') this.#sizes.admitAndAdd(sizes);
    else this.#sizes.add(sizes);

    for (const { metadata, content, size } of chunks.toReversed()) {
      const object = { metadata, spec: { ...spec, data: Buffer.from(content).toString('base64') } };
      await this.#objects.create(annotateSize(object, size), signal);
    }
  }

  async get(blob: string, signal: AbortSignal, maxBytes: number): Promise<Uint8Array | undefined> {
    const first = await this.#objects.get(this.#toChunkName(blob, 0), signal);
    if (!first) return undefined;
    const { pieces, packing, data } = first.spec;
    const found = [Buffer.from(data, 'base64')];
    while (found.length < pieces && found.length * CHUNK_BYTES <= maxBytes) {
      const chunk = await this.#objects.get(this.#toChunkName(blob, found.length, packing), signal);
      if (!chunk) return undefined;
      found.push(Buffer.from(chunk.spec.data, 'base64'));
    }
    return Buffer.concat(found);
  }

  /** Lists the name and size of each chunk, without fetching content. */
  async listSizes(signal: AbortSignal): Promise<[string, number][]> {
    return (await this.#list(signal)).map((chunk) => [chunk.metadata.name, readSizeAnnotation(chunk)]);
  }

  async deleteExcept(kept: ReadonlySet<string>, signal: AbortSignal): Promise<void> {
    const names = (await this.#list(signal)).map(({ metadata }) => metadata.name);
    const unused = names.filter((name) => !kept.has(name.slice(this.#run.uid.length + 1, name.lastIndexOf('-'))));
    await pLimit(8).map(unused, (name) => this.#objects.delete(name, signal));
  }

  async #list(signal: AbortSignal): Promise<KubeObject[]> {
    const labelSelector = `${labelKeys.run}=${this.#run.uid}`;
    return (await this.#objects.list({ labelSelector, metadataOnly: true }, signal)).items;
  }

  /** zlib's output for the same text differs between releases and CPUs, so two writers' chunks must never be mixed. */
  #toChunkName(blob: string, chunk: number, packing?: string): string {
    return `${this.#run.uid}-${blob}-${chunk === 0 ? 0 : `${packing}.${chunk}`}`;
  }
}
