/** Undefined where the text is not JSON. A parser's own message quotes a part of the text, which may be a key. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
