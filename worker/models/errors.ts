// Why a model request failed, and what that means for the step: the reason, the advice and whether to retry.
import type { Reason } from '../../core/api/reasons.ts';
import { getField, tryParseJson } from '../../core/parse/json.ts';
import { truncate } from '../../core/text.ts';
import type { ModelRequest, OptionalFeature } from './model.ts';
import { WHERE_TO_SET, type ModelEndpoint } from './providers.ts';

/** What went wrong with one request, for any API. Its texts may contain the key. */
export type ServerError =
  | ErrorResponse
  | { kind: 'unreachable'; code: string; message: string }
  | { kind: 'malformed'; message: string }
  /** `stale`: a reused connection ended with no response, most likely because the server had just closed it. */
  | { kind: 'truncated'; stale?: boolean }
  | { kind: 'timeout' };

interface ErrorResponse {
  kind: 'response';
  /** An error `inStream` has a status only if it names one. */
  status?: number;
  /** Extracted from `body`. */
  message: string;
  body: string;
  headers: Record<string, string>;
  inStream?: true;
}

/** A request that produced no complete reply. */
export class ModelRequestError extends Error {
  readonly error: ServerError;

  constructor(error: ServerError) {
    super(`request failed: ${error.kind}`);
    this.error = error;
  }
}

/** A proxy sends these after it has reached the server, which may have generated and billed the reply. */
const GATEWAY_STATUSES: ReadonlySet<number | undefined> = new Set([502, 504, 520, 524]);

/** Whether the request is known to have cost nothing. */
export function isUnbilled(error: ServerError): boolean {
  if (error.kind === 'response') return !error.inStream && !GATEWAY_STATUSES.has(error.status);
  return error.kind === 'unreachable';
}

export function toResponseError(status: number, sent: string, headers: Record<string, string>): ServerError {
  const body = withoutEcho(sent);
  return { kind: 'response', status, message: findErrorMessage(body), body, headers };
}

/** Converts an error that arrived as a stream event. */
export function toStreamError(value: unknown): ServerError {
  const body = JSON.stringify(value) ?? '';
  const code = Number(getField(value, 'code'));
  const status = code >= 400 && code < 600 ? code : undefined;
  return { kind: 'response', status, message: findErrorMessage(body), body, headers: {}, inStream: true };
}

/** Python servers quote the request in a validation error. The prompt must not be diagnosed as the error. */
function withoutEcho(body: string): string {
  return JSON.stringify(tryParseJson(body), (name, value: unknown) => (name === 'input' ? undefined : value)) ?? body;
}

/** Finds the message in an error body. Servers nest it in many ways. */
function findErrorMessage(body: string): string {
  const find = (value: unknown): string | undefined => {
    if (typeof value === 'string') return value;
    const inner = ['error', 'message', 'detail', 'response', '0'].map((name) => getField(value, name));
    return inner.filter(Boolean).map(find).find(Boolean);
  };
  return find(tryParseJson(body)) ?? body;
}

/** What a failed request means for the step. */
export interface ModelDiagnosis {
  reason: Reason;
  /** What the server did. It completes a sentence that starts with the model's name and URL. */
  what: string;
  advice: string;
  /** How many requests may fail this way before the attempt fails. Absent if a retry can't help. */
  tries?: number;
}

const QUOTA = /insufficient_quota|billing_(hard_limit|not_active|error)|credit balance|insufficient (balance|credits)/i;
const BAD_KEY = /invalid_api_key|authentication_error|api[ _]key[ _](not[ _]valid|invalid)/i;
const NO_MODEL =
  /model_not_(found|supported)|(unknown|invalid|no such) model|\bmodel\b[^\n]{0,120}(not found|not exist|not a valid)|not a valid model/i;
const OVERFLOW =
  /context[ _](length|size|window|limit)|maximum context|prompt is too long|input is too long|maximum (model|prompt) length|input token count.*exceeds|tokens \+ .max_new_tokens|request_too_large/i;

export function diagnoseModelError(error: ServerError, endpoint: ModelEndpoint): ModelDiagnosis {
  const checkUrl = `Check ${endpoint.urlSetting}`;
  switch (error.kind) {
    case 'response':
      return diagnoseResponse(error, endpoint);
    case 'unreachable': {
      const what = `could not be reached${quote(error.message, endpoint)}`;
      if (/CERT|SSL|TLS|SIGNATURE|EPROTO/.test(error.code)) {
        const advice = `${checkUrl}, and whether it is http or https. For a private CA, set NODE_EXTRA_CA_CERTS.`;
        return { reason: 'ModelUnreachable', what, advice };
      }
      const isLoopback = /\/\/(localhost|127\.|\[::1\])/.test(endpoint.baseUrl);
      const inPod = isLoopback ? " In a pod, this address is the pod's own." : '';
      const advice = `${checkUrl}, and that the server is running.${inPod}`;
      return { reason: 'ModelUnreachable', what, advice, tries: 3 };
    }
    case 'malformed': {
      const what = `sent something that is not a model reply${quote(error.message, endpoint)}`;
      return { reason: 'InvalidReply', what, advice: `${checkUrl}.`, tries: 3 };
    }
    case 'truncated': {
      const advice = "See the server's log, and the time-outs of any proxy before it.";
      return { reason: 'StreamCut', what: 'ended its stream before the reply was complete', advice, tries: 4 };
    }
    case 'timeout': {
      const advice = "See the server's log and load. For a model that thinks long, raise the step's stallTimeout.";
      return { reason: 'ModelTimeout', what: 'timed out', advice, tries: 2 };
    }
  }
}

