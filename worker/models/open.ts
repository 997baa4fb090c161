import type { Agent } from '../../core/catalog/agent.ts';
import type { Environment } from '../../core/environment.ts';
import type { MessagePart, TranscriptMessage } from '../../core/run/transcript.ts';
import { StepFailure, type Attempt } from '../attempt/attempt.ts';
import { createChatApi as openChat } from './chat.ts';
import type { RetryPolicy } from './http.ts';
import { outputTooLarge, type Model, type ModelApiFactory, type ModelReply, type ModelRequest } from './model.ts';
import { resolveEndpoint, type ModelEndpoint } from './providers.ts';
import { RemoteModel } from './remote-model.ts';
import { exceedsOutputLimit } from './reply.ts';

/** A worker's start is part of the gap between two steps, so it loads an SDK only to use it. */
export async function loadModelApi(api: ModelEndpoint['api']): Promise<ModelApiFactory> {
  if (api === 'chat') return openChat;
  return (await (api === 'responses' ? import('./responses.ts') : import('./anthropic.ts'))).openApi;
}

/**
 * The model of an agent, followed by those of its fallbacks. It sends nothing yet, and fails at once where any of them
 * lacks a key or an address: an outage is too late to learn that.
 */
export async function openModel(
  agent: Agent,
  env: Environment,
  { fallbacks = [], retryPolicy }: { fallbacks?: readonly Agent[]; retryPolicy?: Partial<RetryPolicy> } = {},
): Promise<Model> {
  const prepare = (each: Agent): LazyModel => {
    if (each.type === 'echo') return { agent: each.id, open: () => Promise.resolve(echoModel) };
    const endpoint = resolveEndpoint(each, env);
    return {
      agent: each.id,
      open: async () => new RemoteModel(each, endpoint, await loadModelApi(endpoint.api), retryPolicy),
    };
  };
  const [first, rest] = [prepare(agent), fallbacks.map(prepare)];
  return rest.length === 0 ? first.open() : new FallbackModel(await first.open(), rest);
}

/** What says nothing against the request or the agent's settings, so that another provider may do better. */
const OUTAGE_REASONS: ReadonlySet<string> = new Set([
  'ModelUnreachable',
  'ModelUnavailable',
  'ModelTimeout',
  'RateLimited',
  'StreamCut',
  'InvalidReply',
]);

/** An agent of a chain. Its client is loaded only when its turn comes. */
interface LazyModel {
  agent: string;
  open(): Promise<Model>;
}

/** A model, and those that take over in turn when it stays down. One that has taken over stays. */
class FallbackModel implements Model {
  readonly #rest: LazyModel[];
  #model: Model;
  /** The agent that has taken over. */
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
        const reply = await this.#model.call(
          { ...request, messages: adaptHistory(this.#agent, request.messages) },
          attempt,
        );
        return { ...reply, parts: tagWithAgent(reply.parts, this.#agent) };
      } catch (error) {
        if (!(error instanceof StepFailure && OUTAGE_REASONS.has(error.failure.reason))) throw error;
        const next = this.#rest.shift();
        if (!next) throw error;
        attempt.warn(`Agent "${next.agent}" took over as the fallback. ${error.message}`);
        [this.#model, this.#agent] = [await next.open(), next.agent];
        // So that it has the whole of the stall timeout. A chain is finite.
        attempt.progress(`model ${this.name}`);
      }
    }
  }
}

/** A fallback's turn names its agent, as a later attempt starts with the first model again. */
function tagWithAgent([first, ...rest]: MessagePart[], agent: string | undefined): MessagePart[] {
  if (!first) return [];
  return [agent === undefined ? first : { ...first, attached: { ...first.attached, fallback: { agent } } }, ...rest];
}

/** Without the reasoning of other providers and what they attached, which this one would refuse. */
function adaptHistory(agent: string | undefined, messages: readonly TranscriptMessage[]): TranscriptMessage[] {
  let isOwn = true;
  return messages.map((message): TranscriptMessage => {
    if (message.role === 'assistant') {
      isOwn = message.parts[0]?.attached?.fallback?.agent === agent;
      return isOwn ? message : { ...message, parts: message.parts.flatMap(toPortablePart) };
    }
    if (message.role !== 'tool' || isOwn) return message;
    return {
      ...message,
      results: message.results.map((result) => ({ ...result, callId: toPortableId(result.callId) })),
    };
  });
}

function toPortablePart(part: MessagePart): MessagePart[] {
  if (part.type === 'call') return [{ ...part, id: toPortableId(part.id), attached: undefined }];
  return part.type === 'text' ? [{ type: 'text', text: part.text }] : [];
}

/** Anthropic takes no other characters in a call's id, and OpenAI no more of them. */
function toPortableId(id: string): string {
  return id.replaceAll(/[^\w-]/g, '_').slice(-40);
}

/** No model: it answers with its system prompt and what the user said. */
export const echoModel: Readonly<Model> = {
  name: 'echo',
  async call({ system, messages }, attempt) {
    attempt.signal.throwIfAborted();
    const said = messages.flatMap((message) => (message.role === 'user' ? [message.text] : []));
    const text = [system, ...said].filter(Boolean).join('\n\n');
    const parts: MessagePart[] = [{ type: 'text', text }];
    if (exceedsOutputLimit(parts)) throw outputTooLarge();
    return { parts, usage: { model: 'echo', inputTokens: 0, outputTokens: 0, usd: 0 } };
  },
};
