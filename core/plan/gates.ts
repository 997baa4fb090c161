import type { StepFields, WorkflowStep } from '../workflow/manifest.ts';
import type { PlannedStep } from './plan.ts';

/** Leaves room for a number within an id's 128 characters. */
const ID_CHARS = 120;

/** Gives ids that none of these steps has, and each only once. */
export function idMaker(steps: readonly { id: string }[]): (wanted: string) => string {
  const taken = new Set(steps.map(({ id }) => id));
  return (wanted) => {
    // A cut through a surrogate pair would leave half a letter.
    const stem = wanted.slice(0, ID_CHARS).replace(/[\ud800-\udbff]$/, '');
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
export function stepsOfPlan(planned: readonly PlannedStep[], defaults: StepFields = {}): WorkflowStep[] {
  const freeId = idMaker(planned);
  const holds = new Map(planned.filter(({ gate }) => gate).map(({ id }) => [id, freeId(`hold-${id}`)]));
  return planned.flatMap(({ gate: _gate, ...written }): WorkflowStep[] => {
    const step = { ...written, dependsOn: written.dependsOn.flatMap((id) => [id, holds.get(id) ?? []].flat()) };
    const hold = holds.get(step.id);
    if (hold === undefined) return [step];
    const verdict = `steps[${JSON.stringify(step.id)}].output`;
    // Under Continue, a gate that crashed or was rejected would let everything through.
    const firm = defaults.onFailure === 'Continue' && { onFailure: 'Fail' as const };
    return [
      { ...step, outputSchema: { $ref: 'skillwave:integration-check' }, ...firm },
      {
        id: hold,
        dependsOn: [step.id],
        when: `${verdict}.status != "pass" || ${verdict}.checks.exists(check, !check.passed)`,
        approval: `The gate "${step.id}" failed, and its output says why. Go on all the same? Later steps see your note.`,
        ...firm,
      },
    ];
  });
}
