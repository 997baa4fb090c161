import { isUtf8 } from 'node:buffer';
import type { Context } from 'hono';
import type { z } from 'zod';
import { InputError, type Diagnostic } from '../../core/parse/diagnostics.ts';

const MAX_BODY_MIB = 4;

type Status = 400 | 401 | 403 | 404 | 409 | 413 | 422 | 428;

/** An error that is sent to the client with this HTTP status. */
export class HttpError extends Error {
  override readonly name = 'HttpError';
  readonly status: Status;
  readonly problems?: readonly Diagnostic[];

  constructor(status: Status, message: string, problems?: readonly Diagnostic[]) {
    super(message);
    this.status = status;
    this.problems = problems;
  }
}

/** Rethrows the error of a lookup by name, where an `InputError` means that the name doesn't exist. */
export function rethrowAsNotFound(error: unknown): never {
  throw error instanceof InputError ? new HttpError(404, error.message) : error;
}

/** Parses and validates the JSON body. An empty body counts as `{}`. */
export async function parseRequestBody<T>(context: Context, schema: z.ZodType<T>): Promise<T> {
  const parsed = schema.safeParse(parseJson((await readBodyText(context.req.raw)) || '{}'));
  if (parsed.success) return parsed.data;
  const messages = parsed.error.issues.map(({ path, message }) => `${['body', ...path].join('.')}: ${message}`);
  throw new HttpError(400, `${messages.join('; ')}.`);
}

async function readBodyText({ body }: Request): Promise<string> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  // Bytes over the limit are read and discarded, so that the client still receives the response.
  for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
    bytes += chunk.length;
    if (bytes <= MAX_BODY_MIB * 2 ** 20) chunks.push(chunk);
  }
  if (bytes > MAX_BODY_MIB * 2 ** 20) throw new HttpError(413, `The body is over ${MAX_BODY_MIB} MiB.`);
  const buffer = Buffer.concat(chunks);
  if (!isUtf8(buffer)) throw new HttpError(400, 'The body is not UTF-8. Convert it, so that no character is replaced.');
  return buffer.toString();
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new HttpError(400, 'The body is not JSON. Send an object with the fields that docs/reference/api.md lists.');
  }
}
