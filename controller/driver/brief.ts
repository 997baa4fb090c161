import type { Assignment } from '../../core/run/assignment.ts';
import type { Body } from '../../core/run/entry.ts';
import { stepOf } from '../../core/run/run.ts';
import type { LiveAttempt, Run } from '../../core/run/run.ts';
import type { Checkpoint } from '../../core/run/transcript.ts';

/** Gathers what a worker needs for its attempt. A plan is the source of a step, not an input to it. */
export async function brief(
  name: string,
  run: Run,
  live: LiveAttempt,
  read: (body: Body) => Promise<string>,
): Promise<Assignment> {
  const { step, checkpoints, failures } = stepOf(run, live.step);
  const sources = step.dependsOn.map((id) => stepOf(run, id)).filter((source) => source.step.work.kind !== 'plan');
  const [dependencies, texts] = await Promise.all([
    Promise.all(
      sources.map(async ({ step: { spec }, output }) => ({ id: spec.id, output: output ? await read(output) : '' })),
    ),
    Promise.all(checkpoints.map(read)),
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
  };
}
