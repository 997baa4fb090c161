import { z } from 'zod';
import { objectDocument } from '../input/document.ts';
import { isFields } from '../input/fields.ts';
import { parseShape } from '../input/shape.ts';
import { truncate } from '../input/text.ts';
import { limits } from '../limits.ts';
import { stepIdSchema, taskSchema } from '../workflow/manifest.ts';
import { complexities } from '../workflow/step.ts';
import type { Plan, PlannedStep } from './plan.ts';

export const stepKinds = ['plan', 'build', 'gate', 'review'] as const;

export type StepKind = (typeof stepKinds)[number];

/** A plan as a model wrote it, with its defaults applied and nothing yet checked against the catalog. */
export interface Draft extends Plan {
  /** By id, for each step whose kind is not `build`. */
  kinds: Map<string, StepKind>;
  /** The model calls the goal complex, or several of its steps. */
  isComplex: boolean;
  warnings: string[];
}

/** The planning step is one of the run's steps too. */
export const MOST_STEPS = limits.steps - 1;

const stepFields = {
  id: stepIdSchema.optional(),
  depends_on: z.array(z.string()).optional(),
  agent_provider_id: z.string().optional(),
  provider_id: z.string().optional(),
  description: taskSchema,
  expected_output: z.string().optional(),
  skill_ids: z.array(z.string()).optional(),
  mcp_provider_ids: z.array(z.string()).optional(),
  tool_ids: z.array(z.string()).optional(),
  complexity: z.unknown().optional(),
  kind: z.unknown().optional(),
  rationale: z.unknown().optional(),
};

const planFields = {
  plan_summary: z.string().optional(),
  complexity: z.unknown().optional(),
  skill_ids: z.array(z.string()).optional(),
  mcp_provider_ids: z.array(z.string()).optional(),
  tool_ids: z.array(z.string()).optional(),
  steps: z
    .array(z.looseObject(stepFields))
    .min(1, 'it is empty; add a step')
    .max(MOST_STEPS, `a plan has at most ${MOST_STEPS} steps; join some`),
};

const LISTS = new Set(['depends_on', 'skill_ids', 'mcp_provider_ids', 'tool_ids']);

/** Reads planner JSON as leniently as its meaning stays plain. Throws an `InputError` that can be shown to the model. */
export function readDraft(written: Record<string, unknown>): Draft {
  const steps = Array.isArray(written.steps) ? written.steps.map(tidy) : hollow(written.steps);
  const { value: plan } = parseShape(objectDocument({ ...tidyFields(written), steps }), z.looseObject(planFields));
  const ids = plan.steps.map(({ id }, at) => id ?? `step_${at + 1}`);
  const warnings = droppedFields(plan, planFields, 'The plan');
  const kinds = new Map<string, StepKind>();
  /** A label that can't be read costs a warning, and not the plan. */
  const oneOf = <T extends string>(
    known: readonly T[],
    label: unknown,
    unknown: (text: string) => string,
  ): T | undefined => {
    if (label === undefined) return undefined;
    const text = typeof label === 'string' ? label : typeof label === 'number' ? String(label) : '…';
    const found = known.find((word) => word === text.trim().toLowerCase());
    if (!found) warnings.push(unknown(quote(text)));
    return found;
  };
  const overall = oneOf(complexities, plan.complexity, (text) => `The plan's complexity ${text} is unknown.`);

  const planned = plan.steps.map((step, at): PlannedStep => {
    const id = ids[at] ?? '';
    warnings.push(...droppedFields(step, stepFields, `The planned step "${id}"`));
    const has = `The planned step "${id}" has the unknown`;
    const complexity = oneOf(
      complexities,
      step.complexity,
      (text) => `${has} complexity ${text}; it will be estimated.`,
    );
    const kind = oneOf(stepKinds, step.kind, (text) => `${has} kind ${text}; it counts as "build".`);
    if (kind && kind !== 'build') kinds.set(id, kind);
    return {
      id,
      dependsOn: [...new Set(step.depends_on ?? ids.slice(Math.max(0, at - 1), at))],
      agent: step.agent_provider_id ?? step.provider_id,
      description: step.description,
      expectedOutput: step.expected_output,
      skills: [...new Set(step.skill_ids ?? plan.skill_ids)],
      mcpProviders: [...new Set(step.mcp_provider_ids ?? plan.mcp_provider_ids)],
      tools: [...new Set(step.tool_ids ?? plan.tool_ids)],
      complexity,
      ...(kind === 'gate' && { gate: true }),
    };
  });
  const isComplex = overall === 'complex' || planned.filter(({ complexity }) => complexity === 'complex').length > 1;
  return { summary: plan.plan_summary, steps: planned, kinds, isComplex, warnings };
}

/** A list or a map where a plan has none. Its kind tells the fault, and it could be nested deeper than the stack. */
function hollow(value: unknown): unknown {
  if (Array.isArray(value)) return [];
  return isFields(value) ? {} : value;
}

const tidy = (step: unknown): unknown => (isFields(step) ? tidyFields(step) : hollow(step));

/** Models write null or "" for no value, numbers for ids, and one id for a list of one. */
function tidyFields(part: Record<string, unknown>): Record<string, unknown> {
  const asId = (id: unknown): unknown =>
    typeof id === 'number' ? String(id) : typeof id === 'string' ? id.trim() : hollow(id);
  const fields = Object.entries(part).flatMap(([name, value]) => {
    if (value === null || value === '') return [];
    if (LISTS.has(name)) return [[name, [value].flat().map(asId)]];
    return [[name, name.endsWith('id') ? asId(value) : hollow(value)]];
  });
  return Object.fromEntries(fields);
}

function droppedFields(part: object, known: object, owner: string): string[] {
  const dropped = Object.keys(part).filter((name) => !Object.hasOwn(known, name));
  if (dropped.length === 0) return [];
  return [
    `${owner} may name only catalog ids, so these fields were dropped: ${truncate(dropped.map(quote).join(', '), 300)}.`,
  ];
}

/** A model's text in a message. */
export function quote(text: string): string {
  return JSON.stringify(truncate(text, 130));
}
