// JSON whose numbers keep their digits. Node 20 has neither `JSON.rawJSON` nor a reviver's source text, so a number
// passes through `JSON.parse` and `JSON.stringify` as a string with a prefix that never leaves this process.
import { randomBytes } from 'node:crypto';
const PREFIX = `#${randomBytes(9).toString('base64url')}`;
const PREFIXED = new RegExp(`"${PREFIX}([^"]*)"`, 'g');
/** An escape, a quote or a number: enough to tell a number from digits in a string. */
const TOKEN = /\\.|"|-?\d[\d.eE+-]*/g;
const NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;
/** A number that a double would round or print differently, such as 9007199254740993 or 1.10. */
export class ExactNumber {
    #text;
    constructor(text) {
        this.#text = text;
    }
    get text() {
        return this.#text;
    }
    /** The number as a double, where that only changes how it is written. */
    toDouble() {
        const double = Number(this.#text);
        const isSame = Number.isFinite(double) && canonicalNumber(String(double)) === canonicalNumber(this.#text);
        return isSame && !isLongInteger(this.#text) ? double : undefined;
    }
    /** `restoreNumbers` turns this back into the number. */
    toJSON() {
        return PREFIX + this.#text;
    }
}
/** Whether the number is written as an integer, and is past 2^53. */
export function isLongInteger(text) {
    return /^-?\d+$/.test(text) && !Number.isSafeInteger(Number(text));
}
/** As `JSON.parse`, with an `ExactNumber` for each number that it would change. */
export function parseExactJson(json) {
    const prefixed = prefixNumbers(json);
    if (prefixed === undefined)
        return JSON.parse(json);
    const root = {};
    try {
        root.value = JSON.parse(prefixed);
    }
    catch {
        // This error quotes the real text.
        return JSON.parse(json);
    }
    // A reviver would take several times as long, and recurse.
    for (let pending = [root], holder; (holder = pending.pop());) {
        for (const key of Array.isArray(holder) ? holder.keys() : Object.keys(holder)) {
            const value = holder[key];
            if (typeof key === 'string' && key.startsWith(PREFIX))
                return JSON.parse(json);
            if (typeof value === 'object' && value !== null)
                pending.push(value);
            else if (typeof value === 'string' && value.startsWith(PREFIX))
                holder[key] = new ExactNumber(value.slice(PREFIX.length));
        }
    }
    return root.value;
}
/** Undefined where no number needs it. */
function prefixNumbers(json) {
    const pieces = [];
    let copied = 0;
    let inString = false;
    for (const { 0: token, index } of json.matchAll(TOKEN)) {
        if (token === '"')
            inString = !inString;
        if (inString || !NUMBER.test(token) || (String(Number(token)) === token && !isLongInteger(token)))
            continue;
        pieces.push(json.slice(copied, index), `"${PREFIX}`, token, '"');
        copied = index + token.length;
    }
    return copied === 0 ? undefined : pieces.join('') + json.slice(copied);
}
/** As `JSON.stringify`, with each `ExactNumber` as it was written. */
export function stringifyExactJson(value, replacer) {
    return restoreNumbers(JSON.stringify(value, replacer));
}
/** For JSON that a library's own `JSON.stringify` has made of a value with `ExactNumber`s. */
export function restoreNumbers(json) {
    return json.replaceAll(PREFIXED, '$1');
}
/** The same for every spelling of one number: 1.10, 1.1 and 11e-1. */
export function canonicalNumber(text) {
    const [, sign = '', whole = '', fraction = '', exponent = '0'] = /^(-?)(\d+)(?:\.(\d+))?(?:e(.+))?$/i.exec(text) ?? [];
    const digits = (whole + fraction).replace(/^0+/, '');
    let end = digits.length;
    while (digits[end - 1] === '0')
        end -= 1;
    if (end === 0)
        return '0';
    return `${sign}${digits.slice(0, end)}e${Number(exponent) - fraction.length + digits.length - end}`;
}
