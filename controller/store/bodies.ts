import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { digestOf } from '../../core/digest.ts';
import { firstBytes } from '../../core/input/text.ts';
import { KiB } from '../../core/limits.ts';
import type { Body } from '../../core/run/entry.ts';
import { LastingStoreError } from './store.ts';
import type { Blobs } from './store.ts';

const INLINE_BYTES = 16 * KiB;

const nameOf = (content: string | Uint8Array): string => digestOf(content).slice(0, 32);

/** Keeps short text as it is, and writes longer text to a blob. */
export async function storeBody(
  blobs: Blobs,
  text: string,
  signal: AbortSignal,
  inlineBytes = INLINE_BYTES,
): Promise<Body> {
  const bytes = Buffer.byteLength(text);
  if (bytes <= inlineBytes) return { text };
  const blob = nameOf(text);
  await blobs.put(blob, await promisify(gzip)(text), signal);
  return { blob, bytes, start: firstBytes(text, KiB) };
}

export async function readBody(blobs: Blobs, body: Body, signal: AbortSignal): Promise<string> {
  if ('text' in body) return body.text;
  const packed = await blobs.get(body.blob, signal);
  const content = packed && (await promisify(gunzip)(packed, { maxOutputLength: body.bytes }).catch(() => undefined));
  if (!content || nameOf(content) !== body.blob) {
    throw new LastingStoreError(`the run's blob ${body.blob} is ${packed ? 'damaged' : 'missing'}`);
  }
  return content.toString();
}
