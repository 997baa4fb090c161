// The `--input` and `--model` options, which override fields of a workflow's spec.
import { definesWork, modelSchema, type WorkflowSpec } from '../core/api/manifest.ts';
import { InputError, warningAt, type Diagnostic } from '../core/parse/diagnostics.ts';
import { INPUT_NAME, INPUT_NAME_RULE } from '../core/parse/placeholders.ts';
import { didYouMean } from '../core/text.ts';
import type { SpecOverrides } from '../core/workflow/definition.ts';
import { findExpressionInputs } from '../core/workflow/expressions.ts';
import { findSpecPlaceholders, isInputReadByScript } from '../core/workflow/inputs.ts';

export interface WorkflowOptions {
  /** Each is `name=value`. */
  input?: string[];
  model?: string;
}

export function parseOverrides({ input = [], model }: WorkflowOptions): SpecOverrides {
  const inputs = Object.fromEntries(input.map(parseInput));
  if (model === undefined) return { inputs };
  const [issue] = modelSchema.safeParse(model).error?.issues ?? [];
  if (issue) throw InputError.at('--model', `"${model}" is not valid: ${issue.message}.`);
  return { inputs, model };
}

function parseInput(pair: string): [string, string] {
  const split = pair.indexOf('=');
  if (split < 0) throw InputError.at('--input', `"${pair}" has no "=". Write it as --input name=value.`);
  const name = pair.slice(0, split);
  if (!INPUT_NAME.test(name)) throw InputError.at('--input', `"${name}" is not a valid name: ${INPUT_NAME_RULE}.`);
  return [name, pair.slice(split + 1)];
}

/** Returns a warning for each given input that the workflow never reads. */
export function findUnusedInputs(spec: WorkflowSpec, { inputs = {} }: SpecOverrides): Diagnostic[] {
  if (spec.templateRef || !definesWork(spec) || Object.keys(inputs).length === 0) return [];
  const used = new Set([...findSpecPlaceholders(spec), ...findExpressionInputs(spec)]);
  return Object.keys(inputs)
    .filter((name) => !used.has(name) && !isInputReadByScript(spec, name))
    .map((name) => `"${name}" is not used by the workflow, which has no {${name}}.${didYouMean(name, used)}`)
    .map((message) => warningAt({ path: '--input' }, message));
}
