// Evaluates a step's `when` or `forEach`, which are CEL, within limits on time and memory.
import { createContext, Script } from 'node:vm';
import { celType, isCelError, isCelList, parse, plan, type CelValue } from '@bufbuild/cel';
import { formatBytes, limits, MiB } from '../limits.ts';
import { errorAt, getErrorMessage, InputError } from '../parse/diagnostics.ts';
import { parseExactJson, stringifyExactJson, tryParseExactJson } from '../parse/exact-json.ts';
import { formatCount, truncate } from '../text.ts';
import { appendInPlace, createMeteredEnvironment, WOULD_ROUND, type ByteMeter } from './functions.ts';
import { readsOutput, type ExpressionNode } from './syntax.ts';
import { CelJsonConverter, describeCelType } from './values.ts';

/** A step's expression and everything it reads, as plain data that can be sent to another process. */
export interface EvaluationRequest {
  field: 'when' | 'forEach';
  source: string;
  inputs: Record<string, string>;
  /** `text` is absent where the step has no output. */
  outputs: { id: string; phase: string; text?: string; isJson: boolean; masked?: boolean }[];
}

/** Each item is JSON text. `failure` means that the items exceed a limit. */
export type EvaluationResult =
  | { holds: boolean }
  | { items: string[] }
  | { failure: { reason: 'TooManySteps' | 'OutputTooLarge'; message: string } };

/** What an expression can read. An output is text, JSON from `parseExactJson`, or null if its step did not succeed. */
interface ExpressionScope {
  inputs: Record<string, string>;
  steps: Record<string, { output: unknown; phase: string; masked?: boolean }>;
}

/** Limits on an expression's running time and on the bytes that it allocates. */
const MAX_EVALUATION_MS = 2000;
const MAX_ALLOCATED_BYTES = 64 * MiB;

const SIMPLIFY = 'Do that work in a script step, and read its output here';

/** Evaluations never nest, so they share a VM context and a CEL environment, which each take 1 ms to create. */
const current: { work?: () => unknown; charge?: ByteMeter } = {};
const context = createContext(current);
const doWork = new Script('work()');
const environment = createMeteredEnvironment((bytes) => current.charge?.(bytes));

/** The expression was stopped at its time limit. */
export class ExpressionTimeoutError extends InputError {}

/** Parses the outputs and evaluates the expression. Throws an `InputError`. */
export function runEvaluation(request: EvaluationRequest, timeoutMs?: number): EvaluationResult {
  const { field, source, inputs, outputs } = request;
  const steps = outputs.map(({ id, phase, text, isJson, masked }) => {
    const what = `the output of step "${id}"`;
    const output = text !== undefined && isJson && !masked ? convertJson(what, () => parseExactJson(text)) : text;
    return [id, { output: output ?? null, phase, masked }] as const;
  });
  const scope: ExpressionScope = { inputs, steps: Object.fromEntries(steps) };
  if (field === 'when') return { holds: evaluateWhen(source, scope, timeoutMs) };

  const values = evaluateForEach(source, scope, timeoutMs);
  if (values.length > limits.steps) {
    const message = `its forEach gives ${formatCount(values.length, 'item')}, and the limit is ${formatCount(limits.steps, 'step')} a run. Give each item more to do, or split the list between runs.`;
    return { failure: { reason: 'TooManySteps', message } };
  }
  const items = values.map((item) => convertJson('an item', () => stringifyExactJson(item)));
  const bytes = items.reduce((sum, item) => sum + Buffer.byteLength(item), 0);
  if (bytes <= limits.outputBytes) return { items };
  const message = `its items come to at least ${bytes} bytes, and the limit for an output is ${formatBytes(limits.outputBytes)}. Make the items smaller, or split the list between steps.`;
  return { failure: { reason: 'OutputTooLarge', message } };
}

/** An `InputError` fails only the step. Any other error would close the run, again each time it is reopened. */
function convertJson<T>(what: string, convert: () => T): T {
  try {
    return convert();
  } catch (error) {
    throw InputError.at(what, `can't be used as JSON: ${getErrorMessage(error)}.`);
  }
}

/** Whether the step should run. Throws an `InputError`. */
export function evaluateWhen(source: string, scope: ExpressionScope, timeoutMs = MAX_EVALUATION_MS): boolean {
  return evaluate('when', source, scope, timeoutMs, (value) => {
    if (typeof value === 'boolean') return value;
    throw new Error(`it gives ${describeValue(value)}, not true or false. Compare that with something`);
  });
}

