import { z } from 'zod';
import { complexities } from '../workflow/step.ts';

const plannedStepSchema = z.strictObject({
  id: z.string(),
  dependsOn: z.array(z.string()),
  /** Absent where the Workflow's default agent does the step. */
  agent: z.string().optional(),
  description: z.string(),
  expectedOutput: z.string().optional(),
  /** Absent where the Workflow's default skills apply. */
  skills: z.array(z.string()).optional(),
  /** Absent where the Workflow's defaults apply, like `tools`. */
  mcpProviders: z.array(z.string()).optional(),
  tools: z.array(z.string()).optional(),
  complexity: z.enum(complexities).optional(),
  /** It judges the work before it, and what depends on it must not build on work that it fails. */
  gate: z.literal(true).optional(),
});

/** The output of the step that plans a goal, as JSON: validated, pruned, and naming catalog ids and nothing else. */
export const planSchema = z.strictObject({
  summary: z.string().optional(),
  steps: z.array(plannedStepSchema).min(1),
});

export type Plan = z.infer<typeof planSchema>;
export type PlannedStep = z.infer<typeof plannedStepSchema>;
