import type { Fields } from '../../core/input/fields.ts';
import type { CallPiece } from './chat-chunk.ts';

/** A call, or a piece of one, as the server labelled it. */
export interface Call {
  id: string;
  name: string;
  input: string;
  extras?: Fields;
}

/** What a call counts towards the limit on a reply before it has any text, so that endless empty ones end too. */
const CALL_CHARS = 64;

/** Puts streamed calls together. Servers leave the index out, or reuse it, and do the same with the id. */
export class ChatCalls {
  readonly calls: OpenCall[] = [];
  /** The latest call by its index, by its id, and by both. */
  readonly #latest = new Map<string, OpenCall>();

  /** Adds a piece to its call, and returns how many characters that adds to the reply. */
  add(wire: CallPiece): number {
    const input = wire.function?.arguments ?? '';
    const piece: Call = {
      id: wire.id ?? '',
      name: wire.function?.name?.trim() ?? '',
      input: typeof input === 'string' ? input : JSON.stringify(input),
    };
    const index = wire.index ?? '';
    let call = (piece.id && this.#latest.get(`${index} ${piece.id}`)) || this.#latest.get(`${index}`);
    let added = piece.input.length + (wire.extra_content ? JSON.stringify(wire.extra_content).length : 0);
    if (!call || startsAnother(piece, call)) {
      this.calls.push((call = new OpenCall()));
      this.#latest.set(`${index}`, call).set('', call);
      added += CALL_CHARS;
    }
    if (call.id === '' && piece.id !== '') {
      call.id = piece.id;
      this.#latest.set(`${index} ${piece.id}`, call).set(` ${piece.id}`, call);
      added += piece.id.length;
    }
    if (call.name === '') added += (call.name = piece.name).length;
    call.append(piece.input);
    call.extras = wire.extra_content ?? call.extras;
    return added;
  }
}

/** It follows its arguments' braces as they come, since parsing them anew for each piece would be quadratic. */
class OpenCall implements Call {
  id = '';
  name = '';
  input = '';
  extras?: Fields;
  /** Whether the arguments' outermost brace is closed. */
  isWhole = false;
  #depth = 0;
  #inString = false;
  #isEscaped = false;

  append(text: string): void {
    this.input += text;
    for (const character of text) {
      if (this.#isEscaped) this.#isEscaped = false;
      else if (character === '"') this.#inString = !this.#inString;
      else if (this.#inString) this.#isEscaped = character === '\\';
      else if (character === '{') this.isWhole = ++this.#depth === 0;
      else if (character === '}') this.isWhole = --this.#depth === 0;
    }
  }
}

/** A name alone is no sign of a new call: some servers repeat it with every piece, even under a new id. */
function startsAnother(piece: Call, call: OpenCall): boolean {
  if (piece.name === '' || call.name === '') return false;
  if (piece.name !== call.name) return true;
  const hasNewId = piece.id !== '' && piece.id !== call.id;
  if (call.isWhole) return hasNewId || piece.input.trim() !== '';
  return hasNewId && (call.input === '' || /^\s*(\{|$)/.test(piece.input));
}
