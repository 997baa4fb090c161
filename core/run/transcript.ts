import { z } from 'zod';
import { complexities } from '../api/step.ts';
import { sha256Hex } from '../digest.ts';

/** What a provider attached to a part, such as a signature. It goes back to that provider unchanged. */
const attached = z.record(z.string(), z.record(z.string(), z.unknown())).optional();

const messagePartSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text: z.string(), attached }),
  z.object({ type: z.literal('reasoning'), text: z.string(), attached }),
  z.object({
    type: z.literal('call'),
    id: z.string(),
    name: z.string(),
    input: z.unknown(),
    /** The arguments as the model wrote them, where `input` does not hold them exactly. */
    json: z.string().optional(),
    attached,
  }),
]);

const toolResultSchema = z.object({ callId: z.string(), name: z.string(), text: z.string(), isError: z.boolean() });

/** Skillwave's own form, so that stored runs outlive any model library. */
export const transcriptMessageSchema = z.discriminatedUnion('role', [
  z.object({ role: z.literal('user'), text: z.string() }),
  z.object({ role: z.literal('assistant'), parts: z.array(messagePartSchema) }),
  z.object({ role: z.literal('tool'), results: z.array(toolResultSchema) }),
  /** What a script or a coding agent printed. It is shown to people, and never sent to a model. */
  z.object({ role: z.literal('log'), text: z.string() }),
]);

const loadedSkillTextSchema = z.object({
  skill: z.string(),
  /** Relative to the skill's folder; absent for the body. */
  path: z.string().optional(),
  why: z.string(),
  chars: z.int(),
  /** `named` had no room, and is offered to `read_skill`; `listed` is shown by name and description. */
  state: z.enum(['whole', 'cut', 'named', 'listed', 'left out']),
});

const promptSchema = z.object({
  system: z.string(),
  user: z.string(),
  complexity: z.enum(complexities).optional(),
  loaded: z.array(loadedSkillTextSchema),
  /** How many of people's replies it tells of. Later ones come as messages. */
  replies: z.int().optional(),
  /** The context window that it was fitted to, where that is not the agent's own. */
  window: z.int().optional(),
});

export const modelUsageSchema = z.object({
  /** As sent to the provider. `echo` for the agent that uses no model. */
  model: z.string(),
  inputTokens: z.number(),
  outputTokens: z.number(),
  /** Absent for a model without a price. */
  usd: z.number().optional(),
  /** The server gave no counts, so all that was reserved for the call stays spent. */
  unknown: z.boolean().optional(),
});

/** What is known of a conversation's size. */
const tokenEstimateSchema = z.object({
  /** The window in the server's tokens, where an overflow has shown it. */
  window: z.int().optional(),
  /** The server's tokens for each estimated one. */
  scale: z.number(),
  /** The server's count, up to and with the latest reply. */
  tokens: z.int().optional(),
});

/** One addition to a step's transcript. A new attempt goes on from all of them, in order. */
export const checkpointSchema = z.object({
  /**
   * The side conversation that this belongs to, by a name fit to show: `delegate 2.1`, `review 1 (3f9a2c)`,
   * `hand-off 14`. Absent for the step's own.
   */
  thread: z.string().optional(),
  /** Starts the conversation anew: the messages of earlier checkpoints are no longer sent. */
  prompt: promptSchema.optional(),
  /** Goes on in a fresh context: the prompt, these messages, and then the last `keeps` of the earlier ones. */
  reset: z.object({ keeps: z.int() }).optional(),
  /** The results of one turn may come in several checkpoints. */
  messages: z.array(transcriptMessageSchema),
  /** Names what is done only once, such as passing on a person's note. */
  marks: z.array(z.string()).optional(),
  gauge: tokenEstimateSchema.optional(),
  /** The file changes since the last checkpoint that had any. Only the workspace reads them. */
  changes: z.string().optional(),
});

export type MessagePart = z.infer<typeof messagePartSchema>;
export type ToolCall = Extract<MessagePart, { type: 'call' }>;
export type ToolResult = z.infer<typeof toolResultSchema>;
export type TranscriptMessage = z.infer<typeof transcriptMessageSchema>;
export type LoadedSkillText = z.infer<typeof loadedSkillTextSchema>;
export type Prompt = z.infer<typeof promptSchema>;
export type ModelUsage = z.infer<typeof modelUsageSchema>;
export type Checkpoint = z.infer<typeof checkpointSchema>;
export type TokenEstimate = z.infer<typeof tokenEstimateSchema>;

/** What stays of a checkpoint that has expired. It reads as a checkpoint without messages. */
const expiredCheckpointSchema = z.object({
  messages: z.tuple([]),
  expired: z.literal(true),
  thread: z.string().optional(),
  /** Of the prompt that it began with: the SHA-256 of each text, and what was loaded into them. */
  prompted: promptSchema
    .pick({ complexity: true, loaded: true })
    .extend({ systemDigest: z.string(), userDigest: z.string() })
    .optional(),
});

export type ExpiredCheckpoint = z.infer<typeof expiredCheckpointSchema>;

/** The text that takes a checkpoint's place. One that is lost or unreadable leaves only the mark. */
export function expireCheckpoint(checkpoint: string | undefined): string {
  if (checkpoint !== undefined && parseExpiredCheckpoint(checkpoint)) return checkpoint;
  const { thread, prompt } = tryParse(checkpointSchema.pick({ thread: true, prompt: true }), checkpoint ?? '') ?? {};
  const prompted = prompt && {
    complexity: prompt.complexity,
    loaded: prompt.loaded,
    systemDigest: sha256Hex(prompt.system),
    userDigest: sha256Hex(prompt.user),
  };
  return JSON.stringify({ messages: [], expired: true, thread, prompted } satisfies ExpiredCheckpoint);
}

/** Nothing for a checkpoint that has not expired. */
export function parseExpiredCheckpoint(checkpoint: string): ExpiredCheckpoint | undefined {
  return checkpoint.startsWith('{"messages":[],"expired":true')
    ? tryParse(expiredCheckpointSchema, checkpoint)
    : undefined;
}

function tryParse<T>(schema: z.ZodType<T>, json: string): T | undefined {
  try {
    return schema.parse(JSON.parse(json));
  } catch {
    return undefined;
  }
}
