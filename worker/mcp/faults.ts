// What the SDK's errors mean for a call that may have side effects.
import { ProtocolError, SdkError, SdkErrorCode, SdkHttpError } from '@modelcontextprotocol/client';
import { codeOf, messageOf } from '../../core/input/problem.ts';
import { STREAM_ENDED } from './http.ts';

const NO_CONNECTION = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'EHOSTUNREACH', 'UND_ERR_CONNECT_TIMEOUT'];

function causesOf(error: unknown): unknown[] {
  const causes = [error];
  for (const cause of causes) if (cause instanceof Error && cause.cause && causes.length < 8) causes.push(cause.cause);
  return causes;
}

export function statusOf(error: unknown): number | undefined {
  return causesOf(error).find((cause) => cause instanceof SdkHttpError)?.status;
}

/** The server answered the call, with an error of its own. */
export function isAnswer(error: unknown): boolean {
  return error instanceof ProtocolError && !error.message.includes(STREAM_ENDED);
}

export function isTimeout(error: unknown): boolean {
  return error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout;
}

/** The call is known not to have run. A server that restarted answers an old session with 404, or with 400. */
export function wasNotDelivered(error: unknown): boolean {
  const status = statusOf(error);
  if (status !== undefined) return status >= 400 && status < 500 && status !== 408;
  return causesOf(error).some((cause) => NO_CONNECTION.includes(String(codeOf(cause))));
}

export function describeFault(error: unknown): string {
  if (isTimeout(error)) return 'it gave no answer in time';
  const status = statusOf(error);
  const message = messageOf(causesOf(error).at(-1)) || String(codeOf(causesOf(error).at(-1)));
  return status === undefined ? message : `HTTP ${status}: ${message.replace('Error POSTing to endpoint: ', '')}`;
}
