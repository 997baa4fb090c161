import type { Message, Part } from '../../core/run/transcript.ts';
import { StepFailure, type Attempt } from '../attempt.ts';
import type { Model, ModelRequest, Reply } from './model.ts';

/** What says nothing against the request or the agent's settings, so that another provider may do better. */
const DOWN: ReadonlySet<string> = new Set([
  'ModelUnreachable',
  'ModelUnavailable',
  'ModelTimeout',
  'RateLimited',
  'StreamCut',
  'InvalidReply',
]);

/** An agent of a chain. Its client is loaded only when its turn comes. */
export interface Link {
  agent: string;
  open(): Promise<Model>;
}

/** A model, and those that take over in turn when it stays down. One that has taken over stays. */
export class FallbackModel implements Model {
  readonly #rest: Link[];
  #model: Model;
  /** The agent that has taken over. */
  #agent?: string;

  constructor(first: Model, rest: readonly Link[]) {
    this.#model = first;
    this.#rest = [...rest];
  }

  get name(): string {
    return this.#model.name;
  }

  async call(request: ModelRequest, attempt: Attempt): Promise<Reply> {
    for (;;) {
      try {
        const reply = await this.#model.call(
          { ...request, messages: historyFor(this.#agent, request.messages) },
          attempt,
        );
        return { ...reply, parts: signed(reply.parts, this.#agent) };
      } catch (error) {
        if (!(error instanceof StepFailure && DOWN.has(error.failure.reason))) throw error;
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
function signed([first, ...rest]: Part[], agent: string | undefined): Part[] {
  if (!first) return [];
  return [agent === undefined ? first : { ...first, attached: { ...first.attached, fallback: { agent } } }, ...rest];
}

/** Without the reasoning of other providers and what they attached, which this one would refuse. */
function historyFor(agent: string | undefined, messages: readonly Message[]): Message[] {
  let isOwn = true;
  return messages.map((message): Message => {
    if (message.role === 'assistant') {
      isOwn = message.parts[0]?.attached?.fallback?.agent === agent;
      return isOwn ? message : { ...message, parts: message.parts.flatMap(portable) };
    }
    if (message.role !== 'tool' || isOwn) return message;
    return { ...message, results: message.results.map((result) => ({ ...result, callId: portableId(result.callId) })) };
  });
}

function portable(part: Part): Part[] {
  if (part.type === 'call') return [{ ...part, id: portableId(part.id), attached: undefined }];
  return part.type === 'text' ? [{ type: 'text', text: part.text }] : [];
}

/** Anthropic takes no other characters in a call's id, and OpenAI no more of them. */
function portableId(id: string): string {
  return id.replaceAll(/[^\w-]/g, '_').slice(-40);
}
