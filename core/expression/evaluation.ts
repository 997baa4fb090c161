import { parseExact, stringifyExact } from '../input/exact-json.ts';
import { InputError, messageOf } from '../input/problem.ts';
import { count } from '../input/text.ts';
import { formatBytes, limits } from '../limits.ts';
import type { Cause } from '../run/report.ts';
import { evaluateForEach, evaluateWhen } from './evaluate.ts';
import type { Scope } from './evaluate.ts';

/** A step's expression and all that it reads, as plain data that can be sent to another process. */
export interface Evaluation {
  field: 'when' | 'forEach';
  source: string;
  inputs: Record<string, string>;
  /** `text` is absent where the step has no output. */
  outputs: { id: string; phase: string; text?: string; isJson: boolean; masked?: boolean }[];
}

/** Each item is JSON. A `failure` is for items that are past a limit. */
export type Evaluated = { holds: boolean } | { items: string[] } | { failure: Cause };

/** Parses the outputs and evaluates the expression. Throws an `InputError`. */
export function runEvaluation({ field, source, inputs, outputs }: Evaluation, timeoutMs?: number): Evaluated {
  const steps = outputs.map(({ id, phase, text, isJson, masked }) => {
    const what = `the output of step "${id}"`;
    const output = text !== undefined && isJson && !masked ? asJson(what, () => parseExact(text)) : (text ?? null);
    return [id, { output, phase, masked }] as const;
  });
  const scope: Scope = { inputs, steps: Object.fromEntries(steps) };
  if (field === 'when') return { holds: evaluateWhen(source, scope, timeoutMs) };

  const values = evaluateForEach(source, scope, timeoutMs);
  if (values.length > limits.steps) {
    const message = `its forEach gives ${count(values.length, 'item')}, and the limit is ${count(limits.steps, 'step')} a run. Give each item more to do, or split the list between runs.`;
    return { failure: { reason: 'TooManySteps', message } };
  }
  const items = values.map((item) => asJson('an item', () => stringifyExact(item)));
  const bytes = items.reduce((sum, item) => sum + Buffer.byteLength(item), 0);
  if (bytes <= limits.outputBytes) return { items };
  const message = `its items come to at least ${bytes} bytes, and the limit for an output is ${formatBytes(limits.outputBytes)}. Make the items smaller, or split the list between steps.`;
  return { failure: { reason: 'OutputTooLarge', message } };
}

/** A fault in a step's data fails the step. Any other error would close the run, and do so again when it is reopened. */
function asJson<T>(what: string, convert: () => T): T {
  try {
    return convert();
  } catch (error) {
    throw InputError.at(what, `can't be used as JSON: ${messageOf(error)}.`);
  }
}
