import { z } from 'zod';
import { reasonSchema } from '../api/reasons.ts';
import { stepSchema } from '../api/step.ts';
import { skillUseSchema } from '../catalog/fingerprint.ts';
import { catalogPinSchema } from '../catalog/pin.ts';
import { attemptFailureSchema, fingerprintStatsSchema, workspaceSourceSchema } from './assignment.ts';
import { feedbackKinds } from './debt.ts';
import { payloadSchema } from './payload.ts';
import { causeSchema, plannedCallSchema, stepProblemSchema, stepStatsSchema, timedCallSchema } from './report.ts';
import { modelUsageSchema } from './transcript.ts';

const budgetSchema = z.object({ usd: z.number().optional(), tokens: z.number().optional() });

/** Settings that apply to a whole run, other than its parallelism. */
const runPolicySchema = z.object({
  timeoutMs: z.number().optional(),
  budget: budgetSchema.optional(),
  /** Absent when each step gets its own Job. */
  pods: z.literal('Shared').optional(),
  /** The name of the WorkflowTemplate that the run was created from. */
  template: z.string().optional(),
});

export type Budget = z.infer<typeof budgetSchema>;
export type RunPolicy = z.infer<typeof runPolicySchema>;

/** The settings of a rerun. */
const rerunSchema = z.object({
  /** The past run's name and, in a cluster, its Workflow's UID. */
  of: z.string(),
  uid: z.string().optional(),
  /** The steps that are forced to run even if nothing has changed for them. */
  from: z.array(z.string()),
  /** Whether a user has agreed that steps with side effects may run again. */
  confirmed: z.boolean(),
});

/** One reason why a step of a rerun is not reused. `name` is the skill, agent, input or step that changed. */
const reuseDifferenceSchema = causeSchema.extend({ name: z.string().optional() });

/** Where a reused result was produced, and what it cost there. None of that counts toward this run. */
const resultOriginSchema = z.object({
  /** The run that did the work, which may be several reruns back. */
  run: z.string(),
  /** The step's id in that run. An item may have moved within its list. */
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

/** Fields that any worker report may have. */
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
  /** Who sent the command. In a cluster, the API server verifies the name. */
  by: z.string().optional(),
  /** For Approve, Reject, Answer and Feedback. */
  step: z.string().optional(),
  /** For Approve, Reject and Answer: the number of the wait that it answers. */
  wait: z.int().optional(),
  /** The answer, or a remark that accompanies another action. */
  note: z.string().optional(),
  /** For Resume: the limits to replace. */
  budget: budgetSchema.optional(),
  /** For Feedback: what happened. For Answer and Reject: what to record in place of `clarify` or `redo`. */
  event: z.enum(feedbackKinds).optional(),
  /** For Feedback: whether the user marked the error as repeated. */
  repeated: z.boolean().optional(),
  /** For Feedback: undoes the step's latest event of this kind. */
  undo: z.boolean().optional(),
});

