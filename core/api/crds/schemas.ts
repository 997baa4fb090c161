import { z } from 'zod';
import { feedbackKinds } from '../../run/debt.ts';
import { commandActions } from '../../run/events.ts';
import { fingerprintStatsSchema } from '../../run/assignment.ts';
import { healthLevels } from '../../run/health.ts';
import { stepPhases } from '../../run/run.ts';
import { runPhases } from '../../run/summary.ts';
import { workflowSchema } from '../manifest.ts';
import { objectNameSchema } from '../metadata.ts';
import { reasonSchema } from '../reasons.ts';
import { workflowTemplateSchema } from '../template.ts';

const text = (description: string): z.ZodString => z.string().describe(description);
const amount = (description: string): z.ZodInt => z.int().describe(description);
const time = (description: string): z.ZodString => z.string().meta({ description, format: 'date-time' });
const decimal = (description: string): z.ZodNumber => z.number().describe(description);
const flag = (description: string): z.ZodBoolean => z.boolean().describe(description);
const health = z.enum(healthLevels);
const runUid = text("The metadata.uid of the run's Workflow.");

const conditionSchema = z.object({
  type: text('Complete if the run succeeded. Failed if it failed or was cancelled.'),
  status: z.enum(['True', 'False']).describe('Whether the condition is true.'),
  reason: reasonSchema.describe('A CamelCase reason for the condition.'),
  message: text('A human-readable explanation.'),
  lastTransitionTime: time('When the condition last changed.'),
});

const usageSchema = z.object({
  inputTokens: amount('Tokens sent to models.'),
  outputTokens: amount('Tokens received from models.'),
  usd: decimal('The cost in dollars. Absent if the cost of any call is unknown.').optional(),
});

const budgetStatusSchema = z.object({
  usd: decimal('The limit in dollars.'),
  tokens: amount('The limit in tokens.'),
  chargedUsd: decimal('Dollars counted against the limit. A call of unknown cost counts at its maximum.'),
  chargedTokens: amount('Tokens counted against the limit, in the same way.'),
  suggestedUsd: decimal('Once the dollar limit is reached: a new limit that would let the run continue.'),
  suggestedTokens: amount('Once the token limit is reached: a new limit that would let the run continue.'),
});

const waveStatusSchema = z.object({
  wave: amount('The depth in the graph, from 1.'),
  health: health.describe("The worst health among the wave's steps."),
  steps: amount('The number of steps in the wave.'),
  done: amount('The number of those steps that are done.'),
});

const stepStatusSchema = z.object({
  id: text("The step's id."),
  wave: amount("The step's depth in the graph."),
  phase: z.enum(stepPhases).describe("The step's phase."),
  health: health.describe("The step's health."),
  since: time('When its health last changed.'),
  attempts: amount('The number of attempts that have started.'),
  turns: amount('The number of model turns taken.').optional(),
  activity: text('The call in progress, if it has lasted a few seconds.').optional(),
  contextPercent: amount("The percentage of the model's context window in use.").optional(),
  changedFiles: amount('The number of files that the step has changed.').optional(),
  continued: flag('True if the step failed and the workflow tolerates that.').optional(),
  usd: decimal('The cost of its model calls in dollars. Absent if zero or unknown.').optional(),
  wait: amount("Identifies the step's current wait for a person's reply. Use it as a RunCommand's wait.").optional(),
  debt: decimal("The step's share of the clarification debt.").optional(),
  reason: reasonSchema.describe('A CamelCase reason why the step is waiting or its last attempt failed.').optional(),
  message: text('A human-readable explanation of the reason.').optional(),
});

const storageStatusSchema = z.object({
  bytes: amount("The size of the run's records and blobs in etcd."),
  deleteAfter: time('When the Workflow will be deleted, according to ttlSecondsAfterFinished.').optional(),
  checkpointsExpired: flag('Whether the transcripts were deleted because of their age.').optional(),
});

const catalogStatusSchema = z.object({
  digest: text("The snapshot's content digest."),
  parts: z.array(z.string()).describe("The snapshot's parts. They are kept as long as a Workflow lists them."),
});

