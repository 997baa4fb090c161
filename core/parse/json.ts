import { truncate } from '../text.ts';
import { getErrorMessage, type FieldPath } from './diagnostics.ts';

export type UnknownRecord = Record<string, unknown>;

/** Whether the value is an object and not an array. */
export function isRecord(value: unknown): value is UnknownRecord {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function getField(value: unknown, name: string): unknown {
  return typeof value === 'object' && value !== null ? Reflect.get(value, name) : undefined;
}

/** The index and value of each list item, or the key and value of each object field. */
export function listChildren(value: unknown): [FieldPath[number], unknown][] {
  if (Array.isArray(value)) return [...value.entries()];
  return isRecord(value) ? Object.entries(value) : [];
}

type JsonPath = readonly (string | number)[];

/** Returns undefined for invalid JSON. The parser's error is dropped because it may quote a secret. */
export function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Parses JSON and rejects duplicate keys, because parsers disagree on which value wins. */
export function parseStrictJson(json: string): { value: unknown } | { error: string } {
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch (error) {
    // Remove V8's excerpt of the text, which could be part of a secret.
    return { error: getErrorMessage(error).replace(/, (?:\.\.\.)?".*$/s, '') };
  }
  const key = visitJsonValues(json, () => undefined);
  return key === undefined ? { value } : { error: `an object has the key ${JSON.stringify(truncate(key, 200))} twice` };
}

/** The source text of each value whose path matches, in order. `*` matches any key or index. The JSON must be valid. */
export function findJsonSources(json: string, pattern: JsonPath): { path: JsonPath; source: string }[] {
  const found: { path: JsonPath; source: string }[] = [];
  visitJsonValues(json, (path, start, end) => {
    if (path.length !== pattern.length || !pattern.every((key, at) => key === '*' || key === path[at])) return;
    found.push({ path: [...path], source: json.slice(start, end) });
  });
  return found;
}

/** The `path` array is reused between visits. */
type JsonVisitor = (path: JsonPath, start: number, end: number) => void;

/** Visits each value of valid JSON, children first and without recursion. Returns the first duplicate key. */
export function visitJsonValues(json: string, visit: JsonVisitor): string | undefined {
  const token = /[{}[\],"]|[\w.+-]+/g;
  const path: (string | number)[] = [];
  const open: { start: number; keys?: Set<string> }[] = [];
  let expectsKey = false;
  let duplicate: string | undefined;
  for (let match = token.exec(json); match; match = token.exec(json)) {
    const [text] = match;
    const keys = open.at(-1)?.keys;
    if (text === '"') token.lastIndex = findStringEnd(json, match.index);
    if (text === '{' || text === '[') {
      open.push({ start: match.index, keys: text === '{' ? new Set() : undefined });
      path.push(0);
    } else if (text === '}' || text === ']') {
      path.pop();
      visit(path, open.pop()?.start ?? 0, token.lastIndex);
    } else if (text === ',') {
      if (!keys) path.push(Number(path.pop()) + 1);
    } else if (keys && expectsKey) {
      const key = JSON.parse(json.slice(match.index, token.lastIndex)) as string;
      if (keys.has(key)) duplicate ??= key;
      keys.add(key);
      path[path.length - 1] = key;
    } else visit(path, match.index, token.lastIndex);
    expectsKey = text === '{' || text === ',';
  }
  return duplicate;
}

function findStringEnd(json: string, start: number): number {
  let at = start + 1;
  while (at < json.length && json[at] !== '"') at += json[at] === '\\' ? 2 : 1;
  return at + 1;
}

/** The JSON Schema of an object with exactly these fields, all required, as providers' strict modes demand. */
export function closedObjectSchema(properties: Record<string, UnknownRecord>): UnknownRecord {
  return { type: 'object', properties, required: Object.keys(properties), additionalProperties: false };
}
