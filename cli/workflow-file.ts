import { createReadStream } from 'node:fs';
import { parse } from 'node:path';
import { buffer } from 'node:stream/consumers';
import type { Readable } from 'node:stream';
import { objectDocument, readDocuments } from '../core/input/document.ts';
import { codeOf, didYouMean, InputError, messageOf, warningAt } from '../core/input/problem.ts';
import type { Problem } from '../core/input/problem.ts';
import { decodeText } from '../core/input/text.ts';
import { limits } from '../core/limits.ts';
import { defineDocument, defineDocuments } from '../core/workflow/definition.ts';
import type { Defined, Definition, Overrides } from '../core/workflow/definition.ts';
import { inputsInExpressions } from '../core/workflow/expressions.ts';
import { placeholdersOf, withStandIns } from '../core/workflow/inputs.ts';
import { API_VERSION, hasWork, modelSchema } from '../core/workflow/manifest.ts';
import type { WorkflowSpec } from '../core/workflow/manifest.ts';
import { toObjectName } from '../core/workflow/metadata.ts';
import { INPUT_NAME, INPUT_NAME_RULE } from '../core/workflow/placeholders.ts';
import { checkSize, tooLarge } from '../core/workflow/raw.ts';
import { isReadByScript } from '../core/workflow/scripts.ts';

export interface WorkflowOptions {
  /** Each is `name=value`. */
  input?: string[];
  model?: string;
}

/** Reads a workflow of any format, from standard input if the path is `-`, and lays the options over it. */
export async function readWorkflowFile(path: string, options: WorkflowOptions): Promise<Defined> {
  const overrides = overridesOf(options);
  const [shown, name] = path === '-' ? ['standard input', 'workflow'] : [path, parse(path).name];
  const bytes = await readBounded(path, shown);
  const [first, ...others] = readDocuments(decodeText(bytes, shown), shown);
  if (!first) throw InputError.at(shown, 'is empty.');
  const defined = defineDocuments([first, ...others], name, overrides);
  checkSize(defined.manifest.spec, shown);
  return withUnusedInputs(defined, overrides);
}

/** What `validate` and `render` look at. A template is sound without the inputs that it leaves to its runs. */
export function asChecked({ definition, isTemplate }: Defined): Definition {
  return isTemplate ? { ...definition, spec: withStandIns(definition.spec) } : definition;
}

/** Warns, for a command that makes one run of a template, of what becomes of its schedule. */
export function withoutSchedule(defined: Defined, fate: string): Defined {
  const { definition, schedule } = defined;
  if (!schedule) return defined;
  const warning = warningAt(schedule, `the schedule ${fate}. To start it, apply the template with kubectl.`);
  return { ...defined, definition: { ...definition, warnings: [...definition.warnings, warning] } };
}

/** The Workflow that `--goal` stands for. */
export function goalWorkflow(goal: string, options: WorkflowOptions & { planner?: string }): Defined {
  const overrides = overridesOf(options);
  if (!goal.trim()) throw InputError.at('--goal', 'is blank. Say what is to be achieved.');
  const name = toObjectName(goal);
  const spec = { goal, ...(options.planner !== undefined && { planner: options.planner }) };
  const document = objectDocument({ apiVersion: API_VERSION, kind: 'Workflow', metadata: { name }, spec });
  const placeOf: typeof document.placeOf = (field) => ({ path: field[1] === 'planner' ? '--planner' : '--goal' });
  return withUnusedInputs(defineDocument({ ...document, placeOf }, name, overrides), overrides);
}

export function overridesOf({ input = [], model }: WorkflowOptions): Overrides {
  const inputs = Object.fromEntries(input.map(readInput));
  if (model === undefined) return { inputs };
  const [fault] = modelSchema.safeParse(model).error?.issues ?? [];
  if (fault) throw InputError.at('--model', `"${model}" is not valid: ${fault.message}.`);
  return { inputs, model };
}

function readInput(pair: string): [string, string] {
  const split = pair.indexOf('=');
  if (split < 0) throw InputError.at('--input', `"${pair}" has no "=". Write it as --input name=value.`);
  const name = pair.slice(0, split);
  if (!INPUT_NAME.test(name)) throw InputError.at('--input', `"${name}" is not a valid name: ${INPUT_NAME_RULE}.`);
  return [name, pair.slice(split + 1)];
}

function withUnusedInputs(defined: Defined, overrides: Overrides): Defined {
  const { definition } = defined;
  const warnings = [...definition.warnings, ...unusedInputs(definition.spec, overrides)];
  return { ...defined, definition: { ...definition, warnings } };
}

export function unusedInputs(spec: WorkflowSpec, { inputs = {} }: Overrides): Problem[] {
  if (spec.templateRef || !hasWork(spec) || Object.keys(inputs).length === 0) return [];
  const used = new Set([...placeholdersOf(spec), ...inputsInExpressions(spec)]);
  return Object.keys(inputs)
    .filter((name) => !used.has(name) && !isReadByScript(spec, name))
    .map((name) =>
      warningAt(
        { path: '--input' },
        `"${name}" is not used by the workflow, which has no {${name}}.${didYouMean(name, used)}`,
      ),
    );
}

/** Stops at the limit, so that neither a huge file nor an endless pipe is read whole. */
async function readBounded(path: string, shown: string): Promise<Uint8Array> {
  async function* bounded(stream: Readable): AsyncGenerator<Buffer> {
    let size = 0;
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > limits.workflowBytes) throw tooLarge(shown);
      yield chunk;
    }
  }
  try {
    return await buffer(bounded(path === '-' ? process.stdin : createReadStream(path)));
  } catch (error) {
    throw error instanceof InputError ? error : InputError.at(shown, whyUnreadable(error));
  }
}

function whyUnreadable(error: unknown): string {
  if (codeOf(error) === 'ENOENT') return 'there is no such file. Check the path.';
  if (codeOf(error) === 'EISDIR') return 'is a folder. Give the workflow file in it.';
  return `can't be read: ${messageOf(error)}.`;
}