const optionalStatusSchema = z.object({
  reason: reasonSchema.describe('A CamelCase reason why the run is waiting or has ended.'),
  message: text('Why the run is waiting or has ended, and how to fix it.'),
  progress: text('Steps done out of the total. Each forEach item counts as a step.'),
  health: health.describe('The worst health among the waves.'),
  startTime: time('When the run started.'),
  completionTime: time('When the run ended.'),
  conditions: z.array(conditionSchema).describe('The conditions Complete and Failed, as on a Job.'),
  output: text('The first KiB of the output. `skillwave output` prints all of it.'),
  outputBytes: amount('The size of the whole output.'),
  usage: usageSchema.describe("The run's token usage and cost."),
  budget: budgetStatusSchema.partial().describe("The run's budget, including any increase."),
  debt: decimal("The run's clarification debt, if any. The run is suspended when people's events add up to 80."),
  template: text('The WorkflowTemplate that the run was created from.'),
  waiting: amount("The number of steps that are waiting for a person's reply."),
  waves: z.array(waveStatusSchema).describe('Up to 50 waves. If there are more, the least healthy are listed.'),
  steps: z
    .array(stepStatusSchema)
    .describe('Up to 50 steps: those waiting for a person, then the least healthy. `skillwave get` shows all.'),
  fingerprints: z
    .array(fingerprintStatsSchema)
    .describe('Once the run has ended: how its 10 most used sets of skills performed. Planners are shown the best.'),
  warnings: z.array(z.string()).describe('Up to 20 warnings about what was truncated, skipped or ignored.'),
  storage: storageStatusSchema.describe('The storage that the run uses, and its retention.'),
  catalog: catalogStatusSchema.describe('The catalog snapshot that the run is pinned to.'),
});

export const workflowStatusSchema = z.object({
  phase: z.enum(runPhases).describe("The run's phase."),
  ...optionalStatusSchema.partial().shape,
});

export const templateStatusSchema = z.object({
  observedGeneration: amount('The metadata.generation that this status reflects.').optional(),
  reason: reasonSchema.describe('A CamelCase reason why the schedule is not running, or skipped a run.').optional(),
  message: text('A human-readable explanation of the reason.').optional(),
  lastScheduleTime: time('The last scheduled time that was handled. No new run starts for it or before it.').optional(),
  nextScheduleTime: time('When the next run is due.').optional(),
  lastRun: text('The name of the last Workflow that the schedule started.').optional(),
  active: z
    .array(z.object({ name: text("The Workflow's name."), uid: text("The Workflow's metadata.uid.") }))
    .describe("The schedule's unfinished runs. A scheduled Workflow starts only once it is listed here.")
    .optional(),
  missed: amount('The number of scheduled times that passed without a run.').optional(),
  schedule: text('The cron expression and time zone from which nextScheduleTime was computed.').optional(),
});

/** In characters. A note is stored in the log verbatim, and shown to a model. */
const MAX_NOTE_LENGTH = 16_384;

const newBudgetSchema = z.object({
  usd: z.number().positive().describe('The new limit in dollars.').optional(),
  tokens: amount('The new limit in tokens.').positive().optional(),
});

const commandSpecSchema = z.object({
  workflow: objectNameSchema.describe('The name of a Workflow in this namespace.'),
  runUid: text("The Workflow's metadata.uid, so that the command can't affect a later run of the same name.").max(64),
  action: z
    .enum(commandActions)
    .describe(
      'Approve, Reject and Answer reply to a waiting step. Feedback rates any step. The others act on the run.',
    ),
  step: text('The id of the step, for Approve, Reject, Answer and Feedback.').max(1024).optional(),
  wait: z
    .int()
    .positive()
    .optional()
    .describe(
      "For Approve, Reject and Answer: the value of the Workflow's status.steps[].wait. The command is refused if that wait is over. If this is unset, it is refused if it repeats the step's latest decision.",
    ),
  note: text('The answer, or a comment on another action. No agent sees a Feedback note.')
    .max(MAX_NOTE_LENGTH)
    .optional(),
  budget: newBudgetSchema.describe("For Resume: the run's new budget.").optional(),
  event: z
    .enum(feedbackKinds)
    .optional()
    .describe(
      'For Feedback: what happened. For Answer and Reject: blocked, clarify, correct or redo, to override the default of clarify or redo.',
    ),
  repeated: flag(
    'For Feedback: counts the error 1.5 times. True by default if the step had this event before.',
  ).optional(),
  undo: flag("For Feedback: withdraws the step's latest event of this kind.").optional(),
  by: text('Your user name, as `kubectl auth whoami` prints it. It is recorded in the log.').max(1024).optional(),
});

const commandStatusSchema = z.object({
  phase: z.enum(['Applied', 'Refused']).describe('Whether the command took effect.'),
  message: text('Why the command was refused.').optional(),
});

