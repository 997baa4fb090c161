import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import type { Readable } from 'node:stream';
import { AwsV4Signer } from 'aws4fetch';
import { XMLParser } from 'fast-xml-parser';
import { z } from 'zod';
import { KiB, MiB } from '../../core/limits.ts';
import { getErrorCode, getErrorMessage } from '../../core/parse/diagnostics.ts';

export interface S3BucketSettings {
  /** Empty for that of AWS. */
  endpoint: string;
  bucket: string;
  region: string;
  prefix: string;
  accessKeyId: string;
  secretAccessKey: string;
}

/** S3 can't be used just now. It may be down or set up wrongly, and either can be mended without loss. */
export class S3Error extends Error {
  override readonly name = 'BucketError';
}

const SILENCE_MS = 20_000;

const xml = new XMLParser({ parseTagValue: false, isArray: (name) => name === 'Contents' });
const faultSchema = z.object({ Error: z.object({ Code: z.string(), Message: z.string().optional() }) });
const pageSchema = z.object({
  ListBucketResult: z.object({
    Contents: z.array(z.object({ Key: z.string() })).default([]),
    NextContinuationToken: z.string().optional(),
  }),
});

/** Reads the stream to its end, or until it has passed the limit. */
export async function readStreamUpTo(stream: Readable, mostBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    if ((bytes += chunk.length) > mostBytes) break;
  }
  return Buffer.concat(chunks);
}

/** The objects under one prefix of an S3 bucket. Each call makes one try, and fails with a `BucketError`. */
export class S3Bucket {
  /** As `s3://bucket/prefix/`. */
  readonly location: string;
  readonly #settings: S3BucketSettings;
  readonly #root: string;
  readonly #prefix: string;

  constructor(settings: S3BucketSettings) {
    const { endpoint, bucket, region, prefix } = settings;
    this.#settings = settings;
    this.#prefix = prefix.replace(/^\/+|\/+$/g, '').replace(/.$/, '$&/');
    this.location = `s3://${bucket}/${this.#prefix}`;
    const aws = `s3.${region}.amazonaws.com${region.startsWith('cn-') ? '.cn' : ''}`;
    // A certificate for *.s3… does not cover a bucket with a dot in its name.
    const ofAws = bucket.includes('.') ? `https://${aws}/${bucket}` : `https://${bucket}.${aws}`;
    this.#root = endpoint ? `${endpoint.replace(/\/+$/, '')}/${bucket}` : ofAws;
  }

  async put(key: string, bytes: Uint8Array, signal: AbortSignal): Promise<void> {
    if (!(await this.#call('PUT', this.#urlOf(key), signal, KiB, bytes))) throw this.#fault('NoSuchKey');
  }

  get(key: string, signal: AbortSignal, mostBytes: number): Promise<Buffer | undefined> {
    return this.#call('GET', this.#urlOf(key), signal, mostBytes);
  }

  /** Like `get`, for an object that is passed on without being held. */
  open(key: string, signal: AbortSignal): Promise<IncomingMessage | undefined> {
    return this.#explained(this.#open('GET', this.#urlOf(key), signal));
  }

  async delete(key: string, signal: AbortSignal): Promise<void> {
    await this.#call('DELETE', this.#urlOf(key), signal, KiB);
  }

  /** The keys that start so. */
  async list(start: string, signal: AbortSignal): Promise<string[]> {
    const keys: string[] = [];
    let token: string | undefined;
    do {
      const next = token ? `&continuation-token=${encodeURIComponent(token)}` : '';
      const url = `${this.#root}/?list-type=2&prefix=${encodeURIComponent(this.#prefix + start)}${next}`;
      const page = parsed(pageSchema, await this.#call('GET', url, signal, 16 * MiB))?.ListBucketResult;
      if (!page) throw this.#fault('its answer is no list of objects');
      keys.push(...page.Contents.map(({ Key }) => Key.slice(this.#prefix.length)));
      token = page.NextContinuationToken;
    } while (token);
    return keys;
  }

  #call(
    method: string,
    url: string,
    signal: AbortSignal,
    most: number,
    body?: Uint8Array,
  ): Promise<Buffer | undefined> {
    const opening = this.#open(method, url, signal, body);
    return this.#explained(opening.then((response) => response && readStreamUpTo(response, most)));
  }

  /** Gives nothing only where S3 itself says that the key is absent. Any other 404 may be a proxy's, or for the bucket. */
  async #open(
    method: string,
    url: string,
    signal: AbortSignal,
    body?: Uint8Array,
  ): Promise<IncomingMessage | undefined> {
    const { accessKeyId, secretAccessKey, region } = this.#settings;
    const signed = await new AwsV4Signer({ method, url, accessKeyId, secretAccessKey, region, service: 's3' }).sign();
    const headers = { ...Object.fromEntries(signed.headers), ...(body && { 'content-length': body.length }) };
    const send = signed.url.protocol === 'https:' ? httpsRequest : httpRequest;
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const request = send(signed.url, { method, headers, signal, timeout: SILENCE_MS }, resolve).on('error', reject);
      request.on('timeout', () => request.destroy(new Error('it did not answer in time'))).end(body);
    });
    const status = response.statusCode ?? 0;
    if (status >= 200 && status < 300) return response;
    const fault = parsed(faultSchema, await readStreamUpTo(response, 64 * KiB))?.Error;
    if (fault?.Code === 'NoSuchKey') return undefined;
    throw new Error(`it answered ${[status, fault?.Code, fault?.Message?.slice(0, 200)].filter(Boolean).join(' ')}`);
  }

  async #explained<T>(call: Promise<T>): Promise<T> {
    try {
      return await call;
    } catch (error) {
      throw this.#fault(getErrorMessage(error) || String(getErrorCode(error)));
    }
  }

  #fault(why: string): S3Error {
    return new S3Error(`S3 can't be used at ${this.location}: ${why}`);
  }

  #urlOf(key: string): string {
    return `${this.#root}/${(this.#prefix + key).split('/').map(encodeURIComponent).join('/')}`;
  }
}

function parsed<T>(schema: z.ZodType<T>, document: Buffer | undefined): T | undefined {
  try {
    return schema.parse(xml.parse(document ?? ''));
  } catch {
    return undefined;
  }
}
