// What the rest of the code knows of S3. The implementation is in s3-client.ts, which loads the AWS SDK.
import type { Readable } from 'node:stream';
import { redactUrlUserInfo } from '../../core/text.ts';

/** The objects under one prefix of an S3 bucket. Each call makes one try, and fails with an `S3Error`. */
export interface S3Bucket {
  /** Formatted as `s3://bucket/prefix/`. */
  readonly location: string;
  put(key: string, bytes: Uint8Array, signal: AbortSignal): Promise<void>;
  /** Returns undefined only if S3 itself says that the key is absent. Any other 404 may come from a proxy. */
  get(key: string, signal: AbortSignal, maxBytes: number): Promise<Buffer | undefined>;
  /** Like `get`, but streams the object. */
  open(key: string, signal: AbortSignal): Promise<Readable | undefined>;
  delete(key: string, signal: AbortSignal): Promise<void>;
  /** Returns all the keys that start with `start`. */
  list(start: string, signal: AbortSignal): Promise<string[]>;
}

/** S3 can't be used at the moment. It may be down or misconfigured, and either can be fixed without losing data. */
export class S3Error extends Error {
  override readonly name = 'S3Error';

  /** The message reaches the statuses of runs, so it must not hold the proxy's password. */
  constructor(message: string, options?: ErrorOptions) {
    super(redactUrlUserInfo(message), options);
  }
}

/** Reads the stream to its end, or until it has exceeded `maxBytes`. */
export async function readStreamUpTo(stream: Readable, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    if ((bytes += chunk.length) > maxBytes) break;
  }
  return Buffer.concat(chunks);
}
