import { z } from 'zod';
import { stepSchema } from '../workflow/step.ts';
import { checkpointSchema } from './transcript.ts';

export const failureSchema = z.object({
  /** One word in upper camel case, as Kubernetes has them. */
  reason: z.string(),
  /** What happened and how to mend it. */
  message: z.string(),
  /** Whether another attempt could end otherwise. */
  retryable: z.boolean(),
});

/** Which skills a result was made with. */
export const skillUseSchema = z.object({
  ids: z.array(z.string()),
  fingerprint: z.string(),
  /** Over the content of those skills. */
  digest: z.string(),
});

/** Everything that a worker is told about one attempt. Skill text is not here: it comes from the mounted catalog. */
export const assignmentSchema = z.object({
  run: z.string(),
  step: stepSchema,
  attempt: z.int(),
  inputs: z.record(z.string(), z.string()),
  /** The direct dependencies that the user wrote, in their listed order. */
  dependencies: z.array(z.object({ id: z.string(), output: z.string() })),
  /** What earlier attempts committed. */
  checkpoints: z.array(checkpointSchema),
  /** The failures that have spent a retry, oldest first. A lost pod is not among them. */
  failures: z.array(failureSchema),
});

export type Failure = z.infer<typeof failureSchema>;
export type SkillUse = z.infer<typeof skillUseSchema>;
export type Assignment = z.infer<typeof assignmentSchema>;