/** A fan's items, for `stringifyExactJson`. A string that holds a JSON list is that list. Throws an `InputError`. */
export function evaluateForEach(source: string, scope: ExpressionScope, timeoutMs = MAX_EVALUATION_MS): unknown[] {
  return evaluate('forEach', source, scope, timeoutMs, (value, json) => {
    const tooLarge = `its items come to over ${formatBytes(limits.outputBytes)}. Give each only what it needs`;
    const parsed = typeof value === 'string' && tryParseExactJson(value);
    const list = Array.isArray(parsed) ? json.fromJson(parsed) : value;
    if (isCelList(list)) return json.toJson(list, createByteMeter(limits.outputBytes, tooLarge)) as unknown[];
    const hint = typeof value === 'string' ? 'Give a JSON list, or split it, as in .split("\\n")' : 'Give a list';
    throw new Error(`it gives ${describeValue(value)}, not a list. ${hint}`);
  });
}

function evaluate<T>(
  field: string,
  source: string,
  scope: ExpressionScope,
  timeoutMs: number,
  convert: (value: CelValue, json: CelJsonConverter) => T,
): T {
  try {
    const parsed = parse(source);
    rejectMaskedOutputs(parsed.expr, scope);
    appendInPlace(parsed.expr);
    const tooMuch = `it builds over ${formatBytes(MAX_ALLOCATED_BYTES)} of text and lists. ${SIMPLIFY}`;
    const charge = createByteMeter(MAX_ALLOCATED_BYTES, tooMuch);
    const run = plan(environment, parsed);
    const json = new CelJsonConverter();
    const variables = { inputs: json.fromJson(scope.inputs), steps: json.fromJson(trimTrailingNewlines(scope.steps)) };
    return runWithTimeout(charge, timeoutMs, () => {
      const result = run(variables);
      // `||` and `&&` can swallow the meter's error, so check the meter again.
      charge(0);
      if (isCelError(result)) throw new Error(explainError(result.message, scope));
      return convert(result, json);
    });
  } catch (error) {
    const isTimeout = Reflect.get(Object(error), 'code') === 'ERR_SCRIPT_EXECUTION_TIMEOUT';
    const why = isTimeout ? `it takes over ${timeoutMs / 1000} seconds. ${SIMPLIFY}` : getErrorMessage(error);
    const diagnostics = [errorAt({ path: field }, `\`${truncate(source.trim(), 200)}\` failed: ${why}.`)];
    throw isTimeout ? new ExpressionTimeoutError(diagnostics) : new InputError(diagnostics);
  }
}

/** A masked output differs from what its step wrote, so an expression may read only that step's phase. */
function rejectMaskedOutputs(root: ExpressionNode, { steps }: ExpressionScope): void {
  for (const [id, { masked }] of Object.entries(steps)) {
    if (!masked || !readsOutput(root, id)) continue;
    const masking = `a secret was masked in the output of step "${id}"`;
    throw new Error(`${masking}, so that is not what the step wrote. Keep the secret out of its output`);
  }
}

/** Trims like a shell's `$(…)`, so that the output of `echo yes` equals "yes". */
function trimTrailingNewlines(steps: ExpressionScope['steps']): ExpressionScope['steps'] {
  const trimmed = Object.entries(steps).map(([id, { output, phase }]) => {
    if (typeof output !== 'string') return [id, { output, phase }] as const;
    let end = output.length;
    while (output[end - 1] === '\n' || output[end - 1] === '\r') end -= 1;
    return [id, { output: output.slice(0, end), phase }] as const;
  });
  return Object.fromEntries(trimmed);
}

function createByteMeter(bytes: number, message: string): ByteMeter {
  let left = bytes;
  return (spent) => {
    left -= spent;
    if (left < 0) throw new Error(message);
  };
}

/** `node:vm` is not used as a sandbox: it is the only way to interrupt synchronous code. */
function runWithTimeout<T>(charge: ByteMeter, timeout: number, work: () => T): T {
  Object.assign(current, { charge, work });
  try {
    return doWork.runInContext(context, { timeout }) as T;
  } finally {
    Object.assign(current, { charge: undefined, work: undefined });
  }
}

function explainError(rawMessage: string, { steps }: ExpressionScope): string {
  const message = truncate(rawMessage, 300);
  if (message.includes(WOULD_ROUND)) return `${message}. Convert both sides with int(…)`;
  if (/convert|overflow/i.test(message)) return `${message}. Give it a value of that type`;
  const [id, step] = Object.entries(steps).find(([, { phase }]) => phase !== 'Succeeded') ?? [];
  if (step) {
    const guard = `steps[${JSON.stringify(id)}].phase == "Succeeded"`;
    return `${message}. Step "${id}" is ${step.phase}, so its output is null. Test ${guard} first`;
  }
  if (/not found|no such key/.test(message)) {
    return `${message}. Test for it with has(…), or make it required in the step's outputSchema`;
  }
  if (message.includes('null_type')) return `${message}. A value is null, as a failed item's is: test != null first`;
  if (message.includes('overload')) return `${message}. Convert a value with int(…), double(…) or string(…)`;
  return `${message}. Check it against the inputs and outputs that it reads`;
}

function describeValue(value: CelValue): string {
  if (typeof value === 'string') return `the text ${JSON.stringify(truncate(value, 60))}`;
  return describeCelType(celType(value).name);
}
