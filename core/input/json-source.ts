// What JSON.parse does not tell: how a value was written, and whether a key was written twice.
import { messageOf } from './problem.ts';
import { truncate } from './text.ts';

export type JsonPath = readonly (string | number)[];

/** Parses JSON, and refuses an object with a duplicate key, since parsers disagree on which value counts. */
export function parseStrictly(json: string): { value: unknown } | { fault: string } {
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch (error) {
    // V8 quotes a few characters of the text, which could be half a secret.
    return { fault: messageOf(error).replace(/, (?:\.\.\.)?".*$/s, '') };
  }
  const key = visitValues(json, () => undefined);
  return key === undefined ? { value } : { fault: `an object has the key ${JSON.stringify(truncate(key, 200))} twice` };
}

/** The text of each value of valid JSON whose path matches, in order. `*` matches any key or index. */
export function sourcesAt(json: string, pattern: JsonPath): { path: JsonPath; source: string }[] {
  const found: { path: JsonPath; source: string }[] = [];
  visitValues(json, (path, start, end) => {
    if (path.length !== pattern.length || !pattern.every((key, at) => key === '*' || key === path[at])) return;
    found.push({ path: [...path], source: json.slice(start, end) });
  });
  return found;
}

/**
 * Visits each value of valid JSON, inner ones first, and returns the first duplicate key. `path` is reused between
 * visits. It does not recurse, so any depth is fine.
 */
export function visitValues(
  json: string,
  visit: (path: JsonPath, start: number, end: number) => void,
): string | undefined {
  const token = /[{}[\],"]|[\w.+-]+/g;
  const path: (string | number)[] = [];
  const open: { start: number; keys?: Set<string> }[] = [];
  let expectsKey = false;
  let duplicate: string | undefined;
  for (let match = token.exec(json); match; match = token.exec(json)) {
    const [text] = match;
    const keys = open.at(-1)?.keys;
    if (text === '"') token.lastIndex = endOfString(json, match.index);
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

function endOfString(json: string, start: number): number {
  let at = start + 1;
  while (at < json.length && json[at] !== '"') at += json[at] === '\\' ? 2 : 1;
  return at + 1;
}
