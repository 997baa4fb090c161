import { checkExpression, inputsReadBy } from '../expression/check.ts';
import type { Checked, Declared } from '../expression/check.ts';
import { evaluateForEach, evaluateWhen } from '../expression/evaluate.ts';
import { mapOf, shapeOfSchema } from '../expression/shapes.ts';
import type { Shape } from '../expression/shapes.ts';
import { InputError } from '../input/problem.ts';
import { count } from '../input/text.ts';
import { limits } from '../limits.ts';
import type { Findings } from './findings.ts';
import { ancestryOf } from './graph.ts';
import type { Inheriting } from './graph.ts';
import { inputsOf } from './inputs.ts';
import type { Mention } from './lookup.ts';
import type { WorkflowSpec } from './manifest.ts';
import { isStandIn } from './placeholders.ts';
import type { Unpinned } from './resolve.ts';
import type { Expression } from './step.ts';

const EXPRESSION_FIELDS = ['when', 'forEach'] as const;

type Field = (typeof EXPRESSION_FIELDS)[number];

/** An ancestor has ended by the time that an expression reads it. */
const ENDED = ['Succeeded', 'Failed', 'Skipped'];

/** Checks the expressions of one graph. Each text is parsed once, however many steps share it. */
export class Expressions {
  readonly #spec: WorkflowSpec;
  readonly #inputs: Record<string, string>;
  readonly #findings: Findings;
  readonly #declared: Declared;
  readonly #follows: (id: string, ancestor: string) => boolean;
  readonly #known = new Map<string, Checked>();

  constructor(spec: WorkflowSpec, steps: readonly { step: Unpinned; isFan: boolean }[], findings: Findings) {
    this.#spec = spec;
    this.#inputs = inputsOf(spec);
    this.#findings = findings;
    this.#declared = {
      inputs: new Set(Object.keys(this.#inputs)),
      steps: new Map(steps.map(({ step, isFan }) => [step.spec.id, shapeOfStep(step, isFan)])),
    };
    this.#follows = ancestryOf(steps.map(({ step }) => ({ ...step, id: step.spec.id })));
  }

  /** The step's expressions as the log stores them. */
  of(step: Inheriting): Partial<Record<Field, Expression>> {
    const entries = EXPRESSION_FIELDS.flatMap((name) => {
      const source = step[name];
      if (source === undefined || this.#findings.isFull) return [];
      const reads = [...this.#check(name, source, step.origin(name)).steps];
      for (const id of reads) if (!this.#follows(step.id, id)) this.#refuseReading(step, name, id);
      return [[name, { source, reads }] as const];
    });
    return Object.fromEntries(entries);
  }

  /** A mistake in the defaults is one even while no step inherits it. */
  checkDefaults(): void {
    for (const name of EXPRESSION_FIELDS) {
      const source = this.#spec.defaults?.[name];
      if (source !== undefined) this.#check(name, source, { field: ['defaults', name], owner: 'spec.defaults' });
    }
  }

  #check(name: Field, source: string, { field, owner }: Mention): Checked {
    const key = `${name} ${source}`;
    const checked = this.#known.get(key) ?? this.#tried(name, source, checkExpression(name, source, this.#declared));
    this.#known.set(key, checked);
    for (const error of checked.errors) this.#findings.error(field, `the ${name} of ${owner} ${error}`);
    for (const warning of checked.warnings) this.#findings.warn(field, `the ${name} of ${owner} ${warning}`);
    return checked;
  }

  /** What reads only inputs can fail now, before any step is paid for. */
  #tried(name: Field, source: string, checked: Checked): Checked {
    const isOpen = [...checked.inputs].some((input) => isStandIn(input, this.#inputs[input]));
    if (checked.errors.length > 0 || checked.steps.size > 0 || isOpen || this.#findings.hasErrors) return checked;
    const fault = faultOf(name, source, this.#inputs);
    if (fault === undefined) return checked;
    const { defaults = {}, steps = [] } = this.#spec;
    const mayBeSkipped = name === 'forEach' && [defaults, ...steps].some(({ when }) => when !== undefined);
    if (mayBeSkipped) checked.warnings.push(`will fail unless the step is skipped: ${fault}`);
    else checked.errors.push(`can't work with these inputs: ${fault}`);
    return checked;
  }

  #refuseReading(step: Inheriting, name: Field, id: string): void {
    const { field } = step.origin(name);
    const mend =
      id === step.id || this.#follows(id, step.id)
        ? `Read a step that ends before it${field[0] === 'defaults' ? `, or move ${name} out of the defaults` : ''}.`
        : `Add "${id}" to its dependsOn.`;
    const what = id === step.id ? 'that step itself' : `step "${id}", which it does not depend on`;
    this.#findings.error(field, `the ${name} of step "${step.id}" reads ${what}. ${mend}`);
  }
}

/** The inputs that the spec's expressions read. */
export function inputsInExpressions({ defaults = {}, steps = [] }: WorkflowSpec): string[] {
  const sources = new Set(
    [defaults, ...steps].flatMap((fields) => EXPRESSION_FIELDS.flatMap((name) => fields[name] ?? [])),
  );
  return [...sources].flatMap(inputsReadBy);
}

function faultOf(name: Field, source: string, inputs: Record<string, string>): string | undefined {
  try {
    const result = (name === 'when' ? evaluateWhen : evaluateForEach)(source, { inputs, steps: {} });
    if (typeof result === 'boolean' || result.length < limits.steps) return undefined;
    return `it gives ${count(result.length, 'item')}, and the limit is ${count(limits.steps, 'step')} a run. Split the list.`;
  } catch (error) {
    if (error instanceof InputError) return error.problems[0]?.message;
    throw error;
  }
}

function shapeOfStep({ spec: { id }, work, onFailure }: Unpinned, isFan: boolean): Shape {
  const name = isFan ? `an item's output of step "${id}"` : `the output of step "${id}"`;
  const mend =
    work.kind === 'approval'
      ? 'It is who approved, with their note; its phase says whether they did.'
      : `For JSON, give step "${id}" an outputSchema; else use it as text, as in .contains("yes") or int(…).`;
  const schema = 'outputSchema' in work ? work.outputSchema : undefined;
  const result = schema
    ? shapeOfSchema(schema, name)
    : { type: 'string', name, mend, isRaw: isFan && work.kind === 'script' };
  const stops = `that failure ends the run. Give step "${id}" "onFailure: Continue".`;
  return mapOf(
    {
      output: isFan ? { type: 'list', element: result, name: `the output of step "${id}"` } : result,
      phase: {
        type: 'string',
        name: `the phase of step "${id}"`,
        choices: ENDED,
        unreachable: new Map(onFailure === undefined ? [['Failed', stops]] : []),
        mend: 'Compare the phase, as in == "Succeeded".',
      },
    },
    `step "${id}"`,
  );
}
