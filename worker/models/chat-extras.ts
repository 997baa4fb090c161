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

  add(delta: Delta): void {
    if (delta.reasoning && !delta.reasoning_content) this.#turn.reasoningField = 'reasoning';
    if (delta.extra_content) this.#turn.extra_content = delta.extra_content;
    for (const detail of delta.reasoning_details ?? []) addDetail(this.#details, detail);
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

/** A block of text or summary streams in pieces, with its signature in the last. It must go back as one. */
function addDetail(details: Fields[], detail: Fields): void {
  const last = details.at(-1);
  const field = detail.type === 'reasoning.text' ? 'text' : detail.type === 'reasoning.summary' ? 'summary' : undefined;
  if (!field || !last || last.type !== detail.type || last.index !== detail.index) {
    details.push({ ...detail });
    return;
  }
  const joined = [last[field], detail[field]].filter((piece) => typeof piece === 'string').join('');
  Object.assign(last, Object.fromEntries(Object.entries(detail).filter(([, value]) => value)), { [field]: joined });
}
