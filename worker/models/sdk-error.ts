import { APICallError, InvalidResponseDataError } from '@ai-sdk/provider';
import { messageOf } from '../../core/input/problem.ts';
import { parseJson } from './json.ts';
import { fieldOf, inStream, RequestError, type ServerError } from './server-error.ts';

/** What the AI SDK threw, or put in its stream as an error. */
export function serverErrorOf(thrown: unknown): ServerError {
  if (thrown instanceof RequestError) return thrown.error;
  if (InvalidResponseDataError.isInstance(thrown) && thrown.message.includes('without a finish reason')) {
    return { kind: 'cut' };
  }
  // An event that the SDK could not parse is still the server's error if it says so.
  if (/^AI_(JSONParse|TypeValidation)Error$/.test(String(fieldOf(thrown, 'name')))) {
    const value = fieldOf(thrown, 'value') ?? fieldOf(thrown, 'text');
    return fieldOf(value, 'error') ? inStream(value) : { kind: 'nonsense', said: JSON.stringify(value) ?? '' };
  }
  // The SDK makes up a response for an error in a stream's first event.
  const event = APICallError.isInstance(thrown) && parseJson(thrown.responseBody ?? '');
  if (event) return serverErrorOf(event);
  if (!(thrown instanceof Error)) return inStream(thrown);
  return thrown.cause instanceof Error ? serverErrorOf(thrown.cause) : { kind: 'nonsense', said: messageOf(thrown) };
}
