import { StepFailure } from '../attempt.ts';
import { parseJson } from '../models/json.ts';
import { MASKED, type Mask } from './mask.ts';

/** An escape, a quote, or a number or word with any masks in it. */
const TOKEN = /\\.|"|(?:[\w.+-]+|\[masked\])+/g;

/** Masks an output that must stay JSON. A value that held a secret and was no string, such as a number, becomes one. */
export function maskJsonOutput(json: string, mask: Mask): string {
  const masked = mask.text(maskJsonStrings(json, mask));
  if (masked === json) return json;
  let inString = false;
  const mended = masked.replaceAll(TOKEN, (token) => {
    if (token === '"') inString = !inString;
    return !inString && token.includes(MASKED) ? `"${MASKED}"` : token;
  });
  if (parseJson(mended) !== undefined) return mended;
  throw StepFailure.lasting(
    'OutputHoldsSecret',
    'The output holds a secret value, and is no longer JSON once that is masked. Leave the secret out of the output.',
  );
}

/** Masks the strings that have escapes by their values, since JSON can spell one value in many ways. */
export function maskJsonStrings(json: string, mask: Mask): string {
  if (!json.includes('\\')) return json;
  const pieces: string[] = [];
  let copied = 0;
  let start: number | undefined;
  for (const { 0: token, index } of json.matchAll(/\\.|"/g)) {
    if (token !== '"') continue;
    if (start === undefined) {
      start = index;
      continue;
    }
    const literal = json.slice(start, index + 1);
    const value = literal.includes('\\') ? parseJson(literal) : undefined;
    const masked = typeof value === 'string' ? mask.text(value) : value;
    if (masked !== value) {
      pieces.push(json.slice(copied, start), JSON.stringify(masked));
      copied = index + 1;
    }
    start = undefined;
  }
  return pieces.join('') + json.slice(copied);
}
