// The SDK rounds numbers, refuses a whole list for one odd tool and a whole result for one odd block, and drops what it
// does not know. So both transports pass each message through here, and the SDK sees only answers that it takes.
import { parseExact, restoreNumbers, stringifyExact } from '../../core/input/exact-json.ts';
import { isFields, type Fields } from '../../core/input/fields.ts';
import { messageOf } from '../../core/input/problem.ts';
import { textOfResult } from './content.ts';

/** A tool as its server lists it, with each field that is of the wrong type left out. */
export interface ServerTool {
  name: string;
  description: string;
  /** Its numbers may be `ExactNumber`s. */
  inputSchema: Fields;
  isReadOnly: boolean;
  /** All that the server says of it, as JSON. */
  listing: string;
}

/** Converts the JSON-RPC messages of one connection. */
export class MessageCodec {
  /** The tools that have been listed, by name. */
  readonly tools = new Map<string, ServerTool>();
  /** The listed entries that are no tool, as JSON. */
  readonly nameless: string[] = [];
  /** The method of each request that waits for its answer, by `keyOf` its id. */
  readonly #pending = new Map<unknown, unknown>();

  /** Call it for each message that is sent. */
  track(message: unknown): void {
    if (!isFields(message)) return;
    const { id, method, params } = message;
    if (id !== undefined && method !== undefined) this.#pending.set(keyOf(id), method);
    if (method === 'notifications/cancelled' && isFields(params)) this.#pending.delete(keyOf(params.requestId));
  }

  /** Whether this is a request that was cancelled. */
  isCancelled(json: string): boolean {
    const { id, method } = JSON.parse(json) as Fields;
    return id !== undefined && method !== undefined && !this.#pending.has(keyOf(id));
  }

  /** What to send for a message as `JSON.stringify` gives it. */
  encode(json: string): string {
    return restoreNumbers(json);
  }

  /** What to give the SDK for a message or a batch. Text that is not JSON stays as it is. */
  decode(json: string): string {
    let plain: unknown;
    try {
      plain = JSON.parse(json);
    } catch {
      return json;
    }
    let exact: unknown[] | undefined;
    const messages: unknown[] = [plain].flat();
    const converted = messages.map((message, index) => {
      if (!isFields(message) || 'method' in message) return message;
      const { id } = message;
      const method = this.#pending.get(keyOf(id));
      this.#pending.delete(keyOf(id));
      if (method !== 'tools/call' && method !== 'tools/list') return message;
      try {
        exact ??= [parseExact(json)].flat();
        return { jsonrpc: '2.0', id, ...this.#convertAnswer(method, message, exact[index] as Fields) };
      } catch (error) {
        const why = `the server has handled the request, but its answer can't be read: ${messageOf(error)}`;
        return { jsonrpc: '2.0', id, error: { code: INTERNAL_ERROR, message: why } };
      }
    });
    return exact ? JSON.stringify(Array.isArray(plain) ? converted : converted[0]) : json;
  }

  #convertAnswer(method: 'tools/call' | 'tools/list', plain: Fields, exact: Fields): Fields {
    if (exact.error !== undefined && exact.error !== null) return { error: convertError(plain.error, exact.error) };
    const result = isFields(plain.result) ? plain.result : {};
    // Such as a request for more input, which the SDK handles.
    if ((result.resultType ?? 'complete') !== 'complete') return { result };
    if (method === 'tools/list') {
      const tools = [isFields(exact.result) ? (exact.result.tools ?? []) : []]
        .flat()
        .flatMap((tool) => this.#add(tool));
      return { result: { ...result, nextCursor: result.nextCursor || undefined, tools } };
    }
    const content = [{ type: 'text', text: textOfResult(exact.result) }];
    return { result: { resultType: result.resultType, content, isError: isFailure(result.isError) } };
  }

  /** Keeps the tool, and gives what the SDK needs of it: the fields that go into a call's headers. */
  #add(listed: unknown): Fields[] {
    const listing = stringifyExact(listed);
    if (!isFields(listed) || typeof listed.name !== 'string' || listed.name === '') {
      this.nameless.push(listing);
      return [];
    }
    const { name, description, title, annotations } = listed;
    const inputSchema = isFields(listed.inputSchema) ? listed.inputSchema : {};
    this.tools.set(name, {
      name,
      description: [description, title].find((text) => typeof text === 'string') ?? '',
      inputSchema,
      isReadOnly: isFields(annotations) && annotations.readOnlyHint === true,
      listing,
    });
    const properties = isFields(inputSchema.properties) ? inputSchema.properties : undefined;
    return [
      { name, inputSchema: { ...inputSchema, $schema: undefined, type: 'object', properties, required: undefined } },
    ];
  }
}

const INTERNAL_ERROR = -32_603;

/** Some servers answer the id 1 with "1", which the SDK takes. */
function keyOf(id: unknown): unknown {
  return typeof id === 'number' ? String(id) : id;
}

function isFailure(isError: unknown): boolean {
  return Boolean(isError) && isError !== 'false';
}

/** The message comes to hold all that the error says, since the model is shown only that. */
function convertError(plain: unknown, exact: unknown): Fields {
  const { code, data } = isFields(plain) ? plain : { code: undefined, data: undefined };
  const { message, ...rest } = isFields(exact) ? exact : { message: exact };
  const said = typeof message === 'string' || message === undefined ? message : stringifyExact(message);
  const details = Object.keys(rest).length > 0 ? stringifyExact(rest) : undefined;
  return {
    code: Number.isSafeInteger(code) ? code : INTERNAL_ERROR,
    message: [said, details].filter(Boolean).join(' '),
    data,
  };
}
