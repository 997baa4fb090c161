// Load this file only with `import()`. The AWS SDK is large, and only a controller that uses S3 needs it.
import http from 'node:http';
import https from 'node:https';
import type { Readable } from 'node:stream';
import {
  DeleteObjectCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  S3Client,
  S3ServiceException,
} from '@aws-sdk/client-s3';
import { MiB } from '../../core/limits.ts';
import { getErrorCode, getErrorMessage } from '../../core/parse/diagnostics.ts';
import { getField, isRecord } from '../../core/parse/json.ts';
import { readStreamUpTo, S3Error, type S3Bucket } from './s3-bucket.ts';

export interface S3ClientSettings {
  /** Empty for AWS. */
  endpoint: string;
  bucket: string;
  region: string;
  prefix: string;
  /** If absent, the SDK's default chain finds credentials, for example through IRSA or EKS Pod Identity. */
  credentials?: { accessKeyId: string; secretAccessKey: string };
}

const IDLE_TIMEOUT_MS = 20_000;

/** The limit for a page of keys or an error document, which the SDK reads whole. */
const MAX_DOCUMENT_BYTES = 16 * MiB;

const CREDENTIALS_ADVICE =
  "Set storage.s3.secret, or give the controller's ServiceAccount an IAM role with IRSA or EKS Pod Identity.";

/** An S3Bucket on AWS or on a compatible server. */
export class AwsS3Bucket implements S3Bucket {
  readonly location: string;
  readonly #client: S3Client;
  readonly #bucket: string;
  readonly #prefix: string;

  constructor(settings: S3ClientSettings, idleTimeoutMs = IDLE_TIMEOUT_MS) {
    this.#client = createClient(settings, idleTimeoutMs);
    this.#bucket = settings.bucket;
    this.#prefix = settings.prefix.replace(/^\/+|\/+$/g, '').replace(/.$/, '$&/');
    this.location = `s3://${this.#bucket}/${this.#prefix}`;
  }

  async put(key: string, bytes: Uint8Array, abortSignal: AbortSignal): Promise<void> {
    const command = new PutObjectCommand({ ...this.#locate(key), Body: bytes });
    await this.#call(abortSignal, () => this.#client.send(command, { abortSignal }));
  }

  get(key: string, signal: AbortSignal, maxBytes: number): Promise<Buffer | undefined> {
    return this.#call(signal, async () => {
      const body = await this.#getBody(key, signal);
      return body && readStreamUpTo(body, maxBytes);
    });
  }

  open(key: string, signal: AbortSignal): Promise<Readable | undefined> {
    return this.#call(signal, () => this.#getBody(key, signal));
  }

  async delete(key: string, abortSignal: AbortSignal): Promise<void> {
    const command = new DeleteObjectCommand(this.#locate(key));
    await this.#call(abortSignal, () => this.#client.send(command, { abortSignal }).catch(ignoreNoSuchKey));
  }

  list(start: string, abortSignal: AbortSignal): Promise<string[]> {
    return this.#call(abortSignal, async () => {
      const query = { Bucket: this.#bucket, Prefix: this.#prefix + start };
      const keys: string[] = [];
      let token: string | undefined;
      do {
        const command = new ListObjectsV2Command({ ...query, ContinuationToken: token });
        const page = await this.#client.send(command, { abortSignal });
        // The SDK reads any XML or an empty body, such as a proxy's, as an empty listing.
        if ((page.Name ?? page.IsTruncated ?? page.KeyCount ?? page.Contents) === undefined) {
          throw new Error('its response is not a list of objects');
        }
        keys.push(...(page.Contents ?? []).flatMap(({ Key }) => Key?.slice(this.#prefix.length) ?? []));
        token = page.NextContinuationToken;
      } while (token);
      return keys;
    });
  }

  async #getBody(key: string, abortSignal: AbortSignal): Promise<Readable | undefined> {
    const command = new GetObjectCommand(this.#locate(key));
    return (await this.#client.send(command, { abortSignal }).catch(ignoreNoSuchKey))?.Body as Readable | undefined;
  }

  #locate(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.#bucket, Key: this.#prefix + key };
  }

  /** Runs the requests, and turns any error into an S3Error. */
  async #call<T>(signal: AbortSignal, requests: () => Promise<T>): Promise<T> {
    try {
      // A request would load the credentials too, but it would ignore the signal meanwhile.
      await this.#loadCredentials(signal);
      return await requests();
    } catch (error) {
      throw new S3Error(`S3 can't be used at ${this.location}: ${describeError(error)}`);
    }
  }

  /** Fills the SDK's credential cache, and tells an error of STS from one of S3. */
  #loadCredentials(signal: AbortSignal): Promise<unknown> {
    signal.throwIfAborted();
    return new Promise((resolve, reject) => {
      const abort = (): void => reject(signal.reason);
      const fail = (error: unknown): void =>
        reject(new Error(`the controller has no AWS credentials (${describeError(error)}). ${CREDENTIALS_ADVICE}`));
      signal.addEventListener('abort', abort);
      this.#client.config
        .credentials()
        .finally(() => signal.removeEventListener('abort', abort))
        .then(resolve, fail);
    });
  }
}

function createClient({ endpoint, region, credentials }: S3ClientSettings, idleTimeoutMs: number): S3Client {
  const client = new S3Client({
    region,
    // The SDK adds its own fields to the object.
    credentials: credentials && { ...credentials },
    ...(endpoint && { endpoint, forcePathStyle: true }),
    // Callers retry, and report an outage while they do.
    maxAttempts: 1,
    // Many compatible servers reject the SDK's default checksums, and some proxies stall on `Expect: 100-continue`.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    expectContinueHeader: false,
    streamCollector: (stream: Readable) => readStreamUpTo(stream, MAX_DOCUMENT_BYTES),
    // Only Node's global agents follow NODE_USE_ENV_PROXY. The SDK uses this handler for STS too.
    requestHandler: {
      httpAgent: http.globalAgent,
      httpsAgent: https.globalAgent,
      connectionTimeout: idleTimeoutMs,
      socketTimeout: idleTimeoutMs,
    },
  });
  // The SDK rejects a region that is not a DNS label, but a compatible server's may be any string.
  if (endpoint) client.config.region = async () => region;
  // The SDK names each operation in a query parameter, which S3 ignores and a compatible server may reject.
  client.middlewareStack.add(
    (next) => (args) => {
      const query = getField(args.request, 'query');
      if (isRecord(query)) delete query['x-id'];
      return next(args);
    },
    { step: 'build' },
  );
  return client;
}

function ignoreNoSuchKey(error: unknown): undefined {
  if (error instanceof S3ServiceException && error.name === 'NoSuchKey') return undefined;
  throw error;
}

function describeError(error: unknown): string {
  // `$response` is also set if the SDK could not parse the body, such as a proxy's error page.
  const status = getField(getField(error, '$response'), 'statusCode');
  if (typeof status === 'number') {
    const code = getField(error, 'Code');
    const message = typeof code === 'string' ? ` ${code} ${getErrorMessage(error).slice(0, 200)}` : '';
    return status < 300 ? `it answered ${status} with an invalid response` : `it answered ${status}${message}`;
  }
  // The SDK gives this name to a reset connection too, but that error has a code.
  if (getField(error, 'name') === 'TimeoutError' && !getErrorCode(error)) return 'it did not answer in time';
  return getErrorMessage(error) || String(getErrorCode(error));
}
