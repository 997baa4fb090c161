import { gunzipSync } from 'node:zlib';
import { putText } from '../../core/run/assignment.ts';
import { blobName, packedAtMost } from '../../core/run/blob.ts';
import { BlobUnavailable } from '../../proto/blobs.ts';
import type { Downloads } from '../../proto/blobs.ts';
import type { AssignedBlob } from '../../proto/generated/skillwave/v1/worker.ts';

/** So many requests at once hide the time of each, and hold little that is not unpacked yet. */
const AT_ONCE = 4;

/** The texts that an assignment left out. Throws `BlobUnavailable`. */
export async function fetchInputs(blobs: readonly AssignedBlob[], downloads: Downloads): Promise<Buffer[]> {
  const texts: Buffer[] = [];
  const queue = blobs.entries();
  const fetchNext = async (): Promise<void> => {
    for (const [at, blob] of queue)
      texts[at] = unpack(blob, await downloads.fetch(blob.name, packedAtMost(blob.bytes)));
  };
  await Promise.all(Array.from({ length: AT_ONCE }, fetchNext));
  return texts;
}

/**
 * Puts a fetched text into its assignment. A dependency's output stays UTF-8, and is decoded at each use:
 * as strings, the outputs of one step could take twice their limit, which is more than a worker's heap.
 */
export function putInput(assignment: object, { path }: AssignedBlob, text: Buffer): void {
  if (path[0] !== 'dependencies') return putText(assignment, path, text.toString());
  const dependency = path.slice(0, -1).reduce<object>((owner, key) => Reflect.get(owner, key) as object, assignment);
  Object.defineProperty(dependency, 'output', { enumerable: true, get: () => text.toString() });
}

function unpack({ name, bytes }: AssignedBlob, packed: Buffer): Buffer {
  try {
    // With room for all of it in one chunk, the text is never copied.
    const text = gunzipSync(packed, { maxOutputLength: bytes, chunkSize: Math.max(64, bytes + 1) });
    if (text.length === bytes && blobName(text) === name) return text;
  } catch (cause) {
    throw new BlobUnavailable(`the run's blob ${name} is damaged`, { cause });
  }
  throw new BlobUnavailable(`the run's blob ${name} is damaged`);
}
