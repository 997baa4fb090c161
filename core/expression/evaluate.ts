import { createContext, Script } from 'node:vm';
import { celType, isCelError, isCelList, parse, plan } from '@bufbuild/cel';
import type { CelValue } from '@bufbuild/cel';
import { parseExact } from '../input/exact-json.ts';
import { errorAt, InputError, messageOf } from '../input/problem.ts';
import { truncate } from '../input/text.ts';
import { formatBytes, limits, MiB } from '../limits.ts';
import { appendInPlace, meteredEnvironment, WOULD_ROUND } from './functions.ts';
import type { Charge } from './functions.ts';
import { readsOutput } from './tree.ts';
import type { Node } from './tree.ts';
import { JsonValues, kindOf } from './values.ts';

/** What an expression can read. An output is text or JSON from `parseExact`, and null where its step did not succeed. */
export interface Scope {
  inputs: Record<string, string>;
  steps: Record<string, { output: unknown; phase: string; masked?: boolean }>;
}

/** An expression's time and what it builds are both bounded. */
const MOST_MS = 2000;
const MOST_BYTES = 64 * MiB;

const SIMPLIFY = 'Do that work in a script step, and read its output here';

/** A context and an environment each take a millisecond to make, so all evaluations share them. None is ever nested. */
const current: { work?: () => unknown; charge?: Charge } = {};
const context = createContext(current);
const doWork = new Script('work()');
const environment = meteredEnvironment((bytes) => current.charge?.(bytes));

/** The expression was stopped at its time limit. */
export class ExpressionTimeout extends InputError {}

/** Whether the step is to run. Throws an `InputError`. */
export function evaluateWhen(source: string, scope: Scope, timeoutMs = MOST_MS): boolean {
  return evaluate('when', source, scope, timeoutMs, (value) => {
    if (typeof value === 'boolean') return value;
    throw new Error(`it gives ${shown(value)}, not true or false. Compare that with something`);
  });
}

/** A fan's items, as values for `stringifyExact`. A text that holds a JSON list is taken as that list. Throws an `InputError`. */
export function evaluateForEach(source: string, scope: Scope, timeoutMs = MOST_MS): unknown[] {
  return evaluate('forEach', source, scope, timeoutMs, (value, json) => {
    const tooLarge = `its items come to over ${formatBytes(limits.outputBytes)}. Give each only what it needs`;
    const list = typeof value === 'string' ? json.fromJson(listIn(value)) : value;
    if (isCelList(list)) return json.toJson(list, allowance(limits.outputBytes, tooLarge)) as unknown[];
    const mend = typeof value === 'string' ? 'Give a JSON list, or split it, as in .split("\\n")' : 'Give a list';
    throw new Error(`it gives ${shown(value)}, not a list. ${mend}`);
  });
}

/** The list that a text holds as JSON, if it does. */
function listIn(text: string): unknown[] | undefined {
  try {
    const value = parseExact(text);
    return Array.isArray(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

function evaluate<T>(
  field: string,
  source: string,
  scope: Scope,
  timeoutMs: number,
  take: (value: CelValue, json: JsonValues) => T,
): T {
  try {
    const parsed = parse(source);
    refuseMasked(parsed.expr, scope);
    appendInPlace(parsed.expr);
    const charge = allowance(MOST_BYTES, `it builds over ${formatBytes(MOST_BYTES)} of text and lists. ${SIMPLIFY}`);
    const run = plan(environment, parsed);
    const json = new JsonValues();
    const variables = { inputs: json.fromJson(scope.inputs), steps: json.fromJson(withoutLastBreaks(scope.steps)) };
    return bounded(charge, timeoutMs, () => {
      const result = run(variables);
      // `||` and `&&` can swallow the error of a spent allowance.
      charge(0);
      if (isCelError(result)) throw new Error(explain(result.message, scope));
      return take(result, json);
    });
  } catch (error) {
    const isTimeout = Reflect.get(Object(error), 'code') === 'ERR_SCRIPT_EXECUTION_TIMEOUT';
    const why = isTimeout ? `it takes over ${timeoutMs / 1000} seconds. ${SIMPLIFY}` : messageOf(error);
    const problems = [errorAt({ path: field }, `\`${truncate(source.trim(), 200)}\` failed: ${why}.`)];
    throw isTimeout ? new ExpressionTimeout(problems) : new InputError(problems);
  }
}

/** A masked output is not what its step wrote, so nothing may be decided by it. The step's phase may be read. */
function refuseMasked(root: Node, { steps }: Scope): void {
  for (const [id, { masked }] of Object.entries(steps)) {
    if (!masked || !readsOutput(root, id)) continue;
    throw new Error(
      `a secret was masked in the output of step "${id}", so that is not what the step wrote. Keep the secret out of its output`,
    );
  }
}

/** As a shell's `$(…)` does, so that what `echo yes` printed equals "yes". */
function withoutLastBreaks(steps: Scope['steps']): Scope['steps'] {
  const trimmed = Object.entries(steps).map(([id, { output, phase }]) => {
    if (typeof output !== 'string') return [id, { output, phase }] as const;
    let end = output.length;
    while (output[end - 1] === '\n' || output[end - 1] === '\r') end -= 1;
    return [id, { output: output.slice(0, end), phase }] as const;
  });
  return Object.fromEntries(trimmed);
}

function allowance(bytes: number, message: string): Charge {
  let left = bytes;
  return (spent) => {
    left -= spent;
    if (left < 0) throw new Error(message);
  };
}

/** `node:vm` is no sandbox here: it is the one way to interrupt synchronous code. */
function bounded<T>(charge: Charge, timeout: number, work: () => T): T {
  Object.assign(current, { charge, work });
  try {
    return doWork.runInContext(context, { timeout }) as T;
  } finally {
    Object.assign(current, { charge: undefined, work: undefined });
  }
}

function explain(fault: string, { steps }: Scope): string {
  const message = truncate(fault, 300);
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

function shown(value: CelValue): string {
  return typeof value === 'string' ? `the text ${JSON.stringify(truncate(value, 60))}` : kindOf(celType(value).name);
}
