import { z } from 'zod';
import { digestOf } from '../digest.ts';
import { checkpointSchema, promptSchema } from './transcript.ts';

/** What stays of a checkpoint that has expired. It reads as a checkpoint without messages. */
const remnantSchema = z.object({
  messages: z.tuple([]),
  expired: z.literal(true),
  thread: z.string().optional(),
  /** Of the prompt that it began with: the SHA-256 of each text, and what was loaded into them. */
  prompted: promptSchema
    .pick({ complexity: true, loaded: true })
    .extend({ systemDigest: z.string(), userDigest: z.string() })
    .optional(),
});

export type Remnant = z.infer<typeof remnantSchema>;

/** The text that takes a checkpoint's place. One that is lost or unreadable leaves only the mark. */
export function remnantOf(checkpoint: string | undefined): string {
  if (checkpoint !== undefined && asRemnant(checkpoint)) return checkpoint;
  const { thread, prompt } = read(checkpointSchema.pick({ thread: true, prompt: true }), checkpoint ?? '') ?? {};
  const prompted = prompt && {
    complexity: prompt.complexity,
    loaded: prompt.loaded,
    systemDigest: digestOf(prompt.system),
    userDigest: digestOf(prompt.user),
  };
  return JSON.stringify({ messages: [], expired: true, thread, prompted } satisfies Remnant);
}

/** Nothing for a checkpoint that has not expired. */
export function asRemnant(checkpoint: string): Remnant | undefined {
  return checkpoint.startsWith('{"messages":[],"expired":true') ? read(remnantSchema, checkpoint) : undefined;
}

function read<T>(schema: z.ZodType<T>, json: string): T | undefined {
  try {
    return schema.parse(JSON.parse(json));
  } catch {
    return undefined;
  }
}
