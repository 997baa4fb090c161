import type { Reason } from '../../core/api/reasons.ts';
import type { Agent } from '../../core/catalog/agent.ts';
import type { Environment } from '../../core/environment.ts';
import type { MessagePart, TranscriptMessage } from '../../core/run/transcript.ts';
import { hasFailureReason, type Attempt } from '../attempt/attempt.ts';
import { createChatApi } from './chat.ts';
import type { RetryPolicy } from './http.ts';
import { outputTooLarge, type Model, type ModelApiFactory, type ModelReply, type ModelRequest } from './model.ts';
import { resolveEndpoint, type ModelApiName } from './providers.ts';
import { RemoteModel } from './remote-model.ts';
import { exceedsOutputLimit } from './reply.ts';

/** The client for each wire protocol. One that uses an SDK is loaded only when needed, to keep worker startup fast. */
const MODEL_APIS: Readonly<Record<ModelApiName, () => Promise<ModelApiFactory>>> = {
  chat: async () => createChatApi,
  responses: async () => (await import('./responses.ts')).createResponsesApi,
  anthropic: async () => (await import('./anthropic.ts')).createAnthropicApi,
};

export function loadModelApi(name: ModelApiName): Promise<ModelApiFactory> {
  return MODEL_APIS[name]();
}

/** Sends nothing. Fails if the agent or a fallback lacks a key or a URL, so that an outage is not the first test. */
export async function openModel(
  agent: Agent,
  env: Environment,
  { fallbacks = [], retryPolicy }: { fallbacks?: readonly Agent[]; retryPolicy?: Partial<RetryPolicy> } = {},
): Promise<Model> {
  const prepare = (one: Agent): LazyModel => {
    if (one.type === 'echo') return { agent: one.id, open: () => Promise.resolve(echoModel) };
    const endpoint = resolveEndpoint(one, env);
    const open = async (): Promise<Model> =>
      new RemoteModel(one, endpoint, await loadModelApi(endpoint.api), retryPolicy);
    return { agent: one.id, open };
  };
  const [first, rest] = [prepare(agent), fallbacks.map(prepare)];
  return rest.length === 0 ? first.open() : new FallbackModel(await first.open(), rest);
}

/** Failures that are not caused by the request or the agent's settings, so another provider may succeed. */
const OUTAGE_REASONS: Reason[] = [
  'ModelUnreachable',
  'ModelUnavailable',
  'ModelTimeout',
  'RateLimited',
  'StreamCut',
  'InvalidReply',
];

/** An agent in a fallback chain. Its client is loaded only when it is needed. */
interface LazyModel {
  agent: string;
  open(): Promise<Model>;
}

/** A model with fallbacks that take over in order when it stays down. It never switches back. */
class FallbackModel implements Model {
  readonly #rest: LazyModel[];
  #model: Model;
  /** The fallback agent in use, if any. */
  #agent?: string;

  constructor(first: Model, rest: readonly LazyModel[]) {
    this.#model = first;
    this.#rest = [...rest];
  }

  get name(): string {
    return this.#model.name;
  }

  async call(request: ModelRequest, attempt: Attempt): Promise<ModelReply> {
    for (;;) {
      try {
        const messages = adaptHistory(this.#agent, request.messages);
        const reply = await this.#model.call({ ...request, messages }, attempt);
        return { ...reply, parts: tagWithAgent(reply.parts, this.#agent) };
      } catch (error) {
        if (!hasFailureReason(error, OUTAGE_REASONS)) throw error;
        const next = this.#rest.shift();
        if (!next) throw error;
        attempt.warn(`Agent "${next.agent}" took over as the fallback. ${error.message}`);
        [this.#model, this.#agent] = [await next.open(), next.agent];
        // Give the fallback a full stall timeout. This can't go on for ever, because the chain is finite.
        attempt.progress(`model ${this.name}`);
      }
    }
  }
}

/** Tags a fallback's reply with its agent, because a later attempt starts with the first model again. */
function tagWithAgent([first, ...rest]: MessagePart[], agent: string | undefined): MessagePart[] {
  if (!first) return [];
  return [agent === undefined ? first : { ...first, attached: { ...first.attached, fallback: { agent } } }, ...rest];
}

/** Removes other providers' reasoning and metadata, which this agent's provider would reject. */
function adaptHistory(agent: string | undefined, messages: readonly TranscriptMessage[]): TranscriptMessage[] {
  let isOwn = true;
  return messages.map((message): TranscriptMessage => {
    if (message.role === 'assistant') {
      isOwn = message.parts[0]?.attached?.fallback?.agent === agent;
      return isOwn ? message : { ...message, parts: message.parts.flatMap(toPortablePart) };
    }
    if (message.role !== 'tool' || isOwn) return message;
    const results = message.results.map((result) => ({ ...result, callId: toPortableId(result.callId) }));
    return { ...message, results };
  });
}

function toPortablePart(part: MessagePart): MessagePart[] {
  if (part.type === 'call') return [{ ...part, id: toPortableId(part.id), attached: undefined }];
  return part.type === 'text' ? [{ type: 'text', text: part.text }] : [];
}

/** Anthropic accepts only these characters in a call id, and OpenAI at most 40 of them. */
function toPortableId(id: string): string {
  return id.replaceAll(/[^\w-]/g, '_').slice(-40);
}

/** A stand-in for a model. It replies with its system prompt and the user messages. */
export const echoModel: Readonly<Model> = {
  name: 'echo',
  async call({ system, messages }, attempt) {
    attempt.signal.throwIfAborted();
    const prompts = messages.flatMap((message) => (message.role === 'user' ? [message.text] : []));
    const text = [system, ...prompts].filter(Boolean).join('\n\n');
    const parts: MessagePart[] = [{ type: 'text', text }];
    if (exceedsOutputLimit(parts)) throw outputTooLarge();
    return { parts, usage: { model: 'echo', inputTokens: 0, outputTokens: 0, usd: 0 } };
  },
};
