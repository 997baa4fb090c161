import type { ErrorObject } from 'ajv';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import { findJsonCandidates, pickJsonAnswer } from '../../core/parse/json-answer.ts';
import { compileJsonSchema, type JsonSchema, type JsonValidator } from '../../core/parse/json-schema.ts';
import { parseStrictJson } from '../../core/parse/json.ts';
import { truncate } from '../../core/text.ts';
import { StepFailure } from '../attempt/attempt.ts';

const MAX_ERRORS_SHOWN = 20;

/** The JSON text as written, which keeps long numbers exact, or the validation errors. */
type SchemaCheck = { json: string } | { faults: string };

interface OutputSchema {
  /** Checks a script's output, all of which must be the JSON. */
  checkOutput(output: string): SchemaCheck;
  /** Checks the last answer in a model's reply, which may also contain reasoning, prose or code fences. */
  checkReply(reply: string): SchemaCheck;
}

/** Compiling costs more than the rest of a short attempt, and a fan's items all use the same schema. */
const compiled = new Map<string, OutputSchema>();
const MAX_CACHED = 64;

export function compileOutputSchema(schema: JsonSchema): OutputSchema {
  const key = JSON.stringify(schema);
  const known = compiled.get(key) ?? buildChecker(schema);
  if (compiled.size >= MAX_CACHED) compiled.clear();
  compiled.set(key, known);
  return known;
}

function buildChecker(schema: JsonSchema): OutputSchema {
  const validate = compile(schema);
  const check = (json: string): SchemaCheck => {
    if (json === '') return { faults: 'It is empty.' };
    const parsed = parseStrictJson(json);
    if ('error' in parsed) return { faults: `It is not JSON: ${parsed.error}.` };
    const errors = validate(parsed.value, json);
    return errors.length === 0 ? { json } : { faults: formatErrors(errors) };
  };
  return {
    checkOutput: (output) => check(output.trim()),
    checkReply(reply) {
      const candidates = findJsonCandidates(reply);
      const answer = pickJsonAnswer(candidates, reply);
      if (answer === undefined) return check(reply.trim());
      const checked = check(candidates.at(-1)?.text ?? '');
      const isUnclear = answer === 'ambiguous' && 'json' in checked;
      return isUnclear ? { faults: 'It is not clear which part is the answer.' } : checked;
    },
  };
}

function compile(schema: JsonSchema): JsonValidator {
  try {
    return compileJsonSchema(schema);
  } catch (error) {
    const message = `The step's outputSchema is not valid: ${getErrorMessage(error)}.`;
    throw StepFailure.permanent('InvalidOutputSchema', message);
  }
}

function formatErrors(errors: readonly ErrorObject[]): string {
  const lines = errors.slice(0, MAX_ERRORS_SHOWN).map(({ instancePath, message, params }) => {
    const detail: unknown = params.additionalProperty ?? params.allowedValues ?? params.allowedValue;
    const more = detail === undefined ? '' : `: ${JSON.stringify(detail)}`;
    return truncate(`- ${instancePath || 'The output'} ${message}${more}`, 1000);
  });
  if (errors.length > MAX_ERRORS_SHOWN) lines.push(`…and ${errors.length - MAX_ERRORS_SHOWN} more.`);
  return lines.join('\n');
}
