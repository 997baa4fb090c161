import type { ErrorObject, ValidateFunction } from 'ajv';
import { messageOf } from '../../core/input/problem.ts';
import { truncate } from '../../core/input/text.ts';
import { compileSchema, type JsonSchema } from '../../core/workflow/json-schema.ts';
import { StepFailure } from '../attempt.ts';

const FAULTS_SHOWN = 20;

/** The JSON as it was written, which keeps a long number exact, or what is wrong with it. */
export type Judged = { json: string } | { faults: string };

export interface OutputSchema {
  /** For a script, whose whole output must be the JSON. */
  exactly(output: string): Judged;
  /** For a model, which may put thoughts, prose or a fence around it. */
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
  const judge = (candidates: string[]): Judged => {
    let faults: string | undefined;
    let malformed: string | undefined;
    for (const json of candidates) {
      try {
        if (validate(JSON.parse(json))) return { json };
        faults ??= describe(validate.errors ?? []);
      } catch (error) {
        // V8 quotes a few characters of the text, which could be half a secret.
        malformed = `It is not JSON: ${messageOf(error).replace(/, (?:\.\.\.)?".*$/s, '')}.`;
      }
    }
    return { faults: faults ?? malformed ?? 'It is empty.' };
  };
  return { exactly: (output) => judge([output.trim()].filter(Boolean)), within: (reply) => judge(candidatesIn(reply)) };
}

function compile(schema: JsonSchema): ValidateFunction {
  try {
    return compileSchema(schema);
  } catch (error) {
    throw StepFailure.lasting('InvalidOutputSchema', `The step's outputSchema is not valid: ${messageOf(error)}.`);
  }
}

/** The whole reply; then, after its thoughts, the fenced blocks from last to first, and the outermost brackets. */
function candidatesIn(reply: string): string[] {
  const answer = reply.split(/<\/(?:think|thinking|reasoning)>/i).at(-1) ?? reply;
  const fenced = answer.split(/^ *```[\w-]* *\r?$/m).filter((_, at) => at % 2 === 1);
  const bracketed = ['{}', '[]']
    .map((pair) => [answer.indexOf(pair.charAt(0)), answer.lastIndexOf(pair.charAt(1))] as const)
    .filter(([start]) => start >= 0)
    .sort(([a], [b]) => a - b)
    .filter(([start, end], at, [outer]) => at === 0 || !outer || start > outer[1] || end > outer[1])
    .map(([start, end]) => answer.slice(start, end + 1));
  return [...new Set([reply, answer, ...fenced.reverse(), ...bracketed].map((text) => text.trim()))].filter(Boolean);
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
