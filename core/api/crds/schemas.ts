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
const health = z.enum(healthLevels);
const runUid = text("The metadata.uid of the run's Workflow.");

const conditionSchema = z.object({
  type: text('Complete once the run has succeeded; Failed once it has failed or was cancelled.'),
  status: z.enum(['True', 'False']).describe('Whether the condition holds.'),
  reason: reasonSchema.describe('Why, in one word.'),
  message: text('Why, for people.'),
  lastTransitionTime: time('Since when.'),
});

export const workflowStatusSchema = z.object({
  phase: z.enum(runPhases).describe("The run's phase."),
  reason: reasonSchema.describe('Why the run waits or has ended, in one word.').optional(),
  message: text('Why the run waits or has ended, and how to fix it.').optional(),
  progress: text('Steps done, of all. A fan counts as its items.').optional(),
  health: health.describe('The health of the worst wave.').optional(),
  startTime: time('When the run started.').optional(),
  completionTime: time('When the run ended.').optional(),
  conditions: z.array(conditionSchema).describe("Complete and Failed, as a Job's.").optional(),
  output: text('The first KiB of the output. `skillwave output` prints all of it.').optional(),
  outputBytes: amount('The size of the whole output.').optional(),
  usage: z
    .object({
      inputTokens: amount('Tokens sent to models.'),
      outputTokens: amount('Tokens received from models.'),
      usd: decimal('Their cost. It is absent once the cost of any call is unknown.').optional(),
    })
    .describe('What the run has used.')
    .optional(),
  budget: z
    .object({
      usd: decimal('The limit in dollars.').optional(),
      tokens: amount('The limit in tokens.').optional(),
      chargedUsd: decimal('What counts against it. A call whose cost is unknown counts at its maximum.').optional(),
      chargedTokens: amount('The same, in tokens.').optional(),
      suggestedUsd: decimal('Once the dollars are spent: a total that would let the run go on.').optional(),
      suggestedTokens: amount('Once the tokens are spent: a total that would let the run go on.').optional(),
    })
    .describe("The run's budget, as last raised.")
    .optional(),
  debt: decimal(
    "The run's clarification debt, where it has any. At 80 from people's events, the run is suspended.",
  ).optional(),
  template: text('The WorkflowTemplate that the run was made from.').optional(),
  waiting: amount("How many steps wait for a person's reply.").optional(),
  waves: z
    .array(
      z.object({
        wave: amount('The depth in the graph, from 1.'),
        health: health.describe('The health of its worst step.'),
        steps: amount('How many steps it has.'),
        done: amount('How many of them are done.'),
      }),
    )
    .describe('Up to 50 waves, the least healthy first to be kept.')
    .optional(),
  steps: z
    .array(
      z.object({
        id: text("The step's id."),
        wave: amount('Its depth in the graph.'),
        phase: z.enum(stepPhases).describe("The step's phase."),
        health: health.describe("The step's health."),
        since: time('When its health last changed.'),
        attempts: amount('How many attempts have begun.'),
        turns: amount('How many model turns it has taken.').optional(),
        activity: text('The call that it is in, once that has lasted some seconds.').optional(),
        contextPercent: amount("How much of the model's context window is in use.").optional(),
        changedFiles: amount('How many files it has changed.').optional(),
        continued: z.boolean().describe('True where it has failed, but the workflow allows for that.').optional(),
        usd: decimal('What its model calls have cost. It is absent where that is nothing, or unknown.').optional(),
        wait: amount(
          "While it waits for a person's reply: the number of that wait, for a RunCommand to name.",
        ).optional(),
        debt: decimal('Its share of the clarification debt.').optional(),
        reason: reasonSchema.describe('Why it waits, or why its last attempt failed, in one word.').optional(),
        message: text('The same, for people.').optional(),
      }),
    )
    .describe('Up to 50 steps: first those that wait for a person, then the least healthy. `skillwave get` shows all.')
    .optional(),
  fingerprints: z
    .array(fingerprintStatsSchema)
    .describe('Once the run has ended: how its 10 most used sets of skills performed. Planners are shown the best.')
    .optional(),
  warnings: z.array(z.string()).describe('Up to 20 things that were cut, skipped or ignored.').optional(),
  storage: z
    .object({
      bytes: amount("What the run's records and blobs take in etcd."),
      deleteAfter: time('When the Workflow is deleted, as ttlSecondsAfterFinished asks.').optional(),
      checkpointsExpired: z.boolean().describe('Whether the transcripts were removed for their age.').optional(),
    })
    .describe('What is kept of the run, and for how long.')
    .optional(),
  catalog: z
    .object({
      digest: text('Names the snapshot by its content.'),
      parts: z.array(z.string()).describe('Its parts, which are kept for as long as a Workflow names them.'),
    })
    .describe('The snapshot of the catalog that the run has pinned.')
    .optional(),
});

