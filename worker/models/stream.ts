import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3StreamPart,
  SharedV3ProviderMetadata,
  SharedV3Warning,
} from '@ai-sdk/provider';
import { limits } from '../../core/limits.ts';
import type { Part } from '../../core/run/transcript.ts';
import { parseJson } from './json.ts';
import { outputTooLarge } from './reply.ts';

type Finish = Extract<LanguageModelV3StreamPart, { type: 'finish' }>;
type Prose = Extract<Part, { type: 'text' | 'reasoning' }>;

/** A stream that was read to its end. */
export interface Streamed extends Pick<Finish, 'finishReason' | 'usage'> {
  parts: Part[];
  warnings: SharedV3Warning[];
}

/** A stream that gave no whole reply. With `error` and `nonsense`, the cause is what came in its place. */
export class BrokenStream extends Error {
  readonly how: 'cut' | 'silent' | 'error' | 'nonsense';

  constructor(how: BrokenStream['how'], cause?: unknown) {
    super(`broken stream: ${how}`, { cause });
    this.how = how;
  }
}

export interface Listener {
  signal: AbortSignal;
  /** How long the model may say nothing. A keep-alive says nothing. */
  idleMs: number;
  onData(): void;
}

/** Makes one request, and hangs up however it ends. */
export async function streamOnce(
  client: LanguageModelV3,
  options: LanguageModelV3CallOptions,
  listener: Listener,
): Promise<Streamed> {
  listener.signal.throwIfAborted();
  const request = new AbortController();
  const hangUp = (): void => request.abort();
  const idle = setTimeout(hangUp, listener.idleMs);
  listener.signal.addEventListener('abort', hangUp);
  try {
    const { stream } = await client.doStream({ ...options, abortSignal: request.signal });
    return await collect(stream, () => {
      idle.refresh();
      listener.onData();
    });
  } catch (error) {
    listener.signal.throwIfAborted();
    throw request.signal.aborted ? new BrokenStream('silent') : error;
  } finally {
    clearTimeout(idle);
    listener.signal.removeEventListener('abort', hangUp);
    hangUp();
  }
}

async function collect(stream: ReadableStream<LanguageModelV3StreamPart>, onData: () => void): Promise<Streamed> {
  const draft = new Draft();
  let warnings: SharedV3Warning[] = [];
  let finish: Finish | undefined;
  for await (const event of stream) {
    onData();
    if (event.type === 'error') throw new BrokenStream('error', event.error);
    if (event.type === 'stream-start') warnings = event.warnings;
    else if (event.type === 'finish') finish = event;
    else draft.add(event);
  }
  // The SDK makes up an ending for some streams that just stop. That one has no reason from the server.
  if (!finish || (finish.finishReason.unified === 'other' && !finish.finishReason.raw)) throw new BrokenStream('cut');
  const parts = draft.parts.filter((part) => part.type === 'call' || part.text !== '' || part.attached);
  // A transcript has no place for what belongs to a whole turn, so its first part carries that.
  const turn = finish.providerMetadata?.turn;
  if (turn && parts[0]) attach(parts[0], { turn });
  return { parts, warnings, finishReason: finish.finishReason, usage: finish.usage };
}

/** The parts of a reply, as far as they have come. */
class Draft {
  readonly parts: Part[] = [];
  readonly #open = new Map<string, Prose>();
  /** In UTF-16 units, which are never more than the bytes. It ends a stream that would not end by itself. */
  readonly #length = { text: 0, reasoning: 0, call: 0 };

  add(event: LanguageModelV3StreamPart): void {
    switch (event.type) {
      case 'text-start':
      case 'text-delta':
      case 'text-end':
        return this.#write('text', event);
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end':
        return this.#write('reasoning', event);
      case 'tool-input-delta':
        return this.#count('call', event.delta);
      case 'tool-call': {
        const call: Part = { type: 'call', id: event.toolCallId, name: event.toolName, input: parseInput(event.input) };
        attach(call, event.providerMetadata);
        this.parts.push(call);
        return;
      }
      default:
        return;
    }
  }

  #write(
    type: Prose['type'],
    event: { type: string; id: string; delta?: string; providerMetadata?: SharedV3ProviderMetadata },
  ): void {
    const key = `${type} ${event.id}`;
    let part = this.#open.get(key);
    if (!part) {
      part = type === 'text' ? { type: 'text', text: '' } : { type: 'reasoning', text: '' };
      this.#open.set(key, part);
      this.parts.push(part);
    }
    this.#count(type, event.delta ?? '');
    part.text += event.delta ?? '';
    attach(part, event.providerMetadata);
    if (event.type.endsWith('-end')) this.#open.delete(key);
  }

  #count(type: Part['type'], text: string): void {
    this.#length[type] += text.length;
    if (this.#length[type] > limits.outputBytes) throw outputTooLarge();
  }
}

function attach(part: Part, metadata: SharedV3ProviderMetadata = {}): void {
  for (const [provider, fields] of Object.entries(metadata)) {
    part.attached = { ...part.attached, [provider]: { ...part.attached?.[provider], ...fields } };
  }
}

/** The arguments as an object, or else the text as it came. */
function parseInput(text: string): unknown {
  if (text.trim() === '') return {};
  const value = parseJson(text);
  return typeof value === 'object' && value !== null && !Array.isArray(value) ? value : text;
}
