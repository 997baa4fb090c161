import { z } from 'zod';

const fields = z.record(z.string(), z.unknown());
const text = z.string().nullish();
const tokens = z.number().nullish();

const callSchema = z.object({
  index: z.number().nullish(),
  id: text,
  function: z.object({ name: text, arguments: z.unknown().optional() }).nullish(),
  extra_content: fields.nullish(),
});

/** Mistral sends its content in blocks. */
const blockSchema = z.object({ type: z.string(), text, refusal: text, thinking: z.unknown().optional() });

const deltaSchema = z.object({
  content: z.union([z.string(), z.array(blockSchema)]).nullish(),
  refusal: text,
  reasoning: text,
  reasoning_content: text,
  reasoning_details: z.array(fields).nullish(),
  extra_content: fields.nullish(),
  tool_calls: z.array(callSchema).nullish(),
});

const usageSchema = z.object({
  prompt_tokens: tokens,
  completion_tokens: tokens,
  total_tokens: tokens,
  prompt_tokens_details: z.object({ cached_tokens: tokens, cache_write_tokens: tokens }).nullish(),
});

/** An event of a stream, or with `message` in place of `delta` a whole reply. */
export const chunkSchema = z.object({
  choices: z
    .array(
      z.object({
        delta: deltaSchema.nullish(),
        message: deltaSchema.nullish(),
        finish_reason: text,
        native_finish_reason: text.catch(undefined),
      }),
    )
    .nullish(),
  usage: usageSchema.nullish(),
  system_fingerprint: text.catch(undefined),
});

export type Chunk = z.infer<typeof chunkSchema>;
export type Delta = z.infer<typeof deltaSchema>;
export type CallPiece = z.infer<typeof callSchema>;
