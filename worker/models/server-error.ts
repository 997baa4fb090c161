import { APICallError, InvalidResponseDataError } from '@ai-sdk/provider';
import { codeOf, messageOf } from '../../core/input/problem.ts';
import { parseJson } from './json.ts';
import { BrokenStream } from './stream.ts';

/** What went wrong with one request, whichever client reported it and however. Its texts may hold the key. */
export type ServerError =
  /** `status` is absent for an error inside a stream. `body` is all that was sent, `said` its message. */
  | { kind: 'answered'; status?: number; said: string; body: string; headers: Record<string, string> }
  | { kind: 'unreachable'; code: string; said: string }
  | { kind: 'nonsense'; said: string }
  | { kind: 'cut' }
  | { kind: 'silent' };

export function serverErrorOf(error: unknown): ServerError {
  if (error instanceof BrokenStream) {
    if (error.how === 'error') return inStream(error.cause);
    return error.how === 'nonsense' ? { kind: 'nonsense', said: String(error.cause) } : { kind: error.how };
  }
  const root = rootCause(error);
  const code = String(codeOf(root));
  if (APICallError.isInstance(error) && error.statusCode !== undefined && error.statusCode >= 300) {
    const { statusCode: status, responseBody: body = '', responseHeaders: headers = {} } = error;
    // The SDK makes up a status for an error in a stream's first event.
    const event = status >= 500 && headers['content-type']?.includes('text/event-stream') && parseJson(body);
    if (event) return inStream(event);
    const own = withoutEcho(body);
    return { kind: 'answered', status, said: wordsOf(own), body: own, headers };
  }
  if (/^UND_ERR_(HEADERS|BODY)_TIMEOUT$/.test(code)) return { kind: 'silent' };
  if (/^(UND_ERR_SOCKET|UND_ERR_RES_CONTENT_LENGTH_MISMATCH|ECONNRESET|EPIPE)$/.test(code)) return { kind: 'cut' };
  if (APICallError.isInstance(error) && error.statusCode === undefined) {
    return { kind: 'unreachable', code, said: messageOf(root) };
  }
  return { kind: 'nonsense', said: messageOf(root) };
}

function inStream(event: unknown): ServerError {
  if (InvalidResponseDataError.isInstance(event) && event.message.includes('without a finish reason')) {
    return { kind: 'cut' };
  }
  // An event that the SDK could not parse is still the server's error if it says so.
  const isUnparsed = /^AI_(JSONParse|TypeValidation)Error$/.test(String(fieldOf(event, 'name')));
  const value = isUnparsed ? (fieldOf(event, 'value') ?? fieldOf(event, 'text')) : event;
  if (isUnparsed && !fieldOf(value, 'error')) return { kind: 'nonsense', said: JSON.stringify(value) ?? '' };
  if (value instanceof Error) return serverErrorOf(value);
  const body = JSON.stringify(value) ?? '';
  const code = Number(fieldOf(value, 'code'));
  return {
    kind: 'answered',
    status: code >= 400 && code < 600 ? code : undefined,
    said: wordsOf(body),
    body,
    headers: {},
  };
}

function rootCause(error: unknown): unknown {
  if (error instanceof AggregateError) return rootCause(error.errors[0]);
  return error instanceof Error && error.cause instanceof Error ? rootCause(error.cause) : error;
}

function fieldOf(value: unknown, name: string): unknown {
  return typeof value === 'object' && value !== null ? Reflect.get(value, name) : undefined;
}

/** Python servers quote the request in a validation error. The prompt's words must not pass for the server's. */
function withoutEcho(body: string): string {
  return JSON.stringify(parseJson(body), (name, value: unknown) => (name === 'input' ? undefined : value)) ?? body;
}

/** The message in an error's body. Servers nest it in many ways. */
function wordsOf(body: string): string {
  const find = (value: unknown): string | undefined => {
    if (typeof value === 'string') return value;
    const inner = ['error', 'message', 'detail', 'response', '0'].map((name) => fieldOf(value, name));
    return inner.filter(Boolean).map(find).find(Boolean);
  };
  return find(parseJson(body)) ?? body;
}
