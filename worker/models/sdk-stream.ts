import type { LanguageModelV3StreamPart, SharedV3ProviderMetadata, SharedV3Warning } from '@ai-sdk/provider';
import type { Part } from '../../core/run/transcript.ts';
import { contentWatcher, parseArguments, type Listener, type Streamed } from './api.ts';
import { parseFinish } from './finish.ts';
import { serverErrorOf } from './sdk-error.ts';
import type { RawEvents } from './sdk-events.ts';
import { RequestError } from './server-error.ts';

type Finish = Extract<LanguageModelV3StreamPart, { type: 'finish' }>;
type Prose = Extract<Part, { type: 'text' | 'reasoning' }>;

export async function collect(
  stream: ReadableStream<LanguageModelV3StreamPart>,
  listener: Listener,
  raw: RawEvents,
): Promise<Streamed> {
  const draft = new Draft(listener, raw.argumentTexts);
  let warnings: string[] = [];
  let finish: Finish | undefined;
  for await (const event of stream) {
    if (event.type === 'error') throw new RequestError(serverErrorOf(event.error));
    if (event.type === 'stream-start') warnings = event.warnings.map(describe);
    else if (event.type === 'finish') finish = event;
    else draft.add(event);
  }
  // The SDK makes up an ending for some streams that just stop. That one has no reason from the server.
  if (!finish || (finish.finishReason.unified === 'other' && !finish.finishReason.raw)) {
    throw new RequestError({ kind: 'cut' });
  }
  const parts = draft.parts.filter((part) => part.type === 'call' || part.text !== '' || part.attached);
  const { total: input, cacheRead, cacheWrite } = finish.usage.inputTokens;
  const counts = { input, cacheRead, cacheWrite, output: finish.usage.outputTokens.total };
  const { unified, raw: reason } = finish.finishReason;
  const ending = unified === 'other' && reason ? parseFinish(reason) : finish.finishReason;
  return raw.correct({ parts, warnings, finish: ending, counts });
}

function describe(warning: SharedV3Warning): string {
  if (warning.type === 'other') return warning.message;
  return warning.details ?? `${warning.feature} is not supported as it was given.`;
}

/** The parts of a reply, as far as they have come. */
class Draft {
  readonly parts: Part[] = [];
  readonly #open = new Map<string, Prose>();
  readonly #watch: ReturnType<typeof contentWatcher>;
  readonly #argumentTexts: ReadonlyMap<string, string>;

  constructor(listener: Listener, argumentTexts: ReadonlyMap<string, string>) {
    this.#argumentTexts = argumentTexts;
    this.#watch = contentWatcher(listener);
  }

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
      case 'tool-input-start':
        return this.#watch('call', event.toolName.length);
      case 'tool-input-delta':
        return this.#watch('call', event.delta.length);
      case 'tool-call': {
        const { toolCallId: id, toolName: name, input } = event;
        const written = this.#argumentTexts.get(id);
        const text = written && JSON.stringify(JSON.parse(written)) === input ? written : input;
        const call: Part = { type: 'call', id, name, ...parseArguments(text) };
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
    this.#watch(type, event.delta?.length ?? 0);
    part.text += event.delta ?? '';
    attach(part, event.providerMetadata);
    if (event.type.endsWith('-end')) this.#open.delete(key);
  }
}

function attach(part: Part, metadata: SharedV3ProviderMetadata = {}): void {
  for (const [provider, fields] of Object.entries(metadata)) {
    part.attached = { ...part.attached, [provider]: { ...part.attached?.[provider], ...fields } };
  }
}
