import { z } from 'zod';
import { complexities } from '../api/step.ts';
import { sha256Hex } from '../digest.ts';

/** Provider metadata on a part, such as a signature. It is sent back to that provider unchanged. */
const attached = z.record(z.string(), z.record(z.string(), z.unknown())).optional();

const messagePartSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text: z.string(), attached }),
  z.object({ type: z.literal('reasoning'), text: z.string(), attached }),
  z.object({
    type: z.literal('call'),
    id: z.string(),
    name: z.string(),
    input: z.unknown(),
    /** The arguments as the model wrote them, if `input` cannot represent them exactly. */
    json: z.string().optional(),
    attached,
  }),
]);

const toolResultSchema = z.object({ callId: z.string(), name: z.string(), text: z.string(), isError: z.boolean() });

/** Skillwave's own message format, so that stored runs do not depend on any model library. */
export const transcriptMessageSchema = z.discriminatedUnion('role', [
  z.object({ role: z.literal('user'), text: z.string() }),
  z.object({ role: z.literal('assistant'), parts: z.array(messagePartSchema) }),
  z.object({ role: z.literal('tool'), results: z.array(toolResultSchema) }),
  /** What a script or coding agent printed. It is shown to users, and never sent to a model. */
  z.object({ role: z.literal('log'), text: z.string() }),
]);

const loadedSkillTextSchema = z.object({
  skill: z.string(),
  /** Relative to the skill's folder; absent for the body. */
  path: z.string().optional(),
  why: z.string(),
  chars: z.int(),
  /** `named`: it did not fit, but `read_skill` returns it. `listed`: only its name and description are shown. */
  state: z.enum(['whole', 'cut', 'named', 'listed', 'left out']),
});

const promptSchema = z.object({
  system: z.string(),
  user: z.string(),
  complexity: z.enum(complexities).optional(),
  loaded: z.array(loadedSkillTextSchema),
  /** How many user replies the prompt includes. Later replies are sent as messages. */
  replies: z.int().optional(),
  /** The context window that the prompt was fitted to, if that differs from the agent's. */
  window: z.int().optional(),
});

export const modelUsageSchema = z.object({
  /** The model name as sent to the provider, or `echo` for the agent that uses no model. */
  model: z.string(),
  inputTokens: z.number(),
  outputTokens: z.number(),
  /** Absent for a model without a price. */
  usd: z.number().optional(),
  /** The server reported no token counts, so the call's whole reservation is charged. */
  unknown: z.boolean().optional(),
});

/** What is known of a conversation's size. */
const tokenEstimateSchema = z.object({
  /** The context window in the server's tokens, if an overflow has revealed it. */
  window: z.int().optional(),
  /** The ratio of the server's token count to the estimate. */
  scale: z.number(),
  /** The server's token count, up to and including the latest reply. */
  tokens: z.int().optional(),
});

/** One addition to a step's transcript. A new attempt resumes from all of them, in order. */
export const checkpointSchema = z.object({
  /** The side conversation's name, as in `delegate 2.1` or `review 1 (3f9a2c)`. Absent for the main conversation. */
  thread: z.string().optional(),
  /** Restarts the conversation: the messages of earlier checkpoints are no longer sent. */
  prompt: promptSchema.optional(),
  /** Continues in a fresh context: the prompt, these messages, and then the last `keeps` earlier messages. */
  reset: z.object({ keeps: z.int() }).optional(),
  /** The tool results of one turn may be spread over several checkpoints. */
  messages: z.array(transcriptMessageSchema),
  /** Records actions that must happen only once, such as passing on a user's note. */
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

/** What remains of a checkpoint after it expires. It still parses as a checkpoint without messages. */
const expiredCheckpointSchema = z.object({
  messages: z.tuple([]),
  expired: z.literal(true),
  thread: z.string().optional(),
  /** For a checkpoint that had a prompt: the SHA-256 of each of its texts, and the skills loaded into them. */
  prompted: promptSchema
    .pick({ complexity: true, loaded: true })
    .extend({ systemDigest: z.string(), userDigest: z.string() })
    .optional(),
});

export type ExpiredCheckpoint = z.infer<typeof expiredCheckpointSchema>;

/** Returns the text that replaces an expired checkpoint. For a missing or unreadable one, that is only a marker. */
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

/** Returns undefined if the checkpoint has not expired. */
export function parseExpiredCheckpoint(checkpoint: string): ExpiredCheckpoint | undefined {
  const isExpired = checkpoint.startsWith('{"messages":[],"expired":true');
  return isExpired ? tryParse(expiredCheckpointSchema, checkpoint) : undefined;
}

function tryParse<T>(schema: z.ZodType<T>, json: string): T | undefined {
  try {
    return schema.parse(JSON.parse(json));
  } catch {
    return undefined;
  }
}