export const templateStatusSchema = z.object({
  observedGeneration: amount('The metadata.generation that this status is about.').optional(),
  reason: reasonSchema.describe('Why the schedule is not followed, or why a time had no run, in one word.').optional(),
  message: text('The same, for people.').optional(),
  lastScheduleTime: time(
    'The latest scheduled time that was handled. No run starts for it again, or for an earlier one.',
  ).optional(),
  nextScheduleTime: time('When the next run is due.').optional(),
  lastRun: text('The name of the last Workflow that the schedule started.').optional(),
  active: z
    .array(z.object({ name: text("The Workflow's name."), uid: text('Its metadata.uid.') }))
    .describe("The schedule's unfinished runs. A scheduled Workflow starts only once it is listed here.")
    .optional(),
  missed: amount('How many times have passed without a run.').optional(),
  schedule: text('The cron expression and time zone that nextScheduleTime follows from.').optional(),
});

/** In characters. A note is stored in the log verbatim, and shown to a model. */
const MAX_NOTE_LENGTH = 16_384;

export const runCommandSchema = z.object({
  spec: z
    .object({
      workflow: objectNameSchema.describe("The Workflow's name, in this namespace."),
      runUid: text("The Workflow's metadata.uid, so that the command can't reach a later run of the same name.").max(
        64,
      ),
      action: z
        .enum(commandActions)
        .describe(
          'Approve, Reject and Answer reply to a step that waits for a person, and Feedback rates any step. The others act on the run.',
        ),
      step: text('The id of the step, for Approve, Reject, Answer and Feedback.').max(1024).optional(),
      wait: amount(
        "For Approve, Reject and Answer: the wait that it answers, from the Workflow's status.steps[].wait. It is refused once that wait is over. Without this, it is refused where it repeats the latest decision on the step.",
      )
        .positive()
        .optional(),
      note: text('The answer, or a remark that goes with another action. That of Feedback is shown to no agent.')
        .max(MAX_NOTE_LENGTH)
        .optional(),
      budget: z
        .object({
          usd: z.number().positive().describe('The new total in dollars.').optional(),
          tokens: amount('The new total in tokens.').positive().optional(),
        })
        .describe("For Resume: what to raise the run's budget to.")
        .optional(),
      event: z
        .enum(feedbackKinds)
        .describe(
          'For Feedback: what happened. For Answer and Reject: blocked, clarify, correct or redo, where the default of clarify or redo is wrong.',
        )
        .optional(),
      repeated: z
        .boolean()
        .describe(
          'For Feedback: whether the error counts 1.5 times. By default it does where the step has had the same event.',
        )
        .optional(),
      undo: z.boolean().describe("For Feedback: takes back the step's latest such event.").optional(),
      by: text('Your user name, as `kubectl auth whoami` prints it. The log keeps it.').max(1024).optional(),
    })
    .describe('What to do, and to which run.'),
  status: z
    .object({
      phase: z.enum(['Applied', 'Refused']).describe('Whether the command took effect.'),
      message: text('Why it was refused.').optional(),
    })
    .describe('Set once the command is applied or refused.')
    .optional(),
});

export const runRecordSchema = z.object({
  spec: z
    .object({
      runUid,
      sequence: amount('Its place in the log, from 1.'),
      record: text('The entries of one commit, as JSON.'),
    })
    .describe('One commit.'),
});

export const runBlobSchema = z.object({
  spec: z
    .object({
      runUid,
      pieces: amount('How many objects the blob takes.'),
      packing: text(
        "Where they are several: the start of the compressed bytes' digest, which names all but the first.",
      ).optional(),
      data: text('This piece of it, in base64.'),
    })
    .describe('Up to 512 KiB of a compressed body.'),
});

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
      status: workflowStatusSchema.describe("A capped summary of the run's log.").optional(),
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
    description: 'A workflow that is kept, for Workflows to name or for its schedule to start.',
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
    description: 'A request to act on a run. Making one needs no right to edit Workflows.',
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
