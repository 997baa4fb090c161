import type { Fields } from '../../core/input/fields.ts';
import type { Call } from './chat-calls.ts';
import type { Delta } from './chat-chunk.ts';

/**
 * The fields of a streamed message that servers want back: OpenRouter's `reasoning_details`, Gemini's `extra_content`
 * on it and on its calls, and whether the reasoning came as `reasoning`.
 */
export class Extras {
  readonly #turn: Fields = {};
  readonly #details: Fields[] = [];

  /** Returns how many characters the delta adds. */
  add(delta: Delta): number {
    if (delta.reasoning && !delta.reasoning_content) this.#turn.reasoningField = 'reasoning';
    if (delta.extra_content) this.#turn.extra_content = delta.extra_content;
    let added = delta.extra_content ? JSON.stringify(delta.extra_content).length : 0;
    for (const detail of delta.reasoning_details ?? []) added += addDetail(this.#details, detail);
    return added;
  }

  /** Undefined where the server attached nothing. */
  ofTurn(calls: readonly Call[]): Fields | undefined {
    const turn = { ...this.#turn };
    const callExtras = calls.flatMap(({ extras }, at) => (extras ? [[at, extras] as const] : []));
    if (this.#details.length > 0) turn.reasoning_details = this.#details;
    if (callExtras.length > 0) turn.callExtras = Object.fromEntries(callExtras);
    return Object.keys(turn).length > 0 ? turn : undefined;
  }
}

/** Every piece repeats these, so they count towards the limit only past this length. */
const LABELS: ReadonlySet<string> = new Set(['type', 'format', 'index', 'id']);
const LABEL_CHARS = 100;
/** What a block counts before it has any text, so that endless empty ones end too. */
const BLOCK_CHARS = 16;

/** A block of text or summary streams in pieces, with its signature in the last. It must go back as one. */
function addDetail(details: Fields[], detail: Fields): number {
  const last = details.at(-1);
  const field = detail.type === 'reasoning.text' ? 'text' : detail.type === 'reasoning.summary' ? 'summary' : undefined;
  const isNew = !field || !last || last.type !== detail.type || last.index !== detail.index;
  const block = isNew ? { ...detail } : last;
  if (isNew) details.push(block);
  let added = isNew ? BLOCK_CHARS : 0;
  for (const [key, value] of Object.entries(detail)) {
    if (!value) continue;
    const chars = typeof value === 'string' ? value.length : JSON.stringify(value).length;
    if (LABELS.has(key)) added += Math.max(0, chars - LABEL_CHARS);
    else added += chars + (isNew || !Object.hasOwn(block, key) ? key.length : 0);
    const earlier = block[key];
    // `+` links two strings, where `join` would copy all that came before.
    if (!isNew)
      block[key] = key === field && typeof earlier === 'string' && typeof value === 'string' ? earlier + value : value;
  }
  return added;
}
