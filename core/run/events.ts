import { z } from 'zod';
import { stepSchema } from '../api/step.ts';
import { skillUseSchema } from '../catalog/fingerprint.ts';
import { catalogPinSchema } from '../catalog/pin.ts';
import { attemptFailureSchema, workspaceSourceSchema } from './assignment.ts';
import { feedbackKinds } from './debt.ts';
import { fingerprintStatsSchema } from './fingerprint-stats.ts';
import { payloadSchema } from './payload.ts';
import { causeSchema, plannedCallSchema, stepProblemSchema, stepStatsSchema, timedCallSchema } from './report.ts';
import { modelUsageSchema } from './transcript.ts';

const budgetSchema = z.object({ usd: z.number().optional(), tokens: z.number().optional() });

/** What holds for a run as a whole, beside its parallelism. */
const runPolicySchema = z.object({
  timeoutMs: z.number().optional(),
  budget: budgetSchema.optional(),
  /** Absent for a Job a step. */
  pods: z.literal('Shared').optional(),
  /** The name of the WorkflowTemplate that the run was made from. */
  template: z.string().optional(),
});

export type Budget = z.infer<typeof budgetSchema>;
export type RunPolicy = z.infer<typeof runPolicySchema>;

/** What makes a run a rerun. */
const rerunSchema = z.object({
  /** The past run's name and, in a cluster, its Workflow's UID. */
  of: z.string(),
  uid: z.string().optional(),
  /** The steps that run although nothing has changed for them. */
  from: z.array(z.string()),
  /** Whether a person has agreed that steps with effects of their own may run again. */
  confirmed: z.boolean(),
});

/** One reason why a step of a rerun is not reused. `name` is that of the skill, agent, input or step at fault. */
const reuseDifferenceSchema = causeSchema.extend({ name: z.string().optional() });

/** Where a reused result was made, and what it took there. None of that counts as this run's. */
const resultOriginSchema = z.object({
  /** The run that did the work, however many reruns ago. */
  run: z.string(),
  /** Its id there. An item may have moved in its list. */
  step: z.string(),
  attempts: z.int(),
  turns: z.int(),
  usage: z.object({ inputTokens: z.number(), outputTokens: z.number(), usd: z.number().nullable() }),
});

export type Rerun = z.infer<typeof rerunSchema>;
export type ReuseDifference = z.infer<typeof reuseDifferenceSchema>;
export type ResultOrigin = z.infer<typeof resultOriginSchema>;

const warnings = z.array(z.string());
const attempt = { step: z.string(), attempt: z.int() };

/** What any report of a worker may carry. */
const reported = { warnings, calls: z.array(timedCallSchema).optional() };

export const commandActions = [
  'Cancel',
  'Retry',
  'Suspend',
  'Resume',
  'Approve',
  'Reject',
  'Answer',
  'Feedback',
] as const;

const commandSchema = z.object({
  id: z.string(),
  action: z.enum(commandActions),
  /** Who gave it. In a cluster, the API server vouches for the name. */
  by: z.string().optional(),
  /** For Approve, Reject, Answer and Feedback. */
  step: z.string().optional(),
  /** For Approve, Reject and Answer: the number of the wait that it answers. */
  wait: z.int().optional(),
  /** The answer, or a remark that goes with another action. */
  note: z.string().optional(),
  /** For Resume: the limits to replace. */
  budget: budgetSchema.optional(),
  /** For Feedback: what happened. For Answer and Reject: what to record in place of `clarify` or `redo`. */
  event: z.enum(feedbackKinds).optional(),
  /** For Feedback: whether the error is a repeated one, where the person says so. */
  repeated: z.boolean().optional(),
  /** For Feedback: takes back the step's latest such event. */
  undo: z.boolean().optional(),
});

export const stepSuspendReasons = ['AwaitingApproval', 'AwaitingAnswer', 'BudgetSpent', 'Suspended'] as const;