/** Everything that can happen to a run. Events are stored, so read engine/log/record.ts before changing one. */
export const runEventSchema = z.discriminatedUnion('kind', [
  z.object({
    kind: z.literal('Started'),
    /** The spec with its source imported. Planned steps take their defaults from it. */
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
    /** For a goal: the fingerprints that had the best results when the run started, best first. */
    trackRecord: z.array(fingerprintStatsSchema).optional(),
    warnings,
  }),
  /** Another controller took over the run. Writing this event fences out the previous one. */
  z.object({ kind: z.literal('LeaderChanged') }),
  z.object({
    kind: z.literal('Expanded'),
    from: z.string(),
    steps: z.array(stepSchema),
    /** The run's catalog overlaid with the workspace's skills. No step has used a skill before this event. */
    pin: catalogPinSchema.optional(),
    warnings,
  }),
  /** No step may start, for a cause outside the run such as full storage. Without a cause, scheduling resumes. */
  z.object({ kind: z.literal('SchedulingPaused'), cause: causeSchema.optional() }),
  /** The step's `when` evaluated to true. */
  z.object({ kind: z.literal('ConditionMet'), step: z.string() }),
  z.object({ kind: z.literal('Skipped'), step: z.string(), cause: causeSchema }),
  /** A step of a rerun is not reused, because of these differences. A fan has none if all its items can be reused. */
  z.object({ kind: z.literal('ReuseMissed'), step: z.string(), differences: z.array(reuseDifferenceSchema), warnings }),
  /** The step's `forEach` produced these items, each as JSON. Each item becomes a step. */
  z.object({ kind: z.literal('FannedOut'), step: z.string(), items: z.array(z.string()) }),
  /** A worker is started before it has work: prewarmed for `step` or, without one, as a shared worker. */
  z.object({ kind: z.literal('WorkerRequested'), worker: z.int(), step: z.string().optional() }),
  /** A requested worker that holds no attempt is stopped. With `lost`, it had already exited or been removed. */
  z.object({ kind: z.literal('WorkerReleased'), worker: z.int(), lost: z.boolean().optional() }),
  /** An attempt begins, on a worker that was requested earlier or else on a new dedicated one. */
  z.object({ kind: z.literal('Launched'), ...attempt, worker: z.int() }),
  /** Why the attempt's worker cannot start. Without a cause, it is no longer blocked. */
  z.object({ kind: z.literal('StartBlocked'), ...attempt, cause: causeSchema.optional() }),
  /** The attempt now belongs to this pod or process, and to no other. */
  z.object({ kind: z.literal('Assigned'), ...attempt, instance: z.string() }),
  /** The attempt has a permit for one model call. */
  z.object({ kind: z.literal('ModelCallReserved'), ...attempt, sequence: z.int(), call: plannedCallSchema }),
  /** An update between checkpoints. Without `sequence` the controller wrote it, and `activity` is a permit wait. */
  z.object({
    kind: z.literal('AttemptUpdated'),
    ...attempt,
    sequence: z.int().optional(),
    /** What the attempt has been doing for a while. */
    activity: z.string().optional(),
    /** Null once the problem has cleared. */
    problem: stepProblemSchema.nullable().optional(),
    /** The reserved call ended without usage: it cost nothing (`unspent`), or its cost is unknown (`lost`). */
    settled: z.enum(['unspent', 'lost']).optional(),
  }),
  z.object({
    kind: z.literal('Checkpointed'),
    ...attempt,
    sequence: z.int(),
    payload: payloadSchema,
    /** The run's storage was full, so the payload is an empty checkpoint. The usage still counts. */
    unstored: z.boolean().optional(),
    usage: modelUsageSchema.optional(),
    stats: stepStatsSchema.optional(),
    ...reported,
  }),
  /** The step waits without a worker. This ends its attempt, if it has one, and does not use up a retry. */
  z.object({
    kind: z.literal('StepSuspended'),
    ...attempt,
    reason: z.enum(['AwaitingApproval', 'AwaitingAnswer', 'BudgetSpent', 'Suspended']),
    message: z.string(),
    /** For `BudgetSpent`: a total budget that would let the step continue. */
    suggested: budgetSchema.optional(),
    ...reported,
  }),
  z.object({
    kind: z.literal('Succeeded'),
    ...attempt,
    output: payloadSchema,
    /** A secret was masked in the output, so it differs from what the step wrote. */
    masked: z.boolean().optional(),
    changes: payloadSchema.optional(),
    /** A snapshot of the workspace, so that a later step need not replay every earlier patch. */
    snapshot: payloadSchema.optional(),
    /** A digest of each server that the step used, by server name. A rerun compares these. */
    services: z.record(z.string(), z.string()).optional(),
    skills: skillUseSchema.optional(),
    concern: causeSchema.optional(),
    /** Set if a rerun reused the result without an attempt. `prompt` is a checkpoint without messages. */
    reused: resultOriginSchema.extend({ prompt: payloadSchema.optional() }).optional(),
    ...reported,
  }),
  z.object({
    kind: z.literal('Failed'),
    ...attempt,
    failure: attemptFailureSchema,
    /** The worker was removed from outside, which does not use up a retry. */
    lost: z.boolean(),
    /** When the next attempt may begin. If absent, the step's `onFailure` applies. */
    retryAt: z.number().optional(),
    ...reported,
  }),
  z.object({
    kind: z.literal('CommandReceived'),
    ...commandSchema.shape,
    /** Why the command had no effect. */
    refusal: z.string().optional(),
    /** Set on a Suspend that the engine issued because of clarification debt. */
    reason: reasonSchema.optional(),
  }),
  /** This is the only event of a run that was refused, or cancelled before it started. */
  z.object({ kind: z.literal('Finished'), phase: z.enum(['Succeeded', 'Failed', 'Cancelled']), cause: causeSchema }),
]);

export type Command = z.infer<typeof commandSchema>;
export type RunEvent = z.infer<typeof runEventSchema>;
export type EventOfKind<Kind extends RunEvent['kind']> = Extract<RunEvent, { kind: Kind }>;
export type CommandAction = (typeof commandActions)[number];

/** The events of one write to the log, which share a timestamp. */
export interface Commit {
  at: number;
  events: RunEvent[];
}
