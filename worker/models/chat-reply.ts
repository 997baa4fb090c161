import { randomUUID } from 'node:crypto';
import type { Part } from '../../core/run/transcript.ts';
import { contentWatcher, parseArguments, type Counts, type Listener, type Streamed } from './api.ts';
import { ChatCalls, type Call } from './chat-calls.ts';
import type { Chunk, Delta } from './chat-chunk.ts';
import { Extras } from './chat-extras.ts';
import { isComplete, parseFinish, worseFinish, type Finish } from './finish.ts';
import { fieldOf, RequestError } from './server-error.ts';

type Prose = Exclude<Part, { type: 'call' }>;

/** A reply of Chat Completions, as far as it has come. */
export class ChatReply {
  readonly #listener: Listener;
  readonly #watch: ReturnType<typeof contentWatcher>;
  readonly #prose: Prose[] = [];
  readonly #calls = new ChatCalls();
  readonly #extras = new Extras();
  #counts: Counts = {};
  #finish?: Finish;
  #hasBegun = false;
  #isRefusal = false;
  #isOllama = false;

  constructor(listener: Listener) {
    this.#listener = listener;
    this.#watch = contentWatcher(listener);
  }

  add({ choices, usage, system_fingerprint: fingerprint }: Chunk): void {
    // Some gateways follow the real counts with zeros.
    if (usage?.prompt_tokens || usage?.completion_tokens) this.#listener.onCounts?.((this.#counts = countsOf(usage)));
    this.#isOllama ||= fingerprint === 'fp_ollama';
    const choice = choices?.[0];
    if (!choice) return;
    this.#hasBegun = true;
    const { finish_reason: reason, native_finish_reason: nativeReason } = choice;
    if (reason && reason !== 'null') this.#finish = worseFinish(this.#finish, parseFinish(reason));
    // OpenRouter passes its provider's own word on. One that is unknown here says nothing against OpenRouter's.
    const native = nativeReason && parseFinish(nativeReason);
    if (native && native.unified !== 'other') this.#finish = worseFinish(this.#finish, native);
    const delta = choice.delta ?? choice.message;
    if (delta) this.#addDelta(delta);
  }

  /** Some servers give no reason, and only say that they are done. A stream that was cut has neither. */
  end(isDone: boolean): Streamed {
    if (!this.#finish && !(isDone && this.#hasBegun)) throw new RequestError({ kind: 'cut' });
    const finish = this.#isRefusal ? parseFinish('refusal') : this.#finish;
    // A cut can fall before a call's name, and is then the fault to report.
    const { calls: all } = this.#calls;
    const calls = finish && !isComplete(finish) ? all.filter(({ name }) => name !== '') : all;
    const parts = [...this.#prose, ...callParts(calls)];
    // A transcript has no place for what belongs to a whole turn, so its first part carries that.
    const turn = this.#extras.ofTurn(calls);
    if (turn && parts[0]) parts[0].attached = { turn };
    return { parts, finish, counts: this.#counts, isOllama: this.#isOllama, warnings: [] };
  }

  #addDelta(delta: Delta): void {
    const { content, refusal } = delta;
    this.#watch('attached', this.#extras.add(delta));
    this.#write('reasoning', delta.reasoning_content || delta.reasoning);
    if (typeof content === 'string') this.#write('text', content);
    for (const { type, text, thinking, refusal: refused } of Array.isArray(content) ? content : []) {
      if (type === 'text') this.#write('text', text);
      if (type === 'refusal') this.#isRefusal = true;
      this.#write('text', refused);
      for (const thought of Array.isArray(thinking) ? thinking : []) this.#write('reasoning', fieldOf(thought, 'text'));
    }
    if (refusal) this.#isRefusal = true;
    this.#write('text', refusal);
    for (const wire of delta.tool_calls ?? []) this.#watch('call', this.#calls.add(wire));
  }

  #write(type: Prose['type'], text: unknown): void {
    if (typeof text !== 'string' || text === '') return;
    this.#watch(type, text.length);
    const part = this.#prose.find((each) => each.type === type);
    if (part) part.text += text;
    else this.#prose.push({ type, text });
  }
}

/** Each with an id of its own, by which its result is paired with it. */
function callParts(calls: readonly Call[]): Part[] {
  const taken = new Set(['']);
  return calls.map(({ id, name, input }) => {
    if (name === '') throw new RequestError({ kind: 'nonsense', said: 'a tool call without a name' });
    const isOwn = !taken.has(id);
    taken.add(id);
    return { type: 'call', id: isOwn ? id : `call_${randomUUID().slice(-12)}`, name, ...parseArguments(input) };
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
