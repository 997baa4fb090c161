import { z } from 'zod';
import { reasonSchema } from '../api/reasons.ts';
import { skillUseSchema } from '../catalog/fingerprint.ts';
import { formatDuration } from '../clock.ts';

export const causeSchema = z.object({ reason: reasonSchema, message: z.string() });

/** A problem with a step that is still running. */
export const stepProblemSchema = causeSchema.extend({ health: z.enum(['Stalled', 'Concern']) });

/** A step's statistics at a checkpoint. */
export const stepStatsSchema = z.object({
  /** The fraction of the model's context window that is in use, from 0 to 1. */
  context: z.number().optional(),
  /** How many files the step has changed so far. */
  changedFiles: z.int().optional(),
  /** The skills that the model has been given or has read so far. A failed step has no other record of them. */
  skills: skillUseSchema.optional(),
  /** Set if this checkpoint asks the model to repair a malformed answer: the number of such repairs in this attempt. */
  repairs: z.int().optional(),
});

/** The timing of one model call or tool call, by the worker's clock. It contains none of the call's text. */
export const timedCallSchema = z.object({
  kind: z.enum(['model', 'tool']),
  name: z.string(),
  startedAt: z.number(),
  ms: z.number(),
  /** A model's provider. */
  provider: z.string().optional(),
  /** Why it failed, in one word. */
  error: z.string().optional(),
});

export type Cause = z.infer<typeof causeSchema>;
export type StepProblem = z.infer<typeof stepProblemSchema>;
export type StepStats = z.infer<typeof stepStatsSchema>;
export type TimedCall = z.infer<typeof timedCallSchema>;

export function buildTimeoutCause(timeoutMs: number): Cause {
  const message = `it worked for longer than its timeout of ${formatDuration(timeoutMs)}. Raise "timeout", or split the step.`;
  return { reason: 'Timeout', message };
}

/** A model call that is about to be made, with its maximum cost. */
export const plannedCallSchema = z.object({
  tokens: z.number(),
  /** Absent for a model without a price. */
  usd: z.number().optional(),
  /** Calls with the same `key` are counted together, across all runs in a namespace. */
  limit: z
    .object({ key: z.string(), requestsPerMinute: z.number().optional(), tokensPerMinute: z.number().optional() })
    .optional(),
});

export type PlannedCall = z.infer<typeof plannedCallSchema>;
