import type { Context } from 'hono';
import type { z } from 'zod';
import { Refusal } from './refusal.ts';

/** The JSON body. None at all reads as `{}`. */
export async function bodyOf<T>(context: Context, schema: z.ZodType<T>): Promise<T> {
  const parsed = schema.safeParse(parseJson((await context.req.text()) || '{}'));
  if (parsed.success) return parsed.data;
  const faults = parsed.error.issues.map(({ path, message }) => `${['body', ...path].join('.')}: ${message}`);
  throw new Refusal(400, `${faults.join('; ')}.`);
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new Refusal(400, 'The body is not JSON. Send an object with the fields that docs/ui.md lists.');
  }
}
