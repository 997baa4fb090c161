import type { PastRun } from '../../controller/rerun/past.ts';
import { compareItems } from '../../controller/rerun/recall.ts';
import type { Compared } from '../../controller/rerun/recall.ts';
import { compare, condensed } from '../../core/rerun/compare.ts';
import { effectOf } from '../../core/rerun/effects.ts';
import type { Effect } from '../../core/rerun/effects.ts';
import { checkOutside, isUncheckedWarning } from '../../core/rerun/outside.ts';
import type { ServiceLookup } from '../../core/rerun/outside.ts';
import { pinnedCommit } from '../../core/rerun/upstream.ts';
import { hasEndedStep } from '../../core/run/graph.ts';
import type { Difference } from '../../core/run/reuse.ts';
import { stepOf, tasksBefore } from '../../core/run/run.ts';
import type { Run, StepState } from '../../core/run/run.ts';
import type { Spent } from '../../core/run/spending.ts';
import { CHECKOUT_STEP, expands, PATCH_STEP } from '../../core/workflow/step.ts';
import type { Step } from '../../core/workflow/step.ts';
import { isCopyOf } from '../runs/local.ts';
import { rehearse } from './rehearse.ts';
import type { Draft } from './rehearse.ts';

/** `Maybe` hangs on what other steps will give. `Fail` is for a `when` or a `forEach` that can't be evaluated. */
export type Outlook = 'Reuse' | 'Run' | 'Maybe' | 'Skip' | 'Fail';

export interface Foreseen {
  step: Step;
  itemOf?: string;
  outlook: Outlook;
  differences: Difference[];
  /** Its dependencies that have no result yet. */
  after: string[];
  effect?: Effect;
  /** What its past result cost, in the run that made it. */
  lastUsage?: Spent;
}

export interface Forecast {
  of: string;
  /** Each fan is followed by its items, where those are known. */
  steps: Foreseen[];
  /** Set where the workspace stays at the past run's commit. `isCopy` is for a run's copy of a folder. */
  kept?: { commit: string; isCopy: boolean; hasSkills: boolean };
  warnings: string[];
}

export const mayRun = ({ outlook }: Foreseen): boolean => outlook === 'Run' || outlook === 'Maybe';

/** What a rerun would do with each step. */
export async function forecast(draft: Draft, past: PastRun, services?: ServiceLookup): Promise<Forecast> {
  const now = await rehearse(draft, past, services);
  const { run } = now;
  const of = draft.entry.rerun?.of ?? '';
  const doubtful = mayBeSkipped(run);
  const steps: Foreseen[] = [];
  for (const state of [...run.steps.values()].filter(({ item }) => !item)) {
    const foreseen = foresee(state, run, past);
    if (foreseen.outlook === 'Maybe') {
      foreseen.differences = await knownDifferences(state, { now, past, services });
      if (foreseen.differences.length > 0 && !doubtful.has(state)) foreseen.outlook = 'Run';
    }
    steps.push(foreseen);
    steps.push(...(state.fan?.items.map((item) => foresee(item, run, past)) ?? []));
  }
  const isShown = ({ step: { spec }, outlook }: Foreseen): boolean =>
    spec.id !== PATCH_STEP && (spec.id !== CHECKOUT_STEP || outlook !== 'Reuse');
  const commit = pinnedCommit(run);
  const isCopy = isCopyOf(of, past.run.started?.workspace?.git?.url);
  return {
    of,
    steps: [...steps, ...stillToCome(run, past.run)].filter(isShown),
    kept: commit === undefined ? undefined : { commit, isCopy, hasSkills: draft.entry.workspace?.skills !== undefined },
    warnings: [...draft.entry.warnings, ...[...run.warnings].filter(isUncheckedWarning)],
  };
}

function foresee(state: StepState, run: Run, past: PastRun): Foreseen {
  const { step, item, cause } = state;
  const outlook = outlookOf(state);
  return {
    step,
    itemOf: item?.of.step.spec.id,
    outlook,
    differences: cause ? [cause] : (state.differences ?? []),
    after: item ? [] : step.dependsOn.filter((id) => !hasEndedStep(stepOf(run, id))),
    effect: hasEndedStep(state) ? undefined : effectOf(state, run, past.run),
    lastUsage: usageOf(past.counterpartOf(state)),
  };
}

function outlookOf({ phase, differences }: StepState): Outlook {
  if (phase === 'Succeeded') return 'Reuse';
  if (phase === 'Skipped') return 'Skip';
  if (phase === 'Failed') return 'Fail';
  return differences ? 'Run' : 'Maybe';
}

function usageOf(state: StepState | undefined): Spent | undefined {
  if (!state?.fan) return state && (state.reused ?? state).usage;
  return sumOf(state.fan.items.map(usageOf));
}

export function sumOf(amounts: readonly (Spent | undefined)[]): Spent {
  const known = amounts.filter((each) => each !== undefined);
  const sum = (field: keyof Spent): number => known.reduce((total, each) => total + (each[field] ?? 0), 0);
  const usd = known.some((each) => each.usd === null) ? null : sum('usd');
  return { inputTokens: sum('inputTokens'), outputTokens: sum('outputTokens'), usd };
}

/** What differs for a step whatever its open dependencies will give. A fan is taken to keep its past items. */
async function knownDifferences(state: StepState, compared: Compared): Promise<Difference[]> {
  const { now, past, services } = compared;
  const counterpart = past.counterpartOf(state);
  if (counterpart?.phase === 'Skipped') return [];
  const values = state.step.forEach && counterpart?.fan?.items.map(({ item }) => item?.value ?? '');
  const found = values
    ? await compareItems(state, values, compared, { inTurn: async (work) => work() })
    : [
        ...compare(state, counterpart, now, past),
        ...(counterpart ? (await checkOutside(counterpart, now, services)).differences : []),
      ];
  const hangsOn = ({ reason, name = '' }: Difference): boolean => {
    const source =
      ['DependencyChanged', 'FilesChanged', 'WorkspaceChanged'].includes(reason) && now.run.steps.get(name);
    return Boolean(source && !hasEndedStep(source));
  };
  return condensed(found.filter((each) => !hangsOn(each)));
}

/** The steps whose `when` is open, and those that would be skipped after them. */
function mayBeSkipped(run: Run): Set<StepState> {
  const found = new Set<StepState>();
  for (const state of [...run.steps.values()].sort((a, b) => a.step.wave - b.step.wave)) {
    const before = tasksBefore(run, state.step);
    const follows = before.length > 0 && before.every((each) => found.has(each) || each.phase === 'Skipped');
    if (state.unmet > 0 && (state.step.when || follows)) found.add(state);
  }
  return found;
}

/** Until a plan is made or a repository's skills are read, the past run's steps are the best guess. */
function stillToCome(run: Run, past: Run): Foreseen[] {
  const source = [...run.steps.values()].find((state) => expands(state.step) && !hasEndedStep(state));
  if (!source) return [];
  return [...past.steps.values()]
    .filter(({ step, item }) => !item && !run.steps.has(step.spec.id))
    .map((state) => ({
      step: state.step,
      outlook: 'Maybe',
      differences: [],
      after: [source.step.spec.id],
      effect: effectOf(state, past, past),
      lastUsage: usageOf(state),
    }));
}
