import type { Assignment } from '../../core/run/assignment.ts';
import type { Body } from '../../core/run/entry.ts';
import { stepOf } from '../../core/run/run.ts';
import type { LiveAttempt, Run, StepState } from '../../core/run/run.ts';
import type { Checkpoint } from '../../core/run/transcript.ts';
import { CHECKOUT_STEP, isTask } from '../../core/workflow/step.ts';
import type { Step } from '../../core/workflow/step.ts';

type Read = (body: Body) => Promise<string>;

/** Gathers what a worker needs for its attempt. */
export async function brief(name: string, run: Run, live: LiveAttempt, read: Read): Promise<Assignment> {
  const { step, checkpoints, failures } = stepOf(run, live.step);
  const shown = isTask(step) ? tasksBefore(run, step) : [];
  const [dependencies, texts, workspace] = await Promise.all([
    Promise.all(
      shown.map(async ({ step: { spec }, output }) => ({ id: spec.id, output: output ? await read(output) : '' })),
    ),
    Promise.all(checkpoints.map(read)),
    workspaceOf(run, step, read),
  ]);
  return {
    run: name,
    step,
    attempt: live.number,
    inputs: run.started?.inputs ?? {},
    dependencies,
    // The worker that wrote these checks them. It is of the run's own release, which this controller may not be.
    checkpoints: texts.map((text) => JSON.parse(text) as Checkpoint),
    failures: [...failures],
    workspace,
  };
}

/** A plan or a checkout is where a step comes from, and no input to it. */
function tasksBefore(run: Run, { dependsOn }: Step): StepState[] {
  return dependsOn.map((id) => stepOf(run, id)).filter(({ step }) => isTask(step));
}

async function workspaceOf(run: Run, step: Step, read: Read): Promise<Assignment['workspace']> {
  const source = run.started?.workspace;
  if (!source) return undefined;
  const checkout = run.steps.get(CHECKOUT_STEP)?.output;
  // A set's iterator also visits what is added meanwhile.
  const found = new Set(tasksBefore(run, step));
  for (const ancestor of found) for (const earlier of tasksBefore(run, ancestor.step)) found.add(earlier);
  const ancestors = [...found]
    .sort((a, b) => a.step.wave - b.step.wave)
    .map(async ({ step: ancestor, changes }) => ({
      id: ancestor.spec.id,
      dependsOn: tasksBefore(run, ancestor).map((earlier) => earlier.step.spec.id),
      changes: changes && (await read(changes)),
    }));
  const [pinned, withChanges] = await Promise.all([checkout && read(checkout), Promise.all(ancestors)]);
  return { ...source, commit: pinned && (JSON.parse(pinned) as { commit?: string }).commit, ancestors: withChanges };
}
