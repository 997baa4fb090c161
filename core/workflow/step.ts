import { z } from 'zod';

const ids = z.array(z.string());

/** What a step uses, by id alone. This is what a Job's annotation shows. */
export const stepSpecSchema = z.object({
  id: z.string(),
  /** The digest of the run's catalog. */
  catalog: z.string(),
  agent: z.string(),
  skills: ids,
  skillsOnDemand: ids,
});

export const complexities = ['simple', 'medium', 'complex'] as const;

/** Texts keep their `{name}` placeholders. The worker fills them, in one pass. */
const workSchema = z.discriminatedUnion('kind', [
  z.object({
    kind: z.literal('agent'),
    description: z.string(),
    expectedOutput: z.string().optional(),
    /** Estimated from the task where absent. */
    complexity: z.enum(complexities).optional(),
    maxTurns: z.int(),
    /** `Previous` is agentic-orchestration's way: one capped output, under its heading. */
    dependencyOutputs: z.enum(['Whole', 'Previous']),
    /** The skills that no person named, with the reason for each. One that is gated off is left out, with a warning. */
    routed: z.array(z.object({ id: z.string(), why: z.string() })),
  }),
  /** Its output is a plan, which the controller commits as an expansion. */
  z.object({
    kind: z.literal('plan'),
    goal: z.string(),
    /** The agent of a planned step that names none. */ defaultAgent: z.string().optional(),
  }),
]);

/** A step as the log stores it: defaults applied, ids checked, nothing left to look up but content. */
export const stepSchema = z.object({
  spec: stepSpecSchema,
  work: workSchema,
  dependsOn: ids,
  /** Its depth in the graph, from 1. */
  wave: z.int(),
  retries: z.int(),
  timeoutMs: z.number(),
  startTimeoutMs: z.number(),
});

export type StepSpec = z.infer<typeof stepSpecSchema>;
export type Step = z.infer<typeof stepSchema>;
export type Work = Step['work'];
export type AgentWork = Extract<Work, { kind: 'agent' }>;
export type Complexity = (typeof complexities)[number];

/** The id of the step that plans a goal. No user's step can have it, as those start with a letter or a digit. */
export const PLAN_STEP = '_plan';
