import { sha256Hex } from '../../digest.ts';
import { KiB, limits } from '../../limits.ts';
/*
 * A pack is a set of parts, each named by its content. The root part is one line of JSON, the `Header`.
 * The index follows that line where it fits, and has parts of its own where it doesn't.
 * The index and every file are stored as raw DEFLATE, or as they are where that is no smaller.
 */
export const PACK_FORMAT = 1;
/** In base64 this is 240 KiB, which leaves room in the 256 KiB annotation of a client-side `kubectl apply`. */
export const PART_BYTES = 180 * KiB;
/** The index repeats descriptions and paths, and never holds a body. */
export const MAX_INDEX_BYTES = 2 * limits.catalogBytes;
/** Parsed, a value takes many times its characters. 10,000 skills with ten files each have fewer. */
const MAX_INDEX_VALUES = 1500000;
/** Whether the index's JSON has too many values to parse. It counts commas and opening brackets outside strings. */
export function hasTooManyValues(json) {
    if (json.length <= MAX_INDEX_VALUES)
        return false;
    const [quote, backslash, comma, bracket, brace] = Buffer.from('"\\,[{');
    let values = 0;
    let isQuoted = false;
    for (let at = 0; at < json.length && values <= MAX_INDEX_VALUES; at++) {
        const byte = json[at];
        if (byte === backslash)
            at++;
        else if (byte === quote)
            isQuoted = !isQuoted;
        else if (!isQuoted && (byte === comma || byte === bracket || byte === brace))
            values++;
    }
    return values > MAX_INDEX_VALUES;
}
export function digestToPartName(digest) {
    return digest.slice(0, 24);
}
export function computePartName(bytes) {
    return digestToPartName(sha256Hex(bytes));
}
