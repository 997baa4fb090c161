import { z } from 'zod';
import { reasonSchema } from '../api/reasons.ts';
import { stepSchema } from '../api/step.ts';
import { fingerprintStatsSchema } from './fingerprint-stats.ts';
import type { Payload } from './payload.ts';
import { checkpointSchema } from './transcript.ts';

export const attemptFailureSchema = z.object({
  reason: reasonSchema,
  /** What happened and how to fix it. */
  message: z.string(),
  /** Whether another attempt could succeed. */
  retryable: z.boolean(),
  /** What a failed script printed. It is passed to steps that continue after the failure. */
  output: z.string().optional(),
});

export const workspaceSourceSchema = z.object({
  /** Absent for a workspace that starts empty. */
  git: z.object({ url: z.string(), ref: z.string().optional(), secret: z.string().optional() }).optional(),
  /** The repository folder that is the top layer of skills. */
  skills: z.string().optional(),
});

/**
 * Why a step waits for a user: for its `approval`, after calling the tool `ask`, or after failing with `onFailure:
 * Ask`.
 */
export const questionReasons = ['AwaitingApproval', 'AwaitingAnswer', 'AwaitingDecision'] as const;

/** A user's reply that resumed a step, or that resumed a run suspended for clarification debt. */
const userReplySchema = z.object({
  to: z.enum([...questionReasons, 'NewRequirements']),
  question: z.string(),
  /** The answer, or the note of an approval. */
  note: z.string().optional(),
  by: z.string().optional(),
});

const dependencyOutputSchema = z.object({
  id: z.string(),
  /** For a dependency that did not succeed: what its script printed, or else empty. */
  output: z.string(),
  /** Absent if the dependency succeeded. */
  phase: z.enum(['Failed', 'Skipped']).optional(),
  /** Why it failed or was skipped. */
  message: z.string().optional(),
  /** Set if the output is JSON, because the step has a schema or is a fan. */
  json: z.boolean().optional(),
  /** Set if a secret was masked in the output. */
  masked: z.boolean().optional(),
});

/**
 * Everything that a worker is told about one attempt. Skill text is not included: it comes from the mounted catalog.
 */
export const assignmentSchema = z.object({
  run: z.string(),
  step: stepSchema,
  attempt: z.int(),
  inputs: z.record(z.string(), z.string()),
  /**
   * The direct dependencies that the user wrote, in listed order. An item does not get the ones that its list came
   * from.
   */
  dependencies: z.array(dependencyOutputSchema),
  /** For an item of a fan: its value, as JSON. */
  item: z.string().optional(),
  /** Oldest first. An item also gets the replies to its fan. */
  replies: z.array(userReplySchema).optional(),
  /** Set if the run has a budget. Each model call then needs a permit and a cap on its output. */
  budgeted: z.boolean().optional(),
  /** For the plan step: the fingerprints that had the best results when the run started, best first. */
  trackRecord: z.array(fingerprintStatsSchema).optional(),
  /** The checkpoints that earlier attempts committed. */
  checkpoints: z.array(checkpointSchema),
  /** Every earlier failure, oldest first, including those before a user's retry. Lost pods are not included. */
  failures: z.array(attemptFailureSchema),
  workspace: workspaceSourceSchema
    .extend({
      /** The commit that the checkout pinned. */
      commit: z.string().optional(),
      /**
       * Every ancestor of this step, in topological order: see `planReplay`. An agent's direct dependencies always
       * include their changes. A step that uses no files gets only its direct dependencies.
       */
      ancestors: z.array(
        z.object({
          id: z.string(),
          dependsOn: z.array(z.string()),
          changes: z.string().optional(),
          superseded: z.boolean().optional(),
          snapshot: z.string().optional(),
        }),
      ),
      /** Set if another step starts from the same files and reports the snapshot of them. */
      skipSnapshot: z.boolean().optional(),
    })
    .optional(),
});

export type UserReply = z.infer<typeof userReplySchema>;
export type DependencyOutput = z.infer<typeof dependencyOutputSchema>;
export type AttemptFailure = z.infer<typeof attemptFailureSchema>;

export type Assignment = z.infer<typeof assignmentSchema>;
export type WorkspaceSource = z.infer<typeof workspaceSourceSchema>;

type AssignedWorkspace = NonNullable<Assignment['workspace']>;
type Ancestor = AssignedWorkspace['ancestors'][number];

/**
 * An assignment on its way to a worker. Each text that can be long is a `Text`, which may refer to a blob, so that the
 * controller never has to hold it. A checkpoint's text is its JSON.
 */
export interface PreparedAssignment<Text = Payload> extends Omit<
  Assignment,
  'dependencies' | 'checkpoints' | 'workspace'
> {
  dependencies: (Omit<DependencyOutput, 'output'> & { output: Text })[];
  checkpoints: Text[];
  workspace?: Omit<AssignedWorkspace, 'ancestors'> & {
    ancestors: (Omit<Ancestor, 'changes' | 'snapshot'> & { changes?: Text; snapshot?: Text })[];
  };
}

export function mapAssignmentTexts<From, To>(
  assignment: PreparedAssignment<From>,
  convert: (text: From) => To,
): PreparedAssignment<To> {
  const { dependencies, checkpoints, workspace } = assignment;
  const convertOptional = (text: From | undefined): To | undefined => (text === undefined ? undefined : convert(text));
  return {
    ...assignment,
    dependencies: dependencies.map((dependency) => ({ ...dependency, output: convert(dependency.output) })),
    checkpoints: checkpoints.map((checkpoint) => convert(checkpoint)),
    workspace: workspace && {
      ...workspace,
      ancestors: workspace.ancestors.map((ancestor) => ({
        ...ancestor,
        changes: convertOptional(ancestor.changes),
        snapshot: convertOptional(ancestor.snapshot),
      })),
    },
  };
}

export function listAssignmentTexts<Text>(assignment: PreparedAssignment<Text>): Text[] {
  const texts: Text[] = [];
  mapAssignmentTexts(assignment, (text) => texts.push(text));
  return texts;
}
