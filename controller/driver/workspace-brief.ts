import type { Assignment } from '../../core/run/assignment.ts';
import type { Body } from '../../core/run/entry.ts';
import { ancestorsOf, asAncestor, hasFiles } from '../../core/run/lineage.ts';
import { stepOf } from '../../core/run/run.ts';
import type { Run, StepState } from '../../core/run/run.ts';
import { CHECKOUT_STEP } from '../../core/workflow/step.ts';
import { withoutUnneeded } from '../../core/workspace/replay-plan.ts';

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
  const { step } = state;
  const all = ancestorsOf(run, step).map((ancestor) => asAncestor(run, ancestor));
  // A prompt lists the files that each dependency changed.
  const listed = step.work.kind === 'agent' ? step.dependsOn : [];
  const ancestors = hasFiles(step)
    ? withoutUnneeded(all, listed)
    : all.map((ancestor) => ({ ...ancestor, snapshot: undefined }));
  const pinned = checkout && (await read(checkout));
  const commit = pinned && (JSON.parse(pinned) as { commit?: string }).commit;
  return { ...source, commit, ancestors, skipSnapshot: hasTwin(run, state) };
}

/** Whether another step starts from the same files, and its snapshot will reach every step that this one's would. */
function hasTwin(run: Run, state: StepState): boolean {
  if (state.item) return state.item.of.fan?.items.some(({ changes, snapshot }) => changes && snapshot) ?? false;
  const { step, dependants } = state;
  // The twin is the first dependency of all its dependants, so that two steps never each leave it to the other.
  const firsts = new Set(dependants.map((each) => each.step.dependsOn.toSorted()[0]));
  const [id = step.spec.id] = firsts;
  if (firsts.size > 1 || id === step.spec.id) return false;
  const twin = stepOf(run, id);
  const reports =
    hasFiles(twin.step) && !twin.step.forEach && (twin.phase === 'Running' || twin.snapshot !== undefined);
  return reports && twin.step.dependsOn.toSorted().join() === step.dependsOn.toSorted().join();
}
