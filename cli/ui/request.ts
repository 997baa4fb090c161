import { isUtf8 } from 'node:buffer';
import type { Context } from 'hono';
import type { z } from 'zod';
import { Refusal } from './refusal.ts';

const BODY_MIB = 4;

/** The JSON body. None at all reads as `{}`. */
export async function bodyOf<T>(context: Context, schema: z.ZodType<T>): Promise<T> {
  const parsed = schema.safeParse(parseJson((await textOf(context.req.raw)) || '{}'));
  if (parsed.success) return parsed.data;
  const faults = parsed.error.issues.map(({ path, message }) => `${['body', ...path].join('.')}: ${message}`);
  throw new Refusal(400, `${faults.join('; ')}.`);
}

async function textOf({ body }: Request): Promise<string> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  // What is over the limit is read and dropped, so that the sender gets the answer.
  for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
    bytes += chunk.length;
    if (bytes <= BODY_MIB * 2 ** 20) chunks.push(chunk);
  }
  if (bytes > BODY_MIB * 2 ** 20) throw new Refusal(413, `The body is over ${BODY_MIB} MiB.`);
  const whole = Buffer.concat(chunks);
  if (!isUtf8(whole)) throw new Refusal(400, 'The body is not UTF-8. Convert it, so that no character is replaced.');
  return whole.toString();
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new Refusal(400, 'The body is not JSON. Send an object with the fields that docs/ui.md lists.');
  }
}
