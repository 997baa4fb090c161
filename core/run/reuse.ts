import { z } from 'zod';
import { causeSchema } from './report.ts';

/** What makes a run a rerun. */
export const rerunSchema = z.object({
  /** The past run's name and, in a cluster, its Workflow's UID. */
  of: z.string(),
  uid: z.string().optional(),
  /** The steps that run although nothing has changed for them. */
  from: z.array(z.string()),
  /** Whether a person has agreed that steps with effects of their own may run again. */
  confirmed: z.boolean(),
});

/** One reason why a step of a rerun is not reused. `name` is that of the skill, agent, input or step at fault. */
export const differenceSchema = causeSchema.extend({ name: z.string().optional() });

/** Where a reused result was made, and what it took there. None of that counts as this run's. */
export const originSchema = z.object({
  /** The run that did the work, however many reruns ago. */
  run: z.string(),
  /** Its id there. An item may have moved in its list. */
  step: z.string(),
  attempts: z.int(),
  turns: z.int(),
  usage: z.object({ inputTokens: z.number(), outputTokens: z.number(), usd: z.number().nullable() }),
});

export type Rerun = z.infer<typeof rerunSchema>;
export type Difference = z.infer<typeof differenceSchema>;
export type Origin = z.infer<typeof originSchema>;
