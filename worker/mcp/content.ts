import { ExactNumber, parseExact, stringifyExact } from '../../core/input/exact-json.ts';
import { isFields, type Fields } from '../../core/input/fields.ts';
import { count } from '../../core/input/text.ts';
import { formatBytes } from '../../core/limits.ts';

/** Servers often give a file both as content and in `structuredContent`. A text this long is shown once. */
const REPEATED_CHARS = 1000;

/**
 * A tool's result, from `parseExact`, as text. What is not text is named, as a transcript holds only text, and what
 * the protocol does not define is shown as JSON.
 */
export function textOfResult(result: unknown): string {
  const fields = isFields(result) && !(result instanceof ExactNumber) ? result : { content: result };
  const { content, structuredContent, isError: _isError, resultType: _resultType, _meta, ...others } = fields;
  const blocks: unknown[] = [content ?? []].flat();
  const texts = blocks.map(textOfBlock);
  if (structuredContent !== undefined && structuredContent !== null) {
    texts.push(textOfData(structuredContent, blocks.filter(isFields), texts.some(Boolean)));
  }
  if (Object.keys(others).length > 0) texts.push(`[Other fields of the result:]\n${stringifyExact(others)}`);
  return texts.filter(Boolean).join('\n') || '[The result is empty.]';
}

function textOfBlock(block: unknown): string {
  if (typeof block === 'string') return block;
  const { type, text, data, mimeType, resource, uri, name, title, description, size } = isFields(block)
    ? block
    : ({} as Fields);
  if (type === 'text' && typeof text === 'string') return text;
  if ((type === 'image' || type === 'audio') && typeof data === 'string') return leftOut([mimeType ?? type], data);
  if (type === 'resource_link') {
    return `[Link: ${list([uri, name, title, description, mimeType, typeof size === 'number' ? formatBytes(size) : size])}]`;
  }
  if (type === 'resource' && isFields(resource)) {
    const what = [resource.uri, resource.mimeType];
    const parts = [
      ...(typeof resource.text === 'string' ? [`[${list(what)}]\n${resource.text}`] : []),
      ...(typeof resource.blob === 'string' ? [leftOut(what, resource.blob)] : []),
    ];
    if (parts.length > 0) return parts.join('\n');
  }
  return stringifyExact(block);
}

/** Empty where a text block says the same, as the protocol advises servers. */
function textOfData(data: unknown, blocks: readonly Fields[], followsText: boolean): string {
  const same = new Set([data, unwrap(data)].map((each) => stringifyExact(each)));
  const texts = blocks.flatMap(({ type, text }) => (type === 'text' && typeof text === 'string' ? text : []));
  if (texts.some((text) => text !== '' && (same.has(JSON.stringify(text)) || same.has(compact(text))))) return '';
  const given = new Set(blocks.flatMap(({ text, data, resource }) => [text, data, ...Object.values(resource ?? {})]));
  const shown = stringifyExact(data, (_key, value) =>
    typeof value === 'string' && value.length >= REPEATED_CHARS && given.has(value)
      ? `[The same ${count(value.length, 'character')} as in the content above.]`
      : value,
  );
  return followsText ? `[Structured content:]\n${shown}` : shown;
}

/** Server libraries wrap a value that is no object, as in `{"result": 5}`. */
function unwrap(data: unknown): unknown {
  const [only, other] = isFields(data) ? Object.entries(data) : [];
  return only && !other && ['result', 'content'].includes(only[0]) ? only[1] : data;
}

/** The text's JSON without spaces, or nothing where it is not JSON. */
function compact(text: string): string {
  try {
    return stringifyExact(parseExact(text));
  } catch {
    return '';
  }
}

function leftOut(what: readonly unknown[], base64: string): string {
  return `[Left out, as it is not text: ${list(what)}, ${formatBytes(Buffer.byteLength(base64, 'base64'))}.]`;
}

function list(values: readonly unknown[]): string {
  return values
    .filter((value) => value !== undefined && value !== null && value !== '')
    .map((value) => (typeof value === 'string' ? value : stringifyExact(value)))
    .join(', ');
}
