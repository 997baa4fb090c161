import type { MetadataExtractor } from '@ai-sdk/openai-compatible';
import type { JSONObject, LanguageModelV3Message } from '@ai-sdk/provider';
import { z } from 'zod';

const jsonObject = z.custom<JSONObject>((value) => typeof value === 'object' && value !== null);

const deltaSchema = z.object({
  reasoning: z.unknown().optional(),
  reasoning_content: z.unknown().optional(),
  reasoning_details: z.array(jsonObject).nullish(),
  extra_content: jsonObject.nullish(),
  tool_calls: z.array(z.object({ index: z.number(), extras: jsonObject.nullish() })).nullish(),
});

const chunkSchema = z.object({ choices: z.array(z.object({ delta: deltaSchema })) });

/**
 * Keeps the fields of a streamed message that the SDK drops and that servers want back: OpenRouter's
 * `reasoning_details`, Gemini's `extra_content` on it and on its calls, and whether the reasoning came as `reasoning`.
 */
export const extrasExtractor: MetadataExtractor = {
  extractMetadata: () => Promise.resolve(undefined),
  createStreamExtractor() {
    const turn: JSONObject = {};
    const details: JSONObject[] = [];
    const callExtras: JSONObject = {};
    return {
      processChunk(chunk) {
        const delta = chunkSchema.safeParse(chunk).data?.choices[0]?.delta;
        if (delta?.reasoning && !delta.reasoning_content) turn.reasoningField = 'reasoning';
        if (delta?.extra_content) turn.extra_content = delta.extra_content;
        for (const detail of delta?.reasoning_details ?? []) addDetail(details, detail);
        for (const { index, extras } of delta?.tool_calls ?? []) if (extras) callExtras[index] = extras;
      },
      buildMetadata() {
        if (details.length > 0) turn.reasoning_details = details;
        if (Object.keys(callExtras).length > 0) turn.callExtras = callExtras;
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

/** An assistant's parts with their extra fields where the SDK looks for them, and the message's own. */
export function restoreExtras(parts: Content): { content: Content; fields: JSONObject } {
  const { reasoningField, callExtras, ...fields } = parts[0]?.providerOptions?.turn ?? {};
  const calls: Content = parts.filter((part) => part.type === 'tool-call');
  const extras = jsonObject.safeParse(callExtras).data;
  const content = parts.map((part) => {
    const extra_content = extras?.[calls.indexOf(part)];
    return extra_content ? { ...part, providerOptions: { openaiCompatible: { extra_content } } } : part;
  });
  if (reasoningField !== 'reasoning') return { content, fields };
  const reasoning = parts.map((part) => (part.type === 'reasoning' ? part.text : '')).join('');
  return { content: content.filter((part) => part.type !== 'reasoning'), fields: { ...fields, reasoning } };
}
