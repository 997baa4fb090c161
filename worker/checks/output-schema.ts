import type { ErrorObject } from 'ajv';
import { findCandidates, lastAnswer } from '../../core/input/json-answer.ts';
import { parseStrictly } from '../../core/input/json-source.ts';
import { messageOf } from '../../core/input/problem.ts';
import { truncate } from '../../core/input/text.ts';
import { compileSchema, type JsonSchema, type Validate } from '../../core/workflow/json-schema.ts';
import { StepFailure } from '../attempt.ts';

const FAULTS_SHOWN = 20;

/** The JSON as it was written, which keeps a long number exact, or what is wrong with it. */
export type Judged = { json: string } | { faults: string };

export interface OutputSchema {
  /** For a script, whose whole output must be the JSON. */
  exactly(output: string): Judged;
  /** For a model, which may put reasoning, prose or a fence around it. Only its last answer is judged. */
  within(reply: string): Judged;
}

/** Compiling costs more than the rest of a short attempt, and a fan's items in a shared worker all have one schema. */
const compiled = new Map<string, OutputSchema>();
const MOST_KEPT = 64;

export function compileOutputSchema(schema: JsonSchema): OutputSchema {
  const key = JSON.stringify(schema);
  const known = compiled.get(key) ?? checkerOf(schema);
  if (compiled.size >= MOST_KEPT) compiled.clear();
  compiled.set(key, known);
  return known;
}

function checkerOf(schema: JsonSchema): OutputSchema {
  const validate = compile(schema);
  const judge = (json: string): Judged => {
    if (json === '') return { faults: 'It is empty.' };
    const parsed = parseStrictly(json);
    if ('fault' in parsed) return { faults: `It is not JSON: ${parsed.fault}.` };
    const errors = validate(parsed.value, json);
    return errors.length === 0 ? { json } : { faults: describe(errors) };
  };
  return {
    exactly: (output) => judge(output.trim()),
    within(reply) {
      const candidates = findCandidates(reply);
      const answer = lastAnswer(candidates, reply);
      if (answer === undefined) return judge(reply.trim());
      const judged = judge(candidates.at(-1)?.text ?? '');
      return answer === 'ambiguous' && 'json' in judged
        ? { faults: 'It is not clear which part is the answer.' }
        : judged;
    },
  };
}

function compile(schema: JsonSchema): Validate {
  try {
    return compileSchema(schema);
  } catch (error) {
    throw StepFailure.lasting('InvalidOutputSchema', `The step's outputSchema is not valid: ${messageOf(error)}.`);
  }
}

function describe(errors: readonly ErrorObject[]): string {
  const lines = errors.slice(0, FAULTS_SHOWN).map(({ instancePath, message, params }) => {
    const detail: unknown = params.additionalProperty ?? params.allowedValues ?? params.allowedValue;
    const more = detail === undefined ? '' : `: ${JSON.stringify(detail)}`;
    return truncate(`- ${instancePath || 'The output'} ${message}${more}`, 1000);
  });
  if (errors.length > FAULTS_SHOWN) lines.push(`…and ${errors.length - FAULTS_SHOWN} more.`);
  return lines.join('\n');
}
