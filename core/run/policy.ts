import { z } from 'zod';

export const budgetSchema = z.object({ usd: z.number().optional(), tokens: z.number().optional() });

/** What holds for a run as a whole, beside its parallelism. */
export const policySchema = z.object({
  timeoutMs: z.number().optional(),
  budget: budgetSchema.optional(),
  /** Absent for a Job a step. */
  pods: z.literal('Shared').optional(),
  /** The name of the WorkflowTemplate that the run was made from. */
  template: z.string().optional(),
});

/** A model request that is about to be made, with the most that it can cost. */
export const plannedCallSchema = z.object({
  tokens: z.number(),
  /** Absent for a model without a price. */
  usd: z.number().optional(),
  /** Calls with one `key` are counted together, across a namespace's runs. */
  limit: z
    .object({ key: z.string(), requestsPerMinute: z.number().optional(), tokensPerMinute: z.number().optional() })
    .optional(),
});

export type Budget = z.infer<typeof budgetSchema>;
export type Policy = z.infer<typeof policySchema>;
export type PlannedCall = z.infer<typeof plannedCallSchema>;
