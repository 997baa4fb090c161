// Finds and parses the plan in a planner's reply.
import { z } from 'zod';
import { stepIdSchema, taskSchema } from '../api/manifest.ts';
import { complexities } from '../api/step.ts';
import { limits } from '../limits.ts';
import { toObjectDocument } from '../parse/document.ts';
import { findJsonCandidates, pickJsonAnswer } from '../parse/json-answer.ts';
import { isRecord, listChildren, parseStrictJson } from '../parse/json.ts';
import { validateDocument } from '../parse/validate.ts';
import { truncate } from '../text.ts';
import type { GoalPlan, PlannedStep } from './plan.ts';

export const planStepKinds = ['plan', 'build', 'gate', 'review'] as const;

export type PlanStepKind = (typeof planStepKinds)[number];

/** A plan as a model wrote it, with defaults applied but not yet checked against the catalog. */
export interface PlanDraft extends GoalPlan {
  /** The kind of each step that is not `build`, by step id. */
  kinds: Map<string, PlanStepKind>;
  /** The model marked the goal, or more than one step, as complex. */
  isComplex: boolean;
  warnings: string[];
}

/** The planning step itself counts toward the run's limit. */
export const MAX_PLAN_STEPS = limits.steps - 1;

/** The plan found in a model's reply, or an error to send back to the model. */
type FoundPlan = { plan: Record<string, unknown> } | { error: string };

const INLINE_PLAN = /steps\W{0,3}:\s*\[\s*\{/;
const STANDALONE_PLAN = /^[{[][^:]*:|\bsteps\b/;
const UNCLEAR_PLAN = 'it is not clear which part of the reply is the plan. Send one, and nothing else.';
const NO_PLAN = 'the reply holds no JSON object with "steps".';

/** Finds the last plan in a reply, ignoring prose and code fences. If it is malformed, no earlier one is used. */
export function findPlan(reply: string): FoundPlan {
  const candidates = findJsonCandidates(reply);
  // Inline JSON in a sentence, such as `{"steps": []} would do nothing`, does not count as a second plan.
  const plans = candidates.filter(({ text, isInline }) => (isInline ? INLINE_PLAN : STANDALONE_PLAN).test(text));
  const answer = pickJsonAnswer(plans, reply) ?? candidates.findLast(({ text }) => text.includes('steps'));
  if (answer === undefined) return { error: NO_PLAN };
  if (answer === 'ambiguous') return { error: UNCLEAR_PLAN };
  const parsed = parseStrictJson(answer.text);
  if ('error' in parsed) return { error: `the JSON is malformed: ${parsed.error}.` };
  const { value } = parsed;
  const plan = isPlan(value)
    ? value
    : listChildren(value)
        .map(([, child]) => child)
        .findLast(isPlan);
  return plan ? { plan } : { error: NO_PLAN };
}

function isPlan(value: unknown): value is Record<string, unknown> {
  return isRecord(value) && Object.hasOwn(value, 'steps');
}

/** What a plan sets for all its steps, and a step for itself. */
const sharedFields = {
  complexity: z.unknown().optional(),
  skill_ids: z.array(z.string()).optional(),
  mcp_provider_ids: z.array(z.string()).optional(),
  tool_ids: z.array(z.string()).optional(),
};

const stepFields = {
  id: stepIdSchema.optional(),
  depends_on: z.array(z.string()).optional(),
  agent_provider_id: z.string().optional(),
  provider_id: z.string().optional(),
  description: taskSchema,
  expected_output: z.string().optional(),
  ...sharedFields,
  kind: z.unknown().optional(),
  rationale: z.unknown().optional(),
};

const planFields = {
  plan_summary: z.string().optional(),
  ...sharedFields,
  steps: z
    .array(z.looseObject(stepFields))
    .min(1, 'it is empty; add a step')
    .max(MAX_PLAN_STEPS, `a plan has at most ${MAX_PLAN_STEPS} steps; join some`),
};

const draftSchema = z.looseObject(planFields);
const LIST_FIELDS = new Set(['depends_on', 'skill_ids', 'mcp_provider_ids', 'tool_ids']);

/** Parses planner JSON, tolerating mistakes whose meaning is clear. Throws an `InputError` meant for the model. */
export function parsePlanDraft(written: Record<string, unknown>): PlanDraft {
  const steps = Array.isArray(written.steps) ? written.steps.map(normalizeStep) : emptyIfNested(written.steps);
  const plan = validateDocument(toObjectDocument({ ...normalizeFields(written), steps }), draftSchema).value;
  const ids = plan.steps.map(({ id }, at) => id ?? `step_${at + 1}`);
  const warnings = warnOfDroppedFields(plan, planFields, 'The plan');
  const kinds = new Map<string, PlanStepKind>();
  /** An unknown label is a warning, not an error. */
  const parseLabel = <T>(known: readonly T[], label: unknown, warning: (text: string) => string): T | undefined => {
    if (label === undefined) return undefined;
    const text = typeof label === 'string' ? label : typeof label === 'number' ? String(label) : '…';
    const found = known.find((word) => word === text.trim().toLowerCase());
    if (!found) warnings.push(warning(quoteModelText(text)));
    return found;
  };
  const overall = parseLabel(complexities, plan.complexity, (text) => `The plan's complexity ${text} is unknown.`);

  const planned = plan.steps.map((step, at): PlannedStep => {
    const id = ids[at] ?? '';
    warnings.push(...warnOfDroppedFields(step, stepFields, `The planned step "${id}"`));
    const has = `The planned step "${id}" has the unknown`;
    const unknownComplexity = (text: string): string => `${has} complexity ${text}; it will be estimated.`;
    const complexity = parseLabel(complexities, step.complexity, unknownComplexity);
    const kind = parseLabel(planStepKinds, step.kind, (text) => `${has} kind ${text}; it counts as "build".`);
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

/** Empties a misplaced list or map. Its type is enough for the error, and its nesting could overflow the stack. */
function emptyIfNested(value: unknown): unknown {
  if (Array.isArray(value)) return [];
  return isRecord(value) ? {} : value;
}

const normalizeStep = (step: unknown): unknown => (isRecord(step) ? normalizeFields(step) : emptyIfNested(step));

/** Models write null or "" for an absent value, numbers for ids, and a single id for a list of one. */
function normalizeFields(part: Record<string, unknown>): Record<string, unknown> {
  const asId = (id: unknown): unknown =>
    typeof id === 'number' ? String(id) : typeof id === 'string' ? id.trim() : emptyIfNested(id);
  const fields = Object.entries(part).flatMap(([name, value]) => {
    if (value === null || value === '') return [];
    if (LIST_FIELDS.has(name)) return [[name, [value].flat().map(asId)]];
    return [[name, name.endsWith('id') ? asId(value) : emptyIfNested(value)]];
  });
  return Object.fromEntries(fields);
}

function warnOfDroppedFields(part: object, known: object, owner: string): string[] {
  const dropped = Object.keys(part).filter((name) => !Object.hasOwn(known, name));
  if (dropped.length === 0) return [];
  const names = truncate(dropped.map(quoteModelText).join(', '), 300);
  return [`${owner} may name only catalog ids, so these fields were dropped: ${names}.`];
}

/** Quotes and truncates model-written text for use in a message. */
export function quoteModelText(text: string): string {
  return JSON.stringify(truncate(text, 130));
}
