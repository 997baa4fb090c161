import { gunzipSync } from 'node:zlib';
import { listAssignmentTexts, mapAssignmentTexts } from '../../core/run/assignment.ts';
import type { Assignment, DependencyOutput, PreparedAssignment } from '../../core/run/assignment.ts';
import { computeBlobName, maxPackedBytes } from '../../core/run/payload.ts';
import { checkpointSchema } from '../../core/run/transcript.ts';
import type { AssignedText } from '../../proto/assignment.ts';
import { BlobUnavailable } from '../../proto/transport.ts';

/** Enough concurrency to hide latency, while holding little compressed data in memory. */
const MAX_CONCURRENT_DOWNLOADS = 4;

type DownloadedDependency = PreparedAssignment<string | Buffer>['dependencies'][number];
type FetchBlob = (name: string, maxPackedBytes: number) => Promise<Buffer>;

/** Downloads an assignment's blobs and puts their texts in place. Rejects if a blob or a checkpoint is damaged. */
export async function loadAssignment(sent: PreparedAssignment<AssignedText>, fetch: FetchBlob): Promise<Assignment> {
  const blobs = await downloadBlobs(listAssignmentTexts(sent), fetch);
  const resolve = (text: AssignedText): string | Buffer => ('text' in text ? text.text : (blobs.get(text.blob) ?? ''));
  const { dependencies, checkpoints, workspace, ...assignment } = mapAssignmentTexts(sent, resolve);
  return {
    ...assignment,
    dependencies: dependencies.map(withLazyOutput),
    checkpoints: checkpoints.map((json) => checkpointSchema.parse(JSON.parse(json.toString()))),
    workspace: workspace && {
      ...workspace,
      ancestors: workspace.ancestors.map(({ changes, snapshot, ...ancestor }) => ({
        ...ancestor,
        changes: changes?.toString(),
        snapshot: snapshot?.toString(),
      })),
    },
  };
}

/** Keeps an output in UTF-8 and decodes it on each use. As strings, a step's inputs could exceed the worker's heap. */
function withLazyOutput({ output, ...dependency }: DownloadedDependency): DependencyOutput {
  return {
    ...dependency,
    get output() {
      return output.toString();
    },
  };
}

async function downloadBlobs(texts: readonly AssignedText[], fetch: FetchBlob): Promise<Map<string, Buffer>> {
  const queue = new Map(texts.flatMap((text) => ('blob' in text ? [[text.blob, text.bytes]] : []))).entries();
  const blobs = new Map<string, Buffer>();
  const drainQueue = async (): Promise<void> => {
    for (const [name, bytes] of queue) blobs.set(name, unpack(name, bytes, await fetch(name, maxPackedBytes(bytes))));
  };
  await Promise.all(Array.from({ length: MAX_CONCURRENT_DOWNLOADS }, drainQueue));
  return blobs;
}

function unpack(name: string, bytes: number, packed: Buffer): Buffer {
  try {
    // With a chunk size that fits the whole text, zlib never copies it.
    const text = gunzipSync(packed, { maxOutputLength: bytes, chunkSize: Math.max(64, bytes + 1) });
    if (text.length === bytes && computeBlobName(text) === name) return text;
  } catch (cause) {
    throw new BlobUnavailable(`the run's blob ${name} is damaged`, { cause });
  }
  throw new BlobUnavailable(`the run's blob ${name} is damaged`);
}
