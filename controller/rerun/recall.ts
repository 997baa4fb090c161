import { compare, condensed, pairItems } from '../../core/rerun/compare.ts';
import { effectOf } from '../../core/rerun/effects.ts';
import type { Side, Subject } from '../../core/rerun/ingredient.ts';
import { checkOutside, isUncheckedWarning, uncheckedWarning } from '../../core/rerun/outside.ts';
import type { OutsideCheck, ServiceLookup } from '../../core/rerun/outside.ts';
import { comparingOffers, offerComparison } from '../../core/rerun/plan.ts';
import type { OfferComparison } from '../../core/rerun/plan.ts';
import type { Body, Entry } from '../../core/run/entry.ts';
import { isApproved } from '../../core/run/gates.ts';
import { itemOf } from '../../core/run/graph.ts';
import type { Difference } from '../../core/run/reuse.ts';
import type { Run, StepState } from '../../core/run/run.ts';
import { inSlices } from '../../core/slices.ts';
import { derive } from '../driver/derive.ts';
import type { Sources } from '../driver/derive.ts';
import type { PastRun } from './past.ts';

/** The bodies of a past result, as the new run's log may name them. */
export type Carried = Pick<StepState, 'changes' | 'snapshot'> & { output: Body; prompt?: Body };

export interface Recalling {
  now: Side;
  past: PastRun;
  services?: ServiceLookup;
  /** Does `comparingOffers`, which routes, in another process. */
  offloadOffers?: (comparison: OfferComparison) => Promise<Difference[]>;
  /** What the run has said that it can't check. It says each once, as a run may have thousands of steps. */
  warned: Set<string>;
  carry: (result: StepState) => Promise<Carried>;
}

/** Settles whether a step of a rerun takes over its past result. A fan only learns whether any item will have to run. */
export async function recall(state: StepState, recalling: Recalling, sources: Sources): Promise<Entry[]> {
  const { now, past, carry, warned } = recalling;
  if (state.step.forEach) {
    const [items] = await derive(now.run, { task: 'forEach', step: state.step.spec.id }, sources);
    const values = items?.kind === 'FannedOut' ? items.items : [];
    return notReused(state, await compareItems(state, values, recalling, sources), now.run, past.run);
  }
  const counterpart = past.counterpartOf(state);
  const { differences, unchecked } = await compareStep(state, counterpart, recalling, sources);
  const mayKeepPlan = counterpart && differences.length === 0 && state.step.work.kind === 'plan';
  if (mayKeepPlan) differences.push(...(await compareOffers(recalling)));
  if (!counterpart || differences.length > 0) return notReused(state, differences, now.run, past.run);
  const { prompt, ...bodies } = await carry(counterpart);
  const { step, attempts, turns, usage, masked, services, skills, trouble, reused } = counterpart;
  const unsaid = unchecked.filter((what) => !warned.has(what));
  for (const what of unsaid) warned.add(what);
  const origin = reused ?? { run: now.run.started?.rerun?.of ?? '', step: step.spec.id, attempts, turns, usage };
  return [
    {
      kind: 'Succeeded',
      step: state.step.spec.id,
      attempt: 0,
      ...bodies,
      masked,
      services,
      skills,
      concern: trouble && { reason: trouble.reason, message: trouble.message },
      reused: { ...origin, prompt },
      warnings: [
        ...past.warningsOf(counterpart).filter((warning) => !isUncheckedWarning(warning)),
        ...unsaid.map(uncheckedWarning),
      ],
    },
  ];
}

function compareOffers({ now, past, offloadOffers }: Recalling): Promise<Difference[]> {
  const comparison = offerComparison(now.run, past.run);
  return offloadOffers?.(comparison) ?? inSlices(comparingOffers(comparison, { now: now.catalog, past: past.catalog }));
}

export type Compared = Pick<Recalling, 'now' | 'past' | 'services'>;

/** Servers are looked at only for a step that nothing else makes run. */
async function compareStep(
  subject: Subject,
  counterpart: StepState | undefined,
  { now, past, services }: Compared,
  { inTurn }: Pick<Sources, 'inTurn'>,
): Promise<OutsideCheck> {
  const differences = await inTurn(() => compare(subject, counterpart, now, past));
  return counterpart && differences.length === 0
    ? checkOutside(counterpart, now, services)
    : { differences, unchecked: [] };
}

/** The differences of all the items that a fan would have with these values. */
export async function compareItems(
  of: StepState,
  values: readonly string[],
  compared: Compared,
  sources: Pick<Sources, 'inTurn'>,
): Promise<Difference[]> {
  if (values.length === 0) return missingApproval(of, compared.past.run);
  const paired = pairItems(of.step.spec.id, values, compared.past.run);
  const each = values.map((value, index) => compareStep(itemOf(of, value, index), paired[index], compared, sources));
  return (await Promise.all(each)).flatMap(({ differences }) => differences);
}

/** A fan without items has none that could differ, yet its approval still guards what follows it. */
function missingApproval({ step: { spec, approval } }: StepState, past: Run): Difference[] {
  const before = past.steps.get(spec.id);
  const wasGiven = before && before.step.approval === approval && (before.phase === 'Succeeded' || isApproved(before));
  return approval === undefined || wasGiven
    ? []
    : [{ reason: 'NoPastResult', message: 'it was not approved last time' }];
}

/** The step goes on to its work, once a person has agreed where that is needed. Without `past`, it may have run before. */
export function notReused(state: StepState, found: Difference[], run: Run, past: Run | undefined): Entry[] {
  const step = state.step.spec.id;
  const differences = condensed(found);
  const compared: Entry = { kind: 'Compared', step, differences, warnings: [] };
  const message = differences.length > 0 && !isApproved(state) && questionFor(state, differences, run, past);
  if (!message) return [compared];
  return [compared, { kind: 'Parked', step, attempt: 0, reason: 'AwaitingApproval', message, warnings: [] }];
}

/** A step's own `approval` is asked by its gate. A fan that expected to reuse every item has passed that by. */
function questionFor(state: StepState, [first]: Difference[], run: Run, past: Run | undefined): string | undefined {
  const { approval } = (state.item?.of ?? state).step;
  if (approval !== undefined) return state.item && approval;
  const { of, confirmed } = run.started?.rerun ?? {};
  const effect = confirmed ? undefined : effectOf(state, run, past);
  const what =
    effect === 'script' ? `This script ran in ${of}` : `This step follows an approval that was given in ${of}`;
  return effect && `${what}, and can't be reused, as ${first?.message}. Run it?`;
}
