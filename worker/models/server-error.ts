import { parseJson } from './json.ts';

/** What went wrong with one request, whichever client made it. Its texts may hold the key. */
export type ServerError =
  /** `body` is all that was sent, `said` its message. An error `inStream` has a `status` only where it names one. */
  | { kind: 'answered'; status?: number; said: string; body: string; headers: Record<string, string>; inStream?: true }
  | { kind: 'unreachable'; code: string; said: string }
  | { kind: 'nonsense'; said: string }
  /** `stale` is a kept connection that ended with no response, most likely since the server had just closed it. */
  | { kind: 'cut'; stale?: boolean }
  | { kind: 'silent' };

/** A request that gave no whole reply. */
export class RequestError extends Error {
  readonly error: ServerError;

  constructor(error: ServerError) {
    super(`request failed: ${error.kind}`);
    this.error = error;
  }
}

/** A proxy's word for a server that it did reach, and which may have finished the reply. */
const GATEWAY_STATUSES: ReadonlySet<number | undefined> = new Set([502, 504, 520, 524]);

/** Whether the request is known to have cost nothing. */
export function isUnbilled(error: ServerError): boolean {
  if (error.kind === 'answered') return !error.inStream && !GATEWAY_STATUSES.has(error.status);
  return error.kind === 'unreachable';
}

export function answered(status: number, sent: string, headers: Record<string, string>): ServerError {
  const body = withoutEcho(sent);
  return { kind: 'answered', status, said: wordsOf(body), body, headers };
}

/** An error that came as an event of a stream. */
export function inStream(value: unknown): ServerError {
  const body = JSON.stringify(value) ?? '';
  const code = Number(fieldOf(value, 'code'));
  const status = code >= 400 && code < 600 ? code : undefined;
  return { kind: 'answered', status, said: wordsOf(body), body, headers: {}, inStream: true };
}

export function fieldOf(value: unknown, name: string): unknown {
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
