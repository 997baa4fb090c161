import type { Feature } from './api.ts';
import type { Diagnosis } from './diagnose.ts';
import type { ModelRequest } from './model.ts';
import type { ServerError } from './server-error.ts';

const NO_STREAMING =
  /\bstream(ing)?\b.{0,40}(not (yet )?(support|implement)|unsupported)|(not support|unsupported).{0,40}\bstream(ing)?\b/i;

/** What the server may have objected to, likeliest first. Few name the schema when it is that. */
export function refusedFeatures(error: ServerError, { reason }: Diagnosis, request: ModelRequest): Feature[] {
  if (error.kind !== 'answered' || !['RequestRejected', 'ModelUnavailable'].includes(reason)) return [];
  const rejected = reason === 'RequestRejected';
  const features: Feature[] = [];
  if (rejected && /stream_options|include_usage/.test(error.body)) features.push('stream_options');
  if (rejected && NO_STREAMING.test(error.body)) features.push('stream');
  if (rejected && /max_tokens.*\buse\W+max_completion_tokens/is.test(error.body)) features.push('max_tokens');
  if (request.jsonSchema && (rejected || /response_format|schema|grammar/i.test(error.body))) features.push('schema');
  return features;
}

/** The same request for a server that can't enforce a schema. */
export function withSchemaInPrompt({ jsonSchema, ...request }: ModelRequest): ModelRequest {
  if (!jsonSchema) return request;
  const rule = `Answer with one JSON value that fits this JSON Schema, and nothing else:\n${JSON.stringify(jsonSchema)}`;
  return { ...request, system: [request.system, rule].filter(Boolean).join('\n\n') };
}
