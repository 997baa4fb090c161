import type { Fields } from '../../core/input/fields.ts';
import type { CallPiece } from './chat-chunk.ts';
import { parseJson } from './json.ts';

/** A call, or a piece of one, as the server labelled it. */
export interface Call {
  index?: number;
  id: string;
  name: string;
  input: string;
  extras?: Fields;
}

/** Adds a piece to its call, and gives it. Servers leave the index out, or reuse it, and do the same with the id. */
export function addPiece(calls: Call[], wire: CallPiece): Call {
  const input = wire.function?.arguments ?? '';
  const piece: Call = {
    index: wire.index ?? undefined,
    id: wire.id ?? '',
    name: wire.function?.name?.trim() ?? '',
    input: typeof input === 'string' ? input : JSON.stringify(input),
  };
  const alike = calls.filter(({ index }) => piece.index === undefined || index === piece.index);
  let call = alike.findLast(({ id }) => id !== '' && id === piece.id) ?? alike.at(-1);
  if (!call || startsAnother(piece, call)) calls.push((call = { index: piece.index, id: '', name: '', input: '' }));
  call.id ||= piece.id;
  call.name ||= piece.name;
  call.input += piece.input;
  call.extras = wire.extra_content ?? call.extras;
  return piece;
}

/** A name alone is no sign of a new call: some servers repeat it with every piece, even under a new id. */
function startsAnother(piece: Call, call: Call): boolean {
  if (piece.name === '' || call.name === '') return false;
  if (piece.name !== call.name) return true;
  const isWhole = /}\s*$/.test(call.input) && parseJson(call.input) !== undefined;
  const hasNewId = piece.id !== '' && piece.id !== call.id;
  if (isWhole) return hasNewId || piece.input.trim() !== '';
  return hasNewId && (call.input === '' || /^\s*(\{|$)/.test(piece.input));
}
