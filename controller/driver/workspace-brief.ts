import type { Assignment } from '../../core/run/assignment.ts';
import type { Body } from '../../core/run/entry.ts';
import { ancestorsOf, originsOf } from '../../core/run/lineage.ts';
import type { Run, StepState } from '../../core/run/run.ts';
import { CHECKOUT_STEP } from '../../core/workflow/step.ts';

/** The same fields, where any text may be a `Body` of the log. The worker gets the text in its place. */
export type WithBodies<T> = T extends string
  ? T | Body
  : T extends object
    ? { [Key in keyof T]: WithBodies<T[Key]> }
    : T;

/** What a step needs to prepare its files. */
export async function workspaceBrief(
  run: Run,
  state: StepState,
  read: (body: Body) => Promise<string>,
): Promise<WithBodies<Assignment['workspace']>> {
  const source = run.started?.workspace;
  if (!source) return undefined;
  const checkout = run.steps.get(CHECKOUT_STEP)?.output;
  const ancestors = ancestorsOf(run, state.step).map((ancestor) => ({
    id: ancestor.step.spec.id,
    dependsOn: originsOf(run, ancestor).map(({ step }) => step.spec.id),
    changes: ancestor.changes,
  }));
  const pinned = checkout && (await read(checkout));
  return { ...source, commit: pinned && (JSON.parse(pinned) as { commit?: string }).commit, ancestors };
}
