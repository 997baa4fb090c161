import { StepFailure } from '../attempt.ts';
import { parseJson } from '../models/json.ts';
import { MASKED, type Mask } from './mask.ts';

/** An escape, a quote, or a number or word with any masks in it. */
const TOKEN = /\\.|"|(?:[\w.+-]+|\[masked\])+/g;

/** Masks an output that must stay JSON. A value that held a secret and was no string, such as a number, becomes one. */
export function maskJsonOutput(json: string, mask: Mask): string {
  const masked = mask.text(json);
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