export const runCommandSchema = z.object({
  spec: commandSpecSchema.describe('What to do, and to which run.'),
  status: commandStatusSchema.describe('Set once the command is applied or refused.').optional(),
});

const recordSpecSchema = z.object({
  runUid,
  sequence: amount("The commit's position in the log, from 1."),
  record: text('The events of the commit, as JSON.'),
});
export const runRecordSchema = z.object({ spec: recordSpecSchema.describe('One commit.') });

const blobSpecSchema = z.object({
  runUid,
  pieces: amount('The number of RunBlobs that the blob is split into.'),
  packing: text('For a split blob: a prefix of its compressed digest, used to name the later pieces.').optional(),
  data: text('This piece of the blob, in base64.'),
});
export const runBlobSchema = z.object({ spec: blobSpecSchema.describe('Up to 512 KiB of a compressed payload.') });

export type WorkflowStatus = z.infer<typeof workflowStatusSchema>;
export type TemplateStatus = z.infer<typeof templateStatusSchema>;

interface CustomResource {
  kind: string;
  plural: string;
  shortNames: string[];
  description: string;
  /** The top-level fields other than `metadata`. */
  schema: z.ZodObject;
  /** Unless this is set, `spec` is immutable. */
  mutable?: true;
  columns: { name: string; type: 'string' | 'integer' | 'number' | 'date'; jsonPath: string; priority?: number }[];
  hasStatus: boolean;
}

type Column = CustomResource['columns'][number];

const column = (name: string, jsonPath: string, type: Column['type'] = 'string'): Column => ({ name, type, jsonPath });
const age = column('Age', '.metadata.creationTimestamp', 'date');
const owner = column('Workflow', '.metadata.ownerReferences[0].name');

export const customResources: CustomResource[] = [
  {
    kind: 'Workflow',
    plural: 'workflows',
    shortNames: ['swf'],
    description: 'One run of a graph of steps, each executed by an agent with the skills that it names.',
    schema: z.object({
      spec: workflowSchema.shape.spec,
      status: workflowStatusSchema.describe('A summary of the run, limited in size.').optional(),
    }),
    columns: [
      column('Phase', '.status.phase'),
      column('Steps', '.status.progress'),
      column('Health', '.status.health'),
      column('Reason', '.status.reason'),
      age,
      { ...column('USD', '.status.usage.usd', 'number'), priority: 1 },
      { ...column('Debt', '.status.debt', 'number'), priority: 1 },
      { ...column('Template', '.status.template'), priority: 1 },
      { ...column('Message', '.status.message'), priority: 1 },
    ],
    hasStatus: true,
  },
  {
    kind: 'WorkflowTemplate',
    plural: 'workflowtemplates',
    shortNames: ['swft'],
    description: 'A reusable workflow, which Workflows refer to or a schedule starts.',
    schema: z.object({
      spec: workflowTemplateSchema.shape.spec,
      status: templateStatusSchema.describe('The state of its schedule.').optional(),
    }),
    mutable: true,
    columns: [
      column('Schedule', '.spec.schedule.cron'),
      column('Zone', '.spec.schedule.timeZone'),
      column('Last', '.status.lastScheduleTime', 'date'),
      // kubectl prints a date column as an age, which a future time doesn't have.
      column('Next', '.status.nextScheduleTime'),
      column('Reason', '.status.reason'),
      age,
      { ...column('Message', '.status.message'), priority: 1 },
    ],
    hasStatus: true,
  },
  {
    kind: 'RunCommand',
    plural: 'runcommands',
    shortNames: [],
    description: 'A request to act on a run. Creating one needs no permission to edit Workflows.',
    schema: runCommandSchema,
    columns: [
      column('Workflow', '.spec.workflow'),
      column('Action', '.spec.action'),
      column('Step', '.spec.step'),
      column('Event', '.spec.event'),
      column('By', '.spec.by'),
      column('Phase', '.status.phase'),
      age,
    ],
    hasStatus: true,
  },
  {
    kind: 'RunRecord',
    plural: 'runrecords',
    shortNames: [],
    description: "One commit of a run's log. The controller writes these.",
    schema: runRecordSchema,
    columns: [owner, column('Sequence', '.spec.sequence', 'integer'), age],
    hasStatus: false,
  },
  {
    kind: 'RunBlob',
    plural: 'runblobs',
    shortNames: [],
    description: "A piece of a large output or checkpoint in a run's log. The controller writes these.",
    schema: runBlobSchema,
    columns: [owner, age],
    hasStatus: false,
  },
];
