// What reaches a step from those before it. A worker is briefed with this, and a rerun compares it.
import { isTask } from '../workflow/step.ts';
import type { Step } from '../workflow/step.ts';
import type { Ancestor } from '../workspace/replay-plan.ts';
import type { Body } from './entry.ts';
import { tasksBefore } from './run.ts';
import type { Run, StepState } from './run.ts';

/** The dependencies whose outputs the step is shown. An item is not shown those that its list came from. */
export function shownTo(run: Run, { step, item }: Pick<StepState, 'step' | 'item'>): StepState[] {
  const hidden = item?.of.step.forEach?.reads ?? [];
  return isTask(step) ? tasksBefore(run, step).filter((each) => !hidden.includes(each.step.spec.id)) : [];
}

export const hasFiles = (step: Step): boolean => step.toolContainer !== undefined || !isTask(step);

/** The steps whose files this one starts from. A fan's files are those of its items. */
export function originsOf(run: Run, { step, phase, fan }: StepState): StepState[] {
  const items = phase === 'Succeeded' ? (fan?.items.filter(({ changes }) => changes) ?? []) : [];
  return items.length > 0 ? items : tasksBefore(run, step);
}

/** Every step whose changes this one starts from, each after its own. A step without files has only its dependencies. */
export function ancestorsOf(run: Run, step: Step, withFiles = hasFiles(step)): StepState[] {
  const found = new Set(tasksBefore(run, step));
  // A set's iterator also visits what is added meanwhile.
  for (const ancestor of withFiles ? found : []) for (const earlier of originsOf(run, ancestor)) found.add(earlier);
  return inOrder(found);
}

/** Each after its own ancestors. */
export function inOrder(states: Iterable<StepState>): StepState[] {
  return [...states].sort((a, b) => a.step.wave - b.step.wave || Number(!a.item) - Number(!b.item));
}

export function asAncestor(run: Run, state: StepState): Ancestor<Body> & { dependsOn: string[] } {
  const dependsOn = originsOf(run, state).map(({ step }) => step.spec.id);
  return { id: state.step.spec.id, dependsOn, changes: state.changes, snapshot: state.snapshot };
}
