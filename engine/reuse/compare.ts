import { isDeepStrictEqual } from 'node:util';
import { isAgentTask } from '../../core/api/step-kinds.ts';
import type { Step } from '../../core/api/step.ts';
import type { ReuseDifference } from '../../core/run/events.ts';
import type { Run, StepPhase, StepState } from '../../core/run/run.ts';
import { buildCacheKey, diffCacheKeys, type KeySubject, type RunWithCatalog } from './cache-key.ts';

const MAX_DIFFERENCES = 20;

const ENDINGS: Partial<Record<StepPhase, string>> = { Failed: 'failed', Skipped: 'was skipped' };

/** Returns what stops `subject` from reusing the result of `counterpart`, its past step. Ignores planner offers. */
export function compareStepKeys(
  subject: KeySubject,
  counterpart: StepState | undefined,
  now: RunWithCatalog,
  past: RunWithCatalog,
): ReuseDifference[] {
  const { step, item } = subject;
  const forced = now.run.started?.rerun?.from.some((id) => id === step.spec.id || id === item?.of.step.spec.id);
  if (forced) return [{ reason: 'Forced', message: 'it is forced' }];
  if (!counterpart || counterpart.fan) {
    return [{ reason: 'NoPastResult', message: `the past run has no such ${item ? 'item' : 'step'}` }];
  }
  if (counterpart.phase !== 'Succeeded') {
    return [{ reason: 'NoPastResult', message: `it ${ENDINGS[counterpart.phase] ?? 'did not finish'} last time` }];
  }
  const found = [
    ...diffCacheKeys(buildCacheKey(counterpart, past, counterpart), buildCacheKey(subject, now, counterpart)),
    ...findNewNotes(subject, counterpart),
  ];
  if (found.length > 0 || isDeepStrictEqual(getInputOrder(step), getInputOrder(counterpart.step))) return found;
  return [{ reason: 'OrderChanged', message: 'its skills or dependencies come in another order' }];
}

function getInputOrder(step: Step): string[][] {
  const { spec, dependsOn } = step;
  const tasks = isAgentTask(step) ? dependsOn.filter((id) => !id.startsWith('_')) : [];
  return [spec.skills, spec.skillsOnDemand, tasks];
}

/** Users' past notes are part of the past result. A note that is new in this run is not. */
function findNewNotes({ replies }: KeySubject, past: StepState): ReuseDifference[] {
  const isNew = replies.some(({ note }) => note?.trim() && !past.replies.some((reply) => reply.note === note));
  return isNew ? [{ reason: 'NoteAdded', message: 'a person gave it a note' }] : [];
}

/** Removes duplicates, and truncates the list to a readable length. */
export function condenseDifferences(differences: readonly ReuseDifference[]): ReuseDifference[] {
  const all = [...new Map(differences.map((each) => [each.message, each])).values()];
  if (all.length <= MAX_DIFFERENCES) return all;
  const message = `${all.length - MAX_DIFFERENCES} more things changed`;
  return [...all.slice(0, MAX_DIFFERENCES), { reason: 'More', message }];
}

/** For each value of a fan, finds the past item with that value, at any position. Equal values are paired in order. */
export function pairFanItems(fan: string, values: readonly string[], past: Run): (StepState | undefined)[] {
  const byValue = new Map<string | undefined, StepState[]>();
  for (const state of past.steps.get(fan)?.fan?.items.toReversed() ?? []) {
    const sameValue = byValue.get(state.item?.value) ?? [];
    sameValue.push(state);
    byValue.set(state.item?.value, sameValue);
  }
  return values.map((value) => byValue.get(value)?.pop());
}
