import type { MetadataExtractor } from '@ai-sdk/openai-compatible';
import type { JSONObject, LanguageModelV3Message } from '@ai-sdk/provider';
import { z } from 'zod';

/** The key of what a Chat Completions server attached to a part. */
export const CHAT = 'chat';

const jsonObject = z.custom<JSONObject>((value) => typeof value === 'object' && value !== null);

const deltaSchema = z.object({
  reasoning: z.unknown().optional(),
  reasoning_content: z.unknown().optional(),
  reasoning_details: z.array(jsonObject).nullish(),
  extra_content: jsonObject.nullish(),
});

const chunkSchema = z.object({ choices: z.array(z.object({ delta: deltaSchema })) });

/**
 * Keeps the fields of a streamed message that the SDK drops and that servers want back: OpenRouter's
 * `reasoning_details`, Gemini's `extra_content`, and whether the reasoning came as `reasoning`.
 */
export const extrasExtractor: MetadataExtractor = {
  extractMetadata: () => Promise.resolve(undefined),
  createStreamExtractor() {
    const turn: JSONObject = {};
    const details: JSONObject[] = [];
    return {
      processChunk(chunk) {
        const delta = chunkSchema.safeParse(chunk).data?.choices[0]?.delta;
        if (delta?.reasoning && !delta.reasoning_content) turn.reasoningField = 'reasoning';
        if (delta?.extra_content) turn.extra_content = delta.extra_content;
        for (const detail of delta?.reasoning_details ?? []) addDetail(details, detail);
      },
      buildMetadata() {
        if (details.length > 0) turn.reasoning_details = details;
        return Object.keys(turn).length > 0 ? { turn } : undefined;
      },
    };
  },
};

/** A block of text or summary streams in pieces, with its signature in the last. It must go back as one. */
function addDetail(details: JSONObject[], detail: JSONObject): void {
  const last = details.at(-1);
  const field = detail.type === 'reasoning.text' ? 'text' : detail.type === 'reasoning.summary' ? 'summary' : undefined;
  if (!field || !last || last.type !== detail.type || last.index !== detail.index) {
    details.push({ ...detail });
    return;
  }
  const joined = [last[field], detail[field]].filter((piece) => typeof piece === 'string').join('');
  Object.assign(last, Object.fromEntries(Object.entries(detail).filter(([, value]) => value)), { [field]: joined });
}

type Content = Extract<LanguageModelV3Message, { role: 'assistant' }>['content'];

/** An assistant's parts with their signatures where the SDK looks for them, and the message's own extra fields. */
export function restoreExtras(parts: Content): { content: Content; fields: JSONObject } {
  const { reasoningField, ...fields } = parts[0]?.providerOptions?.turn ?? {};
  const content = parts.map((part) => {
    const thoughtSignature = part.providerOptions?.[CHAT]?.thoughtSignature;
    return thoughtSignature ? { ...part, providerOptions: { google: { thoughtSignature } } } : part;
  });
  if (reasoningField !== 'reasoning') return { content, fields };
  const reasoning = parts.map((part) => (part.type === 'reasoning' ? part.text : '')).join('');
  return { content: content.filter((part) => part.type !== 'reasoning'), fields: { ...fields, reasoning } };
}
