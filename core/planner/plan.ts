import { z } from 'zod';
import type { StepFields, WorkflowStep } from '../api/manifest.ts';
import { complexities, type PlanGrants } from '../api/step.ts';
import type { Agent } from '../catalog/agent.ts';

const plannedStepSchema = z.strictObject({
  id: z.string(),
  dependsOn: z.array(z.string()),
  /** Absent if the Workflow's default agent runs the step. */
  agent: z.string().optional(),
  description: z.string(),
  expectedOutput: z.string().optional(),
  /** Absent if the Workflow's default skills apply. */
  skills: z.array(z.string()).optional(),
  /** Absent if the Workflow's defaults apply. The same holds for `tools`. */
  mcpProviders: z.array(z.string()).optional(),
  tools: z.array(z.string()).optional(),
  complexity: z.enum(complexities).optional(),
  /** The step checks earlier work, and its dependants must not continue if the check fails. */
  gate: z.literal(true).optional(),
});

/** The JSON output of the planning step. It is validated and pruned, and refers to catalog entries by id only. */
export const planSchema = z.strictObject({ summary: z.string().optional(), steps: z.array(plannedStepSchema).min(1) });

export type GoalPlan = z.infer<typeof planSchema>;
export type PlannedStep = z.infer<typeof plannedStepSchema>;

/** Leaves space for a numeric suffix within an id's 128 characters. */
const MAX_ID_STEM_CHARS = 120;

/** Returns a function that allocates ids which differ from these steps' ids and from each other. */
export function createIdAllocator(steps: readonly { id: string }[]): (wanted: string) => string {
  const taken = new Set(steps.map(({ id }) => id));
  return (wanted) => {
    // Don't cut a surrogate pair in half.
    const stem = wanted.slice(0, MAX_ID_STEM_CHARS).replace(/[\ud800-\udbff]$/, '');
    let id = stem;
    for (let number = 2; taken.has(id); number++) id = `${stem}-${number}`;
    taken.add(id);
    return id;
  };
}

/**
 * Converts a plan's steps to Workflow steps.
 *
 * A gate outputs a verdict and is followed by an approval, which is skipped if the gate passed. The gate's dependants
 * also depend on that approval, so only a person can continue past a failed gate. The model only marks which steps are
 * gates. It cannot write the schema, the condition or the question.
 */
export function toWorkflowSteps(planned: readonly PlannedStep[], defaults: StepFields = {}): WorkflowStep[] {
  const allocateId = createIdAllocator(planned);
  const approvalIds = new Map(planned.filter(({ gate }) => gate).map(({ id }) => [id, allocateId(`hold-${id}`)]));
  return planned.flatMap(({ gate: _gate, ...written }): WorkflowStep[] => {
    const step = { ...written, dependsOn: written.dependsOn.flatMap((id) => [id, approvalIds.get(id) ?? []].flat()) };
    const approvalId = approvalIds.get(step.id);
    if (approvalId === undefined) return [step];
    const verdict = `steps[${JSON.stringify(step.id)}].output`;
    // With onFailure: Continue, a gate that crashed or was rejected would not block anything.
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
