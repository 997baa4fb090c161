import { z } from 'zod';
import { reasonSchema } from '../api/reasons.ts';
import { stepSchema } from '../api/step.ts';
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

/** Why a step waits for a user: for its `approval`, after calling the tool `ask`, or under `onFailure: Ask`. */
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

/** Totals for the steps with one fingerprint (a set of skills and MCP servers). It holds only ids and counts. */
export const fingerprintStatsSchema = z.object({
  fingerprint: z.string().describe('Identifies the set of skills and MCP servers.'),
  skills: z.array(z.string()).describe("The skills' ids."),
  mcpProviders: z.array(z.string()).describe("The MCP servers' ids."),
  steps: z.int().describe('How many steps ran to completion with this set.'),
  succeeded: z.int().describe('How many of them succeeded.'),
  disputed: z.int().describe('How many of those have a Concern, or a mistake that a person recorded.'),
  retries: z.int().describe('How many retries they used.'),
});

export type FingerprintStats = z.infer<typeof fingerprintStatsSchema>;

/** Everything that a worker receives about one attempt. Skill text comes from the mounted catalog instead. */
export const assignmentSchema = z.object({
  run: z.string(),
  step: stepSchema,
  attempt: z.int(),
  inputs: z.record(z.string(), z.string()),
  /** The direct dependencies that the user wrote, in listed order. For an item, not the sources of its list. */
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
type FieldWithTexts = 'dependencies' | 'checkpoints' | 'workspace';

/** An assignment whose long texts may refer to blobs, so the controller never holds them. Checkpoints are JSON. */
export interface PreparedAssignment<Text = Payload> extends Omit<Assignment, FieldWithTexts> {
  dependencies: (Omit<DependencyOutput, 'output'> & { output: Text })[];
  checkpoints: Text[];
  workspace?: Omit<AssignedWorkspace, 'ancestors'> & {
    ancestors: (Omit<Ancestor, 'changes' | 'snapshot'> & { changes?: Text; snapshot?: Text })[];
  };
}

export function mapAssignmentTexts<A, B>(from: PreparedAssignment<A>, convert: (text: A) => B): PreparedAssignment<B> {
  const { dependencies, checkpoints, workspace } = from;
  const convertOptional = (text: A | undefined): B | undefined => (text === undefined ? undefined : convert(text));
  return {
    ...from,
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
