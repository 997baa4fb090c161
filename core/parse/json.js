import { truncate } from '../text.ts';
import { getErrorMessage } from './diagnostics.ts';
/** Whether data that no schema has seen yet is a map. */
export function isRecord(value) {
    return typeof value === 'object' && value !== null && !Array.isArray(value);
}
/** Parses JSON, and refuses an object with a duplicate key, since parsers disagree on which value counts. */
export function parseStrictJson(json) {
    let value;
    try {
        value = JSON.parse(json);
    }
    catch (error) {
        // V8 quotes a few characters of the text, which could be half a secret.
        return { fault: getErrorMessage(error).replace(/, (?:\.\.\.)?".*$/s, '') };
    }
    const key = visitJsonValues(json, () => undefined);
    return key === undefined ? { value } : { fault: `an object has the key ${JSON.stringify(truncate(key, 200))} twice` };
}
/** The text of each value of valid JSON whose path matches, in order. `*` matches any key or index. */
export function findJsonSources(json, pattern) {
    const found = [];
    visitJsonValues(json, (path, start, end) => {
        if (path.length !== pattern.length || !pattern.every((key, at) => key === '*' || key === path[at]))
            return;
        found.push({ path: [...path], source: json.slice(start, end) });
    });
    return found;
}
/**
 * Visits each value of valid JSON, inner ones first, and returns the first duplicate key. `path` is reused between
 * visits. It does not recurse, so any depth is fine.
 */
export function visitJsonValues(json, visit) {
    const token = /[{}[\],"]|[\w.+-]+/g;
    const path = [];
    const open = [];
    let expectsKey = false;
    let duplicate;
    for (let match = token.exec(json); match; match = token.exec(json)) {
        const [text] = match;
        const keys = open.at(-1)?.keys;
        if (text === '"')
            token.lastIndex = findStringEnd(json, match.index);
        if (text === '{' || text === '[') {
            open.push({ start: match.index, keys: text === '{' ? new Set() : undefined });
            path.push(0);
        }
        else if (text === '}' || text === ']') {
            path.pop();
            visit(path, open.pop()?.start ?? 0, token.lastIndex);
        }
        else if (text === ',') {
            if (!keys)
                path.push(Number(path.pop()) + 1);
        }
        else if (keys && expectsKey) {
            const key = JSON.parse(json.slice(match.index, token.lastIndex));
            if (keys.has(key))
                duplicate ??= key;
            keys.add(key);
            path[path.length - 1] = key;
        }
        else
            visit(path, match.index, token.lastIndex);
        expectsKey = text === '{' || text === ',';
    }
    return duplicate;
}
function findStringEnd(json, start) {
    let at = start + 1;
    while (at < json.length && json[at] !== '"')
        at += json[at] === '\\' ? 2 : 1;
    return at + 1;
}
/** Undefined where the text is not JSON. A parser's own message quotes a part of the text, which may be a key. */
export function tryParseJson(text) {
    try {
        return JSON.parse(text);
    }
    catch {
        return undefined;
    }
}
export function getField(value, name) {
    return typeof value === 'object' && value !== null ? Reflect.get(value, name) : undefined;
}
/** The items of a list with their positions, or the fields of a map with their names. */
export function listChildren(value) {
    if (Array.isArray(value))
        return [...value.entries()];
    return isRecord(value) ? Object.entries(value) : [];
}
