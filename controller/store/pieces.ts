import pLimit from 'p-limit';
import { KiB } from '../../core/limits.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import type { Api } from '../kubernetes/api.ts';
import { Collection } from '../kubernetes/collection.ts';
import { labels, ownedBy, runLabels } from '../kubernetes/names.ts';
import { kinds } from '../kubernetes/objects.ts';
import type { KubeObject } from '../kubernetes/objects.ts';
import type { Blobs, BlobUse } from './store.ts';
import { weigh, weightOf, withWeight } from './weight.ts';
import type { Tally } from './weight.ts';

const PIECE_BYTES = 512 * KiB;

type BlobObject = NonNullable<typeof kinds.blobs.object>;

/** A run's blobs as `RunBlob` objects, each a piece of one. */
export class Pieces implements Blobs {
  readonly #objects: Collection<BlobObject>;
  readonly #run: RunRef;
  readonly #tally: Tally;

  constructor(api: Api, run: RunRef, tally: Tally) {
    this.#objects = new Collection(api, kinds.blobs, run.namespace);
    this.#run = run;
    this.#tally = tally;
  }

  /** A body is weighed whole before its first piece is written. */
  async put(blob: string, bytes: Uint8Array, signal: AbortSignal, use: BlobUse): Promise<void> {
    const run = this.#run;
    const pieces = Array.from({ length: Math.ceil(bytes.length / PIECE_BYTES) }, (_, piece) => ({
      metadata: { name: this.#nameOf(blob, piece), labels: runLabels(run), ownerReferences: ownedBy(run) },
      content: bytes.subarray(piece * PIECE_BYTES, (piece + 1) * PIECE_BYTES),
    }));
    const spec = { runUid: run.uid, pieces: pieces.length, data: '' };
    const weights = new Map(
      pieces.map(({ metadata, content }) => [
        metadata.name,
        weigh({ metadata, spec }) + 4 * Math.ceil(content.length / 3),
      ]),
    );
    if (use === 'body') this.#tally.request(weights);
    else this.#tally.add(weights);
    for (const { metadata, content } of pieces) {
      const object = { metadata, spec: { ...spec, data: Buffer.from(content).toString('base64') } };
      await this.#objects.create(withWeight(object, weights.get(metadata.name)), signal);
    }
  }

  async get(blob: string, signal: AbortSignal, mostBytes: number): Promise<Uint8Array | undefined> {
    const found: Buffer[] = [];
    for (let pieces = 1; found.length < pieces && found.length * PIECE_BYTES <= mostBytes;) {
      const piece = await this.#objects.get(this.#nameOf(blob, found.length), signal);
      if (!piece) return undefined;
      pieces = piece.spec.pieces;
      found.push(Buffer.from(piece.spec.data, 'base64'));
    }
    return Buffer.concat(found);
  }

  /** The name and weight of each piece. No content is fetched. */
  async weights(signal: AbortSignal): Promise<[string, number][]> {
    return (await this.#list(signal)).map((piece) => [piece.metadata.name, weightOf(piece)]);
  }

  async deleteBut(kept: ReadonlySet<string>, signal: AbortSignal): Promise<void> {
    const names = (await this.#list(signal)).map(({ metadata }) => metadata.name);
    const doomed = names.filter((name) => !kept.has(name.slice(this.#run.uid.length + 1, name.lastIndexOf('-'))));
    await pLimit(8).map(doomed, (name) => this.#objects.delete(name, signal));
  }

  async #list(signal: AbortSignal): Promise<KubeObject[]> {
    return (await this.#objects.list({ labelSelector: `${labels.run}=${this.#run.uid}`, metadataOnly: true }, signal))
      .items;
  }

  #nameOf(blob: string, piece: number): string {
    return `${this.#run.uid}-${blob}-${piece}`;
  }
}