function diagnoseResponse(response: ErrorResponse, endpoint: ModelEndpoint): ModelDiagnosis {
  const { status, body, headers } = response;
  const what = `answered ${status ?? 'with an error'}${quote(response.message, endpoint)}`;
  const agent = `agent "${endpoint.agent}"`;
  const fail = (reason: Reason, advice: string, tries?: number): ModelDiagnosis => ({ reason, what, advice, tries });

  if (status === 402 || QUOTA.test(body)) return fail('QuotaExhausted', "Add credit, or raise the account's quota.");
  if (status === 429 || (status === undefined && /rate.?limit/i.test(body))) {
    return fail('RateLimited', "Lower the Workflow's parallelism, or raise the account's rate limit.", 8);
  }
  if (status === 401 || BAD_KEY.test(body)) return fail('Unauthorized', keyAdvice(endpoint));
  if (status === 403) return fail('Forbidden', `The key may not use this model or server. ${keyAdvice(endpoint)}`);
  if (status === 413 || OVERFLOW.test(body)) {
    const advice = `Set contextWindow of ${agent}, which caps skill text; shorten the step's input; or choose a larger model.`;
    return fail('ContextOverflow', advice);
  }
  const isTransient = status === undefined || status === 408 || status === 409 || (status >= 500 && status !== 501);
  if ((status === 404 && /\bmodel\b/i.test(response.message)) || (NO_MODEL.test(body) && (!isTransient || !status))) {
    return fail('UnknownModel', `Check the model of ${agent} against those that the server has.`);
  }
  if (isTransient) return fail('ModelUnavailable', "See the server's log or its provider's status.", 6);
  if (status < 400) {
    const target = quote(headers.location?.replace(/\?.*/, '') ?? '', endpoint);
    return { ...fail('WrongBaseUrl', `Give ${endpoint.urlSetting} the new address.`), what: `redirects${target}` };
  }
  if (status === 404 || status === 405) {
    const path = endpoint.api === 'anthropic' ? '/messages' : '/chat/completions';
    return fail('WrongBaseUrl', `Check ${endpoint.urlSetting}. An address that ends in ${path} is used as it is.`);
  }
  return fail('RequestRejected', `Check the settings of ${agent}, and that its model supports what the step uses.`);
}

function keyAdvice({ key, keyVariable, agent }: ModelEndpoint): string {
  if (!keyVariable) return `No key was sent. Name its variable with apiKeyEnv of agent "${agent}".`;
  return `${key ? 'Check' : 'No key was sent. Set'} ${keyVariable} ${WHERE_TO_SET}.`;
}

/** Formats a server's message as one short line without secrets. */
function quote(text: string, { key, query }: ModelEndpoint): string {
  const secrets = [key ?? '', ...new URLSearchParams(query).values()].filter(Boolean);
  const forms = secrets.flatMap((secret) => [secret, encodeURIComponent(secret), JSON.stringify(secret).slice(1, -1)]);
  const line = forms.reduce(hideSecret, text).replaceAll(/[\s\p{Cc}]+/gu, ' ');
  return line.trim() === '' ? '' : ` (${truncate(line.trim(), 400)})`;
}

/** A placeholder key such as `x` is hidden only as a whole word, or the text would be unreadable. */
function hideSecret(text: string, secret: string): string {
  if (/^\w{1,7}$/.test(secret)) return text.replaceAll(new RegExp(`\\b${secret}\\b`, 'g'), '***');
  return text.replaceAll(secret, '***');
}

/** How llama.cpp, OpenAI, vLLM, Anthropic, Gemini and Text Generation Inference report their context window. */
const WINDOW_SIZE_PATTERNS = [
  /"n_ctx":\s*(\d+)/,
  /(?:maximum (?:context|model|prompt) length|context (?:size|length|window)) (?:is only |is |of |\()(\d+)/i,
  /> (\d+) maximum|context limit: \d+ \+ \d+ > (\d+)/i,
  /number of tokens allowed \(?(\d+)/i,
  /max_new_tokens. must be <= (\d+)/,
];

/** Returns the context window in tokens, if the error body states it. */
export function findWindowSize(body: string): number | undefined {
  const sizes = WINDOW_SIZE_PATTERNS.flatMap((pattern) => pattern.exec(body)?.slice(1) ?? []);
  return sizes.map(Number).find((size) => size > 0);
}

const NO_STREAMING =
  /\bstream(ing)?\b.{0,40}(not (yet )?(support|implement)|unsupported)|(not support|unsupported).{0,40}\bstream(ing)?\b/i;

/** Lists the features that the server may have rejected, likeliest first. Few errors name the schema. */
export function findRefusedFeatures(error: ServerError, reason: Reason, request: ModelRequest): OptionalFeature[] {
  if (error.kind !== 'response' || (reason !== 'RequestRejected' && reason !== 'ModelUnavailable')) return [];
  const rejected = reason === 'RequestRejected';
  const features: OptionalFeature[] = [];
  if (rejected && /stream_options|include_usage/.test(error.body)) features.push('stream_options');
  if (rejected && NO_STREAMING.test(error.body)) features.push('stream');
  if (rejected && /max_tokens.*\buse\W+max_completion_tokens/is.test(error.body)) features.push('max_tokens');
  if (request.jsonSchema && (rejected || /response_format|schema|grammar/i.test(error.body))) features.push('schema');
  return features;
}

/** Moves the JSON Schema into the prompt, for a server that can't enforce one. */
export function withSchemaInPrompt({ jsonSchema, ...request }: ModelRequest): ModelRequest {
  if (!jsonSchema) return request;
  const rule = `Answer with one JSON value that fits this JSON Schema, and nothing else:\n${JSON.stringify(jsonSchema)}`;
  return { ...request, system: [request.system, rule].filter(Boolean).join('\n\n') };
}
