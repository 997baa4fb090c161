import { randomUUID } from 'node:crypto';
import type { Part } from '../../core/run/transcript.ts';
import { contentWatcher, parseInput, type Counts, type Listener, type Streamed } from './api.ts';
import { addPiece, type Call } from './chat-calls.ts';
import type { Chunk, Delta } from './chat-chunk.ts';
import { Extras } from './chat-extras.ts';
import { fieldOf, RequestError } from './server-error.ts';

type Prose = Exclude<Part, { type: 'call' }>;

const FINISHES: ReadonlyMap<string, Streamed['finish']['unified']> = new Map([
  ['stop', 'stop'],
  ['length', 'length'],
  ['content_filter', 'content-filter'],
  ['tool_calls', 'tool-calls'],
  ['function_call', 'tool-calls'],
]);

/** A reply of Chat Completions, as far as it has come. */
export class ChatReply {
  readonly #watch: ReturnType<typeof contentWatcher>;
  readonly #prose: Prose[] = [];
  readonly #calls: Call[] = [];
  readonly #extras = new Extras();
  #usage: Chunk['usage'];
  #finish?: string;
  #hasBegun = false;
  #isRefusal = false;

  constructor(listener: Listener) {
    this.#watch = contentWatcher(listener);
  }

  add({ choices, usage }: Chunk): void {
    this.#usage = usage ?? this.#usage;
    const choice = choices?.[0];
    if (!choice) return;
    this.#hasBegun = true;
    this.#finish = choice.finish_reason || this.#finish;
    const delta = choice.delta ?? choice.message;
    if (delta) this.#addDelta(delta);
  }

  /** Some servers give no reason, and only say that they are done. A stream that was cut has neither. */
  end(isDone: boolean): Streamed {
    const raw = this.#finish ?? (isDone && this.#hasBegun ? 'stop' : undefined);
    if (raw === undefined) throw new RequestError({ kind: 'cut' });
    const unified = raw === 'stop' && this.#isRefusal ? 'content-filter' : (FINISHES.get(raw) ?? 'other');
    const parts = [...this.#prose, ...callParts(this.#calls)];
    // A transcript has no place for what belongs to a whole turn, so its first part carries that.
    const turn = this.#extras.ofTurn(this.#calls);
    if (turn && parts[0]) parts[0].attached = { turn };
    return { parts, finish: { unified, raw }, counts: countsOf(this.#usage), warnings: [] };
  }

  #addDelta(delta: Delta): void {
    const { content, refusal } = delta;
    this.#extras.add(delta);
    this.#write('reasoning', delta.reasoning_content || delta.reasoning);
    if (typeof content === 'string') this.#write('text', content);
    for (const { type, text, thinking } of Array.isArray(content) ? content : []) {
      if (type === 'text') this.#write('text', text);
      for (const thought of Array.isArray(thinking) ? thinking : []) this.#write('reasoning', fieldOf(thought, 'text'));
    }
    if (refusal) this.#isRefusal = true;
    this.#write('text', refusal);
    for (const wire of delta.tool_calls ?? []) {
      const { name, input } = addPiece(this.#calls, wire);
      this.#watch('call', input || name);
    }
  }

  #write(type: Prose['type'], text: unknown): void {
    if (typeof text !== 'string' || text === '') return;
    this.#watch(type, text);
    const last = this.#prose.at(-1);
    if (last?.type === type) last.text += text;
    else this.#prose.push({ type, text });
  }
}

/** Each with an id of its own, by which its result is paired with it. */
function callParts(calls: readonly Call[]): Part[] {
  return calls.map(({ id, name, input }, at) => {
    if (name === '') throw new RequestError({ kind: 'nonsense', said: 'a tool call without a name' });
    const isOwn = id !== '' && calls.findIndex((call) => call.id === id) === at;
    return { type: 'call', id: isOwn ? id : `call_${randomUUID().slice(-12)}`, name, input: parseInput(input) };
  });
}

function countsOf(usage: Chunk['usage']): Counts {
  const input = usage?.prompt_tokens ?? 0;
  // Some servers bill reasoning that shows only in the total.
  const beyondInput = input > 0 ? (usage?.total_tokens ?? 0) - input : 0;
  return {
    input,
    output: Math.max(usage?.completion_tokens ?? 0, beyondInput),
    cacheRead: usage?.prompt_tokens_details?.cached_tokens ?? 0,
    cacheWrite: usage?.prompt_tokens_details?.cache_write_tokens ?? 0,
  };
}
