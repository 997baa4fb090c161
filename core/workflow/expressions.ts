import { createAncestorTest, type DefaultedStep, type FieldReference } from '../api/graph.ts';
import type { WorkflowSpec } from '../api/manifest.ts';
import { getKindInfo, getOutputChecks } from '../api/step-kinds.ts';
import type { StepExpression, UnpinnedStep } from '../api/step.ts';
import { checkExpression, findInputsRead, type CelScope, type ExpressionCheck } from '../expression/check.ts';
import { evaluateForEach, evaluateWhen } from '../expression/evaluate.ts';
import { createMapType, fromJsonSchema, type StaticType } from '../expression/static-type.ts';
import { limits } from '../limits.ts';
import { InputError, type Diagnostics } from '../parse/diagnostics.ts';
import { isLiteralInput } from '../parse/placeholders.ts';
import { formatCount } from '../text.ts';
import { getInputValues } from './inputs.ts';

const EXPRESSION_FIELDS = ['when', 'forEach'] as const;

type ExpressionField = (typeof EXPRESSION_FIELDS)[number];

/** An expression reads only ancestors, and those have finished. */
const FINAL_PHASES = ['Succeeded', 'Failed', 'Skipped'];

/** Checks the `when` and `forEach` expressions of one graph. Each distinct expression is checked once. */
export class ExpressionResolver {
  readonly #spec: WorkflowSpec;
  readonly #inputs: Record<string, string>;
  readonly #diagnostics: Diagnostics;
  readonly #declared: CelScope;
  readonly #dependsOn: (id: string, ancestor: string) => boolean;
  readonly #cache = new Map<string, ExpressionCheck>();

  constructor(spec: WorkflowSpec, steps: readonly { step: UnpinnedStep; isFan: boolean }[], diagnostics: Diagnostics) {
    this.#spec = spec;
    this.#inputs = getInputValues(spec);
    this.#diagnostics = diagnostics;
    this.#declared = {
      inputs: new Set(Object.keys(this.#inputs)),
      steps: new Map(steps.map(({ step, isFan }) => [step.spec.id, getStepType(step, isFan)])),
    };
    this.#dependsOn = createAncestorTest(steps.map(({ step }) => ({ ...step, id: step.spec.id })));
  }

  /** Checks the step's expressions, and returns them in the form that the log stores. */
  resolve(step: DefaultedStep): Partial<Record<ExpressionField, StepExpression>> {
    const entries = EXPRESSION_FIELDS.flatMap((name) => {
      const source = step[name];
      if (source === undefined || this.#diagnostics.isFull) return [];
      const reads = [...this.#check(name, source, step.origin(name)).steps];
      for (const id of reads) if (!this.#dependsOn(step.id, id)) this.#rejectRead(step, name, id);
      return [[name, { source, reads }] as const];
    });
    return Object.fromEntries(entries);
  }

  /** Errors in the defaults are reported even if no step inherits them. */
  checkDefaults(): void {
    for (const name of EXPRESSION_FIELDS) {
      const source = this.#spec.defaults?.[name];
      if (source !== undefined) this.#check(name, source, { field: ['defaults', name], owner: 'spec.defaults' });
    }
  }

  #check(name: ExpressionField, source: string, { field, owner }: FieldReference): ExpressionCheck {
    const key = `${name} ${source}`;
    const checked = this.#cache.get(key) ?? this.#checkAndEvaluate(name, source);
    this.#cache.set(key, checked);
    for (const error of checked.errors) this.#diagnostics.error(field, `the ${name} of ${owner} ${error}`);
    for (const warning of checked.warnings) this.#diagnostics.warn(field, `the ${name} of ${owner} ${warning}`);
    return checked;
  }

  /** Also evaluates an expression that reads only inputs, so that it fails before any step is paid for. */
  #checkAndEvaluate(name: ExpressionField, source: string): ExpressionCheck {
    const checked = checkExpression(name, source, this.#declared);
    const isUnknown = [...checked.inputs].some((input) => isLiteralInput(input, this.#inputs[input]));
    if (checked.errors.length > 0 || checked.steps.size > 0 || isUnknown || this.#diagnostics.hasErrors) return checked;
    const failure = tryEvaluate(name, source, this.#inputs);
    if (failure === undefined) return checked;
    const { defaults = {}, steps = [] } = this.#spec;
    const mayBeSkipped = name === 'forEach' && [defaults, ...steps].some(({ when }) => when !== undefined);
    if (mayBeSkipped) checked.warnings.push(`will fail unless the step is skipped: ${failure}`);
    else checked.errors.push(`can't work with these inputs: ${failure}`);
    return checked;
  }

  #rejectRead(step: DefaultedStep, name: ExpressionField, id: string): void {
    const { field } = step.origin(name);
    const hint =
      id === step.id || this.#dependsOn(id, step.id)
        ? `Read a step that ends before it${field[0] === 'defaults' ? `, or move ${name} out of the defaults` : ''}.`
        : `Add "${id}" to its dependsOn.`;
    const what = id === step.id ? 'that step itself' : `step "${id}", which it does not depend on`;
    this.#diagnostics.error(field, `the ${name} of step "${step.id}" reads ${what}. ${hint}`);
  }
}

export function findExpressionInputs({ defaults = {}, steps = [] }: WorkflowSpec): string[] {
  const sources = [defaults, ...steps].flatMap((fields) => EXPRESSION_FIELDS.flatMap((name) => fields[name] ?? []));
  return [...new Set(sources)].flatMap(findInputsRead);
}

function tryEvaluate(name: ExpressionField, source: string, inputs: Record<string, string>): string | undefined {
  try {
    const result = (name === 'when' ? evaluateWhen : evaluateForEach)(source, { inputs, steps: {} });
    if (typeof result === 'boolean' || result.length < limits.steps) return undefined;
    return `it gives ${formatCount(result.length, 'item')}, and the limit is ${formatCount(limits.steps, 'step')} a run. Split the list.`;
  } catch (error) {
    if (error instanceof InputError) return error.diagnostics[0]?.message;
    throw error;
  }
}

function getStepType(step: UnpinnedStep, isFan: boolean): StaticType {
  const { id } = step.spec;
  const { performedBy, runsScript } = getKindInfo(step);
  const name = isFan ? `an item's output of step "${id}"` : `the output of step "${id}"`;
  const hint =
    performedBy === 'person'
      ? 'It is who approved, with their note; its phase says whether they did.'
      : `For JSON, give step "${id}" an outputSchema; else use it as text, as in .contains("yes") or int(…).`;
  const schema = getOutputChecks(step).outputSchema;
  const result = schema ? fromJsonSchema(schema, name) : { type: 'string', name, hint, isRaw: isFan && runsScript };
  const stops = `that failure ends the run. Give step "${id}" "onFailure: Continue".`;
  const phase: StaticType = {
    type: 'string',
    name: `the phase of step "${id}"`,
    choices: FINAL_PHASES,
    unreachable: new Map(step.onFailure === undefined ? [['Failed', stops]] : []),
    hint: 'Compare the phase, as in == "Succeeded".',
  };
  const output = isFan ? { type: 'list', element: result, name: `the output of step "${id}"` } : result;
  return createMapType({ output, phase }, `step "${id}"`);
}
