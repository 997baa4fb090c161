import { z } from 'zod';
import type { StepFields, WorkflowStep } from '../api/manifest.ts';
import { complexities, type PlanGrants } from '../api/step.ts';
import type { Agent } from '../catalog/agent.ts';

const plannedStepSchema = z.strictObject({
  id: z.string(),
  dependsOn: z.array(z.string()),
  /** Absent where the Workflow's default agent does the step. */
  agent: z.string().optional(),
  description: z.string(),
  expectedOutput: z.string().optional(),
  /** Absent where the Workflow's default skills apply. */
  skills: z.array(z.string()).optional(),
  /** Absent where the Workflow's defaults apply, like `tools`. */
  mcpProviders: z.array(z.string()).optional(),
  tools: z.array(z.string()).optional(),
  complexity: z.enum(complexities).optional(),
  /** It judges the work before it, and what depends on it must not build on work that it fails. */
  gate: z.literal(true).optional(),
});

/** The output of the step that plans a goal, as JSON: validated, pruned, and naming catalog ids and nothing else. */
export const planSchema = z.strictObject({
  summary: z.string().optional(),
  steps: z.array(plannedStepSchema).min(1),
});

export type GoalPlan = z.infer<typeof planSchema>;
export type PlannedStep = z.infer<typeof plannedStepSchema>;

/** Leaves room for a number within an id's 128 characters. */
const MAX_ID_STEM_CHARS = 120;

/** Gives ids that none of these steps has, and each only once. */
export function createIdAllocator(steps: readonly { id: string }[]): (wanted: string) => string {
  const taken = new Set(steps.map(({ id }) => id));
  return (wanted) => {
    // A cut through a surrogate pair would leave half a letter.
    const stem = wanted.slice(0, MAX_ID_STEM_CHARS).replace(/[\ud800-\udbff]$/, '');
    let id = stem;
    for (let number = 2; taken.has(id); number++) id = `${stem}-${number}`;
    taken.add(id);
    return id;
  };
}

/**
 * A plan's steps as a Workflow's. A gate answers with a verdict, and is followed by an approval that is skipped where
 * the verdict is a pass. Whatever waits for the gate waits for that too, so only a person lets work go on past a failed one.
 * The model says only which steps are gates: the schema, the condition and the question are not its to write.
 */
export function toWorkflowSteps(planned: readonly PlannedStep[], defaults: StepFields = {}): WorkflowStep[] {
  const allocateId = createIdAllocator(planned);
  const approvalIds = new Map(planned.filter(({ gate }) => gate).map(({ id }) => [id, allocateId(`hold-${id}`)]));
  return planned.flatMap(({ gate: _gate, ...written }): WorkflowStep[] => {
    const step = { ...written, dependsOn: written.dependsOn.flatMap((id) => [id, approvalIds.get(id) ?? []].flat()) };
    const approvalId = approvalIds.get(step.id);
    if (approvalId === undefined) return [step];
    const verdict = `steps[${JSON.stringify(step.id)}].output`;
    // Under Continue, a gate that crashed or was rejected would let everything through.
    const failOverride = defaults.onFailure === 'Continue' && { onFailure: 'Fail' as const };
    return [
      { ...step, outputSchema: { $ref: 'skillwave:integration-check' }, ...failOverride },
      {
        id: approvalId,
        dependsOn: [step.id],
        when: `${verdict}.status != "pass" || ${verdict}.checks.exists(check, !check.passed)`,
        approval: `The gate "${step.id}" failed, and its output says why. Go on all the same? Later steps see your note.`,
        ...failOverride,
      },
    ];
  });
}

export const NO_GRANTS: PlanGrants = { agents: [], shell: false };

export function isGrantedTool(id: string, grants: PlanGrants): boolean {
  return id !== 'shell' || grants.shell;
}

export function isGrantedAgent({ id, type }: Agent, grants: PlanGrants): boolean {
  return type !== 'command' || grants.agents.includes(id);
}
