import { z } from 'zod';
import { skillUseSchema } from '../catalog/fingerprint.ts';
import { formatDuration } from '../clock.ts';
export const causeSchema = z.object({ reason: z.string(), message: z.string() });
/** What is amiss with a step that is still at work. */
export const stepProblemSchema = causeSchema.extend({ health: z.enum(['Stalled', 'Concern']) });
/** How a step stands at a checkpoint. */
export const stepStatsSchema = z.object({
    /** The share of the model's context window that is in use, from 0 to 1. */
    context: z.number().optional(),
    /** How many files the step has changed so far. */
    changedFiles: z.int().optional(),
    /** The skills that its model has been given or has read so far. A step that fails has no other word on them. */
    skills: skillUseSchema.optional(),
    /** Set where this checkpoint sends an answer back for its shape, within the attempt: how many have gone back so. */
    repairs: z.int().optional(),
});
/** One model request or tool call, on the worker's clock. It holds no text of the call. */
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
/** The reason of a failure after which the step still counts as stalled, until it makes progress. */
export const STALLED = 'Stalled';
/** The reason of a failure that a person decided on, so that nobody is asked again. */
export const REJECTED = 'Rejected';
/** The reason of a wait for a pod that does not count against the start deadline. */
export const QUOTA = 'QuotaExceeded';
/** The reason of a hold during which no report can be committed, so that it is no working time. */
export const STORAGE_UNAVAILABLE = 'StorageUnavailable';
export function buildTimeoutCause(timeoutMs) {
    const message = `it worked for longer than its timeout of ${formatDuration(timeoutMs)}. Raise "timeout", or split the step.`;
    return { reason: 'Timeout', message };
}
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
