// The MCP SDK rounds numbers, rejects a whole list for one malformed tool and a whole result for one malformed block,
// and drops unknown fields. Both transports therefore pass every message through this codec, so that the SDK sees only
// responses that it accepts.
import { formatBytes } from '../../core/limits.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import { ExactNumber, parseExactJson, stringifyExactJson } from '../../core/parse/exact-json.ts';
import { isRecord, tryParseJson, type UnknownRecord } from '../../core/parse/json.ts';
import { formatCount } from '../../core/text.ts';

/** A tool as its server lists it. Fields of the wrong type are omitted. */
export interface McpServerTool {
  name: string;
  description: string;
  /** Its numbers may be `ExactNumber`s. */
  inputSchema: UnknownRecord;
  isReadOnly: boolean;
  /** The server's complete entry for the tool, as JSON. */
  listing: string;
}

/** Converts the JSON-RPC messages of one connection. */
export class MessageCodec {
  /** The tools that have been listed, by name. */
  readonly tools = new Map<string, McpServerTool>();
  /** The listed entries that have no name, as JSON. */
  readonly nameless: string[] = [];
  /** The method of each request that awaits a response, by normalized id. */
  readonly #pending = new Map<unknown, unknown>();

  /** Must be called for every outgoing message. */
  track(message: unknown): void {
    if (!isRecord(message)) return;
    const { id, method, params } = message;
    if (id !== undefined && method !== undefined) this.#pending.set(normalizeId(id), method);
    if (method === 'notifications/cancelled' && isRecord(params)) this.#pending.delete(normalizeId(params.requestId));
  }

  /** Whether the JSON is a request that has been cancelled. */
  isCancelled(json: string): boolean {
    const { id, method } = JSON.parse(json) as UnknownRecord;
    return id !== undefined && method !== undefined && !this.#pending.has(normalizeId(id));
  }

  /** Converts an incoming message or batch for the SDK. Text that is not JSON is returned unchanged. */
  decode(json: string): string {
    const plain = tryParseJson(json);
    if (plain === undefined) return json;
    let exact: unknown[] | undefined;
    const messages: unknown[] = [plain].flat();
    const converted = messages.map((message, index) => {
      if (!isRecord(message) || 'method' in message) return message;
      const { id } = message;
      const method = this.#pending.get(normalizeId(id));
      this.#pending.delete(normalizeId(id));
      if (method !== 'tools/call' && method !== 'tools/list') return message;
      try {
        exact ??= [parseExactJson(json)].flat();
        return { jsonrpc: '2.0', id, ...this.#convertAnswer(method, message, exact[index] as UnknownRecord) };
      } catch (error) {
        const why = `the server has handled the request, but its answer can't be read: ${getErrorMessage(error)}`;
        return { jsonrpc: '2.0', id, error: { code: INTERNAL_ERROR, message: why } };
      }
    });
    return exact ? JSON.stringify(Array.isArray(plain) ? converted : converted[0]) : json;
  }

  #convertAnswer(method: 'tools/call' | 'tools/list', plain: UnknownRecord, exact: UnknownRecord): UnknownRecord {
    if (exact.error !== undefined && exact.error !== null) return { error: convertError(plain.error, exact.error) };
    const result = isRecord(plain.result) ? plain.result : {};
    // For example a request for more input, which the SDK handles.
    if ((result.resultType ?? 'complete') !== 'complete') return { result };
    if (method === 'tools/list') {
      const listed = isRecord(exact.result) ? (exact.result.tools ?? []) : [];
      const tools = [listed].flat().flatMap((tool) => this.#add(tool));
      return { result: { ...result, nextCursor: result.nextCursor || undefined, tools } };
    }
    const content = [{ type: 'text', text: formatResult(exact.result) }];
    const isError = Boolean(result.isError) && result.isError !== 'false';
    return { result: { resultType: result.resultType, content, isError } };
  }

  /** Records the tool, and returns what the SDK needs of it: the properties that map to request headers. */
  #add(listed: unknown): UnknownRecord[] {
    const listing = stringifyExactJson(listed);
    if (!isRecord(listed) || typeof listed.name !== 'string' || listed.name === '') {
      this.nameless.push(listing);
      return [];
    }
    const { name, description, title, annotations } = listed;
    const inputSchema = isRecord(listed.inputSchema) ? listed.inputSchema : {};
    this.tools.set(name, {
      name,
      description: [description, title].find((text) => typeof text === 'string') ?? '',
      inputSchema,
      isReadOnly: isRecord(annotations) && annotations.readOnlyHint === true,
      listing,
    });
    const properties = isRecord(inputSchema.properties) ? inputSchema.properties : undefined;
    const accepted = { ...inputSchema, $schema: undefined, type: 'object', properties, required: undefined };
    return [{ name, inputSchema: accepted }];
  }
}