/** Everything that can happen to a run. Stored runs hold these, so kinds and optional fields are only ever added. */
export const runEventSchema = z.discriminatedUnion('kind', [
  z.object({
    kind: z.literal('Started'),
    /** The spec with its source imported, from which a plan's steps take their defaults. */
    spec: z.record(z.string(), z.unknown()),
    steps: z.array(stepSchema),
    pin: catalogPinSchema,
    inputs: z.record(z.string(), z.string()),
    parallelism: z.int(),
    policy: runPolicySchema.optional(),
    workspace: workspaceSourceSchema.optional(),
    /** The workers' image. A local run has none. */
    image: z.string().optional(),
    rerun: rerunSchema.optional(),
    /** For a goal: the fingerprints that had done well when the run began, best first. */
    trackRecord: z.array(fingerprintStatsSchema).optional(),
    warnings,
  }),
  /** Another controller goes on from here. Writing it fences off the last one. */
  z.object({ kind: z.literal('TookOver') }),
  z.object({
    kind: z.literal('Expanded'),
    from: z.string(),
    steps: z.array(stepSchema),
    /** The run's catalog with the workspace's skills laid over it. No step has used a skill before this. */
    pin: catalogPinSchema.optional(),
    warnings,
  }),
  /** No step starts for a cause outside the run, such as a full store; without a cause, steps start again. */
  z.object({ kind: z.literal('Held'), cause: causeSchema.optional() }),
  /** The step's `when` is true. */
  z.object({ kind: z.literal('Cleared'), step: z.string() }),
  z.object({ kind: z.literal('Skipped'), step: z.string(), cause: causeSchema }),
  /** A step of a rerun is not reused, for these reasons. A fan has none where all its items can be. */
  z.object({ kind: z.literal('Compared'), step: z.string(), differences: z.array(reuseDifferenceSchema), warnings }),
  /** The step's `forEach` gave these items, each as JSON. Each becomes a step. */
  z.object({ kind: z.literal('FannedOut'), step: z.string(), items: z.array(z.string()) }),
  /** A worker is started ahead of its work: early for that step or, without one, to be shared. */
  z.object({ kind: z.literal('Hired'), worker: z.int(), step: z.string().optional() }),
  /** A hired worker that holds no attempt is let go. With `gone` it ended by itself, or was taken away. */
  z.object({ kind: z.literal('Released'), worker: z.int(), gone: z.boolean().optional() }),
  /** An attempt begins, on a worker that was hired, or else on a new one of its own. */
  z.object({ kind: z.literal('Launched'), ...attempt, worker: z.int() }),
  /** Why the attempt's worker can't start; without a cause, that it no longer is held up. */
  z.object({ kind: z.literal('HeldUp'), ...attempt, cause: causeSchema.optional() }),
  /** The attempt belongs to this pod or process, and to no other. */
  z.object({ kind: z.literal('Assigned'), ...attempt, instance: z.string() }),
  /** The attempt may make one model request. */
  z.object({
    kind: z.literal('Reserved'),
    ...attempt,
    sequence: z.int(),
    call: plannedCallSchema,
  }),
  /** News of an attempt between its checkpoints. Without a sequence it is the controller's own, and an activity is then a wait for leave to call. */
  z.object({
    kind: z.literal('Noted'),
    ...attempt,
    sequence: z.int().optional(),
    /** What it has been busy with for a while. */
    activity: z.string().optional(),
    /** Null once it is over. */
    trouble: stepProblemSchema.nullable().optional(),
    /** The request that was reserved for has ended without usage: it cost nothing, or nobody knows what. */
    settled: z.enum(['unspent', 'lost']).optional(),
  }),
  z.object({
    kind: z.literal('Checkpointed'),
    ...attempt,
    sequence: z.int(),
    body: payloadSchema,
    /** The run's storage had no room for it, so the body is an empty checkpoint. Its usage counts all the same. */
    unstored: z.boolean().optional(),
    usage: modelUsageSchema.optional(),
    vitals: stepStatsSchema.optional(),
    ...reported,
  }),
  /** The step waits with no worker. That ends its attempt, if it has one, and spends no retry. */
  z.object({
    kind: z.literal('Parked'),
    ...attempt,
    reason: z.enum(stepSuspendReasons),
    message: z.string(),
    /** For `BudgetSpent`: a total that would let it go on. */
    suggested: budgetSchema.optional(),
    ...reported,
  }),
  z.object({
    kind: z.literal('Succeeded'),
    ...attempt,
    output: payloadSchema,
    /** A secret was masked in the output, so it is not what the step wrote. */
    masked: z.boolean().optional(),
    changes: payloadSchema.optional(),
    /** The workspace as the step left it, so that a later step need not replay every earlier patch. */
    snapshot: payloadSchema.optional(),
    /** What identifies each server that the step used, by the server's name. A rerun compares these. */
    services: z.record(z.string(), z.string()).optional(),
    skills: skillUseSchema.optional(),
    concern: causeSchema.optional(),
    /** Set where a rerun took the result over, with no attempt. `prompt` reads as a checkpoint without messages. */
    reused: resultOriginSchema.extend({ prompt: payloadSchema.optional() }).optional(),
    ...reported,
  }),
  z.object({
    kind: z.literal('Failed'),
    ...attempt,
    failure: attemptFailureSchema,
    /** The worker was taken away, which spends no retry. */
    lost: z.boolean(),
    /** When the next attempt may begin. Without it, the step's `onFailure` applies. */
    retryAt: z.number().optional(),
    ...reported,
  }),
  z.object({
    kind: z.literal('Commanded'),
    ...commandSchema.shape,
    /** Why it had no effect. */
    refusal: z.string().optional(),
    /** Set on a Suspend that no person gave, but the run's debt. */
    reason: z.string().optional(),
  }),
  /** Also the only entry of a run that was refused, or cancelled before it started. */
  z.object({ kind: z.literal('Finished'), phase: z.enum(['Succeeded', 'Failed', 'Cancelled']), cause: causeSchema }),
]);

export type Command = z.infer<typeof commandSchema>;
export type RunEvent = z.infer<typeof runEventSchema>;
export type EventOfKind<Kind extends RunEvent['kind']> = Extract<RunEvent, { kind: Kind }>;
export type CommandAction = (typeof commandActions)[number];

/** The entries of one commit, which share its time. */
export interface Commit {
  at: number;
  entries: RunEvent[];
}
