import { z } from 'zod';
import { stepSchema } from '../api/step.ts';
import { fingerprintStatsSchema } from './fingerprint-stats.ts';
import { checkpointSchema } from './transcript.ts';
export const attemptFailureSchema = z.object({
    /** One word in upper camel case, as Kubernetes has them. */
    reason: z.string(),
    /** What happened and how to mend it. */
    message: z.string(),
    /** Whether another attempt could end otherwise. */
    retryable: z.boolean(),
    /** What a failed script printed. A step that goes on from the failure gets it. */
    output: z.string().optional(),
});
export const workspaceSourceSchema = z.object({
    /** Absent for a workspace that starts empty. */
    git: z.object({ url: z.string(), ref: z.string().optional(), secret: z.string().optional() }).optional(),
    /** The folder of the repository that is the top layer of skills. */
    skills: z.string().optional(),
});
/** Why a step waits for a person: for its `approval`, on the tool `ask`, or after it failed with `onFailure: Ask`. */
export const questionReasons = ['AwaitingApproval', 'AwaitingAnswer', 'AwaitingDecision'];
/** What a person said that let a step go on, or a run that its debt had suspended. */
export const userReplySchema = z.object({
    to: z.enum([...questionReasons, 'NewRequirements']),
    question: z.string(),
    /** The answer, or the note of an approval. */
    note: z.string().optional(),
    by: z.string().optional(),
});
const dependencyOutputSchema = z.object({
    id: z.string(),
    /** Where it did not succeed: what its script printed, or else empty. */
    output: z.string(),
    /** Absent where it succeeded. */
    phase: z.enum(['Failed', 'Skipped']).optional(),
    /** Why it failed or was skipped. */
    message: z.string().optional(),
    /** Set where the output is JSON: by a schema, or as the list of a fan. */
    json: z.boolean().optional(),
    /** Set where a secret was masked in the output. */
    masked: z.boolean().optional(),
});
/** Everything that a worker is told about one attempt. Skill text is not here: it comes from the mounted catalog. */
export const assignmentSchema = z.object({
    run: z.string(),
    step: stepSchema,
    attempt: z.int(),
    inputs: z.record(z.string(), z.string()),
    /** The direct dependencies that the user wrote, in their listed order. An item is not shown those that its list came from. */
    dependencies: z.array(dependencyOutputSchema),
    /** For an item of a fan: its value, as JSON. */
    item: z.string().optional(),
    /** Oldest first. An item also has those of its fan. */
    replies: z.array(userReplySchema).optional(),
    /** Set where the run has a budget, so that each model request needs a permit and a cap on its output. */
    budgeted: z.boolean().optional(),
    /** For the step that plans: the fingerprints that had done well when the run began, best first. */
    trackRecord: z.array(fingerprintStatsSchema).optional(),
    /** What earlier attempts committed. */
    checkpoints: z.array(checkpointSchema),
    /** Every earlier failure, oldest first, also those before a person's retry. A lost pod is not among them. */
    failures: z.array(attemptFailureSchema),
    workspace: workspaceSourceSchema
        .extend({
        /** What the checkout pinned. */
        commit: z.string().optional(),
        /**
         * Every step that this one follows, each after its own ancestors: see `planReplay`. An agent's direct dependencies
         * always have their changes. A step without files gets only its dependencies.
         */
        ancestors: z.array(z.object({
            id: z.string(),
            dependsOn: z.array(z.string()),
            changes: z.string().optional(),
            superseded: z.boolean().optional(),
            snapshot: z.string().optional(),
        })),
        /** Set where another step starts from the same files, and reports any snapshot of them. */
        skipSnapshot: z.boolean().optional(),
    })
        .optional(),
});
/** Puts a text that travelled as a blob into its place in an assignment. A checkpoint's is JSON. */
export function setAssignmentText(assignment, path, text) {
    const owner = path.slice(0, -1).reduce((outer, key) => Reflect.get(outer, key), assignment);
    Reflect.set(owner, path.at(-1) ?? '', path[0] === 'checkpoints' ? JSON.parse(text) : text);
}
