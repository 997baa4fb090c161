import pLimit from 'p-limit';
import { digestOf } from '../../core/digest.ts';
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

  /** A body is weighed whole before any of it is written. Creating the first piece is the commit, so it comes last. */
  async put(blob: string, bytes: Uint8Array, signal: AbortSignal, use: BlobUse): Promise<void> {
    const run = this.#run;
    const count = Math.ceil(bytes.length / PIECE_BYTES);
    const packing = count > 1 ? digestOf(bytes).slice(0, 16) : undefined;
    const spec = { runUid: run.uid, pieces: count, packing, data: '' };
    const pieces = Array.from({ length: count }, (_, piece) => {
      const metadata = {
        name: this.#nameOf(blob, piece, packing),
        labels: runLabels(run),
        ownerReferences: ownedBy(run),
      };
      const content = bytes.subarray(piece * PIECE_BYTES, (piece + 1) * PIECE_BYTES);
      return { metadata, content, weight: weigh({ metadata, spec }) + 4 * Math.ceil(content.length / 3) };
    });
    const weights = pieces.map(({ metadata, weight }) => [metadata.name, weight] as const);
    if (use === 'body') this.#tally.request(weights);
    else this.#tally.add(weights);

    for (const { metadata, content, weight } of pieces.toReversed()) {
      const object = { metadata, spec: { ...spec, data: Buffer.from(content).toString('base64') } };
      await this.#objects.create(withWeight(object, weight), signal);
    }
  }

  async get(blob: string, signal: AbortSignal, mostBytes: number): Promise<Uint8Array | undefined> {
    const first = await this.#objects.get(this.#nameOf(blob, 0), signal);
    if (!first) return undefined;
    const { pieces, packing, data } = first.spec;
    const found = [Buffer.from(data, 'base64')];
    while (found.length < pieces && found.length * PIECE_BYTES <= mostBytes) {
      const piece = await this.#objects.get(this.#nameOf(blob, found.length, packing), signal);
      if (!piece) return undefined;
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

  /** zlib's bytes for one text differ between releases and processors, so two writers' pieces must never be joined. */
  #nameOf(blob: string, piece: number, packing?: string): string {
    return `${this.#run.uid}-${blob}-${piece === 0 ? 0 : `${packing}.${piece}`}`;
  }
}
