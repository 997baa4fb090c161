import { z } from 'zod';
import { pinSchema } from '../catalog/pin.ts';
import { stepSchema } from '../workflow/step.ts';
import { failureSchema, skillUseSchema, workspaceSourceSchema } from './assignment.ts';
import { usageSchema } from './transcript.ts';

/** Text in the log: itself where it is short, or else the name of a blob and how the text starts. */
export const bodySchema = z.union([
  z.object({ text: z.string() }),
  z.object({ blob: z.string(), bytes: z.int(), start: z.string() }),
]);

const causeSchema = z.object({ reason: z.string(), message: z.string() });
const warnings = z.array(z.string());
const attempt = { step: z.string(), attempt: z.int() };

export const commandActions = ['Cancel', 'Retry'] as const;

/** Everything that can happen to a run. Stored runs hold these, so kinds and optional fields are only ever added. */
export const entrySchema = z.discriminatedUnion('kind', [
  z.object({
    kind: z.literal('Started'),
    /** The spec with its source imported, from which a plan's steps take their defaults. */
    spec: z.record(z.string(), z.unknown()),
    steps: z.array(stepSchema),
    pin: pinSchema,
    inputs: z.record(z.string(), z.string()),
    parallelism: z.int(),
    workspace: workspaceSourceSchema.optional(),
    /** The workers' image. A local run has none. */
    image: z.string().optional(),
    warnings,
  }),
  /** Another controller goes on from here. Writing it fences off the last one. */
  z.object({ kind: z.literal('TookOver') }),
  z.object({
    kind: z.literal('Expanded'),
    from: z.string(),
    steps: z.array(stepSchema),
    /** The run's catalog with the workspace's skills laid over it. No step has used a skill before this. */
    pin: pinSchema.optional(),
    warnings,
  }),
  /** An attempt begins, and may have a worker started for it. */
  z.object({ kind: z.literal('Launched'), ...attempt, worker: z.int() }),
  /** Why the attempt's worker can't start; without a cause, that it no longer is held up. */
  z.object({ kind: z.literal('HeldUp'), ...attempt, cause: causeSchema.optional() }),
  /** The attempt belongs to this pod or process, and to no other. */
  z.object({ kind: z.literal('Assigned'), ...attempt, instance: z.string() }),
  z.object({
    kind: z.literal('Checkpointed'),
    ...attempt,
    sequence: z.int(),
    body: bodySchema,
    usage: usageSchema.optional(),
    warnings,
  }),
  z.object({
    kind: z.literal('Succeeded'),
    ...attempt,
    output: bodySchema,
    changes: bodySchema.optional(),
    skills: skillUseSchema.optional(),
    warnings,
  }),
  z.object({
    kind: z.literal('Failed'),
    ...attempt,
    failure: failureSchema,
    /** The worker was taken away, which spends no retry. */
    lost: z.boolean(),
    /** When the next attempt may begin. Without it the step has failed. */
    retryAt: z.number().optional(),
    warnings,
  }),
  z.object({
    kind: z.literal('Commanded'),
    id: z.string(),
    action: z.enum(commandActions),
    /** Why it had no effect. */
    refusal: z.string().optional(),
  }),
  /** Also the only entry of a run that was refused, or cancelled before it started. */
  z.object({ kind: z.literal('Finished'), phase: z.enum(['Succeeded', 'Failed', 'Cancelled']), cause: causeSchema }),
]);

export type Body = z.infer<typeof bodySchema>;
export type Cause = z.infer<typeof causeSchema>;
export type Entry = z.infer<typeof entrySchema>;
export type EntryOf<Kind extends Entry['kind']> = Extract<Entry, { kind: Kind }>;
export type CommandAction = (typeof commandActions)[number];

/** The entries of one commit, which share its time. */
export interface Commit {
  at: number;
  entries: Entry[];
}

/** The text, or as much of it as the log holds without a blob. */
export function startOf(body: Body): string {
  return 'text' in body ? body.text : body.start;
}