const INTERNAL_ERROR = -32_603;

/** Some servers answer request 1 with id "1", which the SDK accepts. */
const normalizeId = (id: unknown): unknown => (typeof id === 'number' ? String(id) : id);

/** Puts the whole error into `message`, because the model sees only that field. */
function convertError(plain: unknown, exact: unknown): UnknownRecord {
  const { code, data } = isRecord(plain) ? plain : { code: undefined, data: undefined };
  const { message, ...rest } = isRecord(exact) ? exact : { message: exact };
  const text = typeof message === 'string' || message === undefined ? message : stringifyExactJson(message);
  const details = Object.keys(rest).length > 0 ? stringifyExactJson(rest) : undefined;
  const whole = [text, details].filter(Boolean).join(' ');
  return { code: Number.isSafeInteger(code) ? code : INTERNAL_ERROR, message: whole, data };
}

/** Servers often return a file both as content and in `structuredContent`. A text this long is shown only once. */
const REPEATED_CHARS = 1000;

/** Formats a result as text, all that a transcript holds. Binary content is described, and unknown fields are JSON. */
function formatResult(result: unknown): string {
  const fields = isRecord(result) && !(result instanceof ExactNumber) ? result : { content: result };
  const { content, structuredContent, isError: _isError, resultType: _resultType, _meta, ...others } = fields;
  const blocks: unknown[] = [content ?? []].flat();
  const texts = blocks.map(formatBlock);
  if (structuredContent !== undefined && structuredContent !== null) {
    texts.push(formatStructuredContent(structuredContent, blocks.filter(isRecord), texts.some(Boolean)));
  }
  if (Object.keys(others).length > 0) texts.push(`[Other fields of the result:]\n${stringifyExactJson(others)}`);
  return texts.filter(Boolean).join('\n') || '[The result is empty.]';
}

function formatBlock(block: unknown): string {
  if (typeof block === 'string') return block;
  const fields: UnknownRecord = isRecord(block) ? block : {};
  const { type, text, data, mimeType, resource, uri, name, title, description, size } = fields;
  if (type === 'text' && typeof text === 'string') return text;
  if ((type === 'image' || type === 'audio') && typeof data === 'string')
    return describeBinary([mimeType ?? type], data);
  if (type === 'resource_link') {
    return `[Link: ${joinValues([uri, name, title, description, mimeType, typeof size === 'number' ? formatBytes(size) : size])}]`;
  }
  if (type === 'resource' && isRecord(resource)) {
    const what = [resource.uri, resource.mimeType];
    const parts = [
      ...(typeof resource.text === 'string' ? [`[${joinValues(what)}]\n${resource.text}`] : []),
      ...(typeof resource.blob === 'string' ? [describeBinary(what, resource.blob)] : []),
    ];
    if (parts.length > 0) return parts.join('\n');
  }
  return stringifyExactJson(block);
}

/** Returns '' if a text block has the same content, which the protocol advises servers to send. */
function formatStructuredContent(data: unknown, blocks: readonly UnknownRecord[], followsText: boolean): string {
  const same = new Set([data, unwrap(data)].map((each) => stringifyExactJson(each)));
  const texts = blocks.flatMap(({ type, text }) => (type === 'text' && typeof text === 'string' ? text : []));
  if (texts.some((text) => text !== '' && (same.has(JSON.stringify(text)) || same.has(compact(text))))) return '';
  const given = new Set(blocks.flatMap(({ text, data, resource }) => [text, data, ...Object.values(resource ?? {})]));
  const shown = stringifyExactJson(data, (_key, value) =>
    typeof value === 'string' && value.length >= REPEATED_CHARS && given.has(value)
      ? `[The same ${formatCount(value.length, 'character')} as in the content above.]`
      : value,
  );
  return followsText ? `[Structured content:]\n${shown}` : shown;
}

/** Server libraries wrap a non-object value, as in `{"result": 5}`. */
function unwrap(data: unknown): unknown {
  const [only, other] = isRecord(data) ? Object.entries(data) : [];
  return only && !other && ['result', 'content'].includes(only[0]) ? only[1] : data;
}

/** Returns the JSON without whitespace, or '' if the text is not JSON. */
function compact(text: string): string {
  try {
    return stringifyExactJson(parseExactJson(text));
  } catch {
    return '';
  }
}

function describeBinary(what: readonly unknown[], base64: string): string {
  return `[Left out, as it is not text: ${joinValues(what)}, ${formatBytes(Buffer.byteLength(base64, 'base64'))}.]`;
}

function joinValues(values: readonly unknown[]): string {
  return values
    .filter((value) => value !== undefined && value !== null && value !== '')
    .map((value) => (typeof value === 'string' ? value : stringifyExactJson(value)))
    .join(', ');
}
