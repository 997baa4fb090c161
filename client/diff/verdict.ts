import { expandsGraph } from '../../core/api/step-kinds.ts';
import type { Run, StepState } from '../../core/run/run.ts';
import { isFinalPhase } from '../../core/run/summary.ts';
import { formatCount, formatNames } from '../../core/text.ts';
import type {
  BeforeAfter,
  ComparisonOutcome,
  ComparisonVerdict,
  RunSide,
  StepComparison,
  StepSide,
} from './comparison.ts';

/** `reached` says whether the later run progressed far enough to show that it has no such step. */
export function decideComparisonOutcome(
  { before, after }: BeforeAfter<StepSide | null>,
  differs: boolean,
  reached: boolean,
): ComparisonOutcome {
  if (!before) return 'Added';
  if (!after) return before.phase === 'Succeeded' && !reached ? 'Unproven' : 'Removed';
  if (before.phase === 'Succeeded') return decideAfterSuccess(before, after, differs);
  if (before.phase === 'Failed' && after.phase === 'Failed') return 'StillFailing';
  if (before.phase === 'Failed' && after.phase === 'Succeeded') return 'Fixed';
  return differs || before.phase !== after.phase ? 'Changed' : 'Same';
}

function decideAfterSuccess(before: StepSide, after: StepSide, differs: boolean): ComparisonOutcome {
  if (after.phase === 'Failed') return 'Regressed';
  if (after.phase === 'Skipped') return 'Skipped';
  if (after.phase !== 'Succeeded') return 'Unproven';
  if (before.concern !== after.concern) return after.concern ? 'Concern' : 'Fixed';
  return differs ? 'Changed' : 'Same';
}

/** Returns a test of whether the run is fully expanded: its plan and, for an item of the other run, that item's fan. */
export function buildReachedTest(run: Run): (state?: StepState) => boolean {
  const states = [...run.steps.values()];
  const isExpanded = ({ step, phase }: StepState): boolean => !expandsGraph(step) || phase === 'Succeeded';
  const isFullyExpanded = run.started !== undefined && run.awaitingExpansion.size === 0 && states.every(isExpanded);
  return (state) => {
    const fan = state?.item && run.steps.get(state.item.of.step.spec.id);
    return isFullyExpanded && (!fan?.step.forEach || fan.fan !== undefined || fan.phase === 'Skipped');
  };
}

type FailureRule = [test: (step: StepComparison) => boolean, words: string];

const passed = ({ before }: StepComparison): boolean => before?.phase === 'Succeeded';

const REGRESSED: FailureRule = [({ outcome }) => outcome === 'Regressed', 'passed before and now failed'];
const UNPROVEN: FailureRule = [({ outcome }) => outcome === 'Unproven', 'passed before and now did not finish'];
const STILL_FAILING: FailureRule = [({ outcome }) => outcome === 'StillFailing', 'failed both times'];
const STRICT: FailureRule[] = [
  [({ outcome }) => outcome === 'Concern', 'became a Concern'],
  [({ outcome }) => outcome === 'Skipped', 'passed before and now got skipped'],
  [(step) => step.outcome === 'Removed' && passed(step), 'passed before and got removed'],
  [
    (step) => step.after?.phase === 'Failed' && ['Added', 'Changed'].includes(step.outcome),
    'failed for the first time',
  ],
];

/** A definite failure counts immediately. A pass requires both runs to have ended. */
export function decideVerdict(runs: BeforeAfter<RunSide>, steps: StepComparison[], strict: boolean): ComparisonVerdict {
  const rules = [REGRESSED, ...(isFinalPhase(runs.after.phase) ? [UNPROVEN] : []), ...(strict ? STRICT : [])];
  const failing = applyRules(rules, steps);
  if (failing.steps.length > 0) return { result: 'Failed', ...failing };
  const open = [runs.after, runs.before].find(({ phase }) => !isFinalPhase(phase));
  const state = open?.waits ? 'waits for a person' : 'has not ended';
  if (open) return undecided(`${open.name} ${state}. Check again once it has ended.`);
  if (!steps.some(({ before, after }) => before && after))
    return undecided('The runs have no step in common. Name two runs of one workflow.');
  const stillPassing = steps.filter((step) => passed(step) && step.after?.phase === 'Succeeded').length;
  const strictFailures = applyRules(STRICT, steps).message;
  const message = [
    steps.some(passed)
      ? `No step that passed before fails now, and ${formatCount(stillPassing, 'step')} passed both times.`
      : 'No step passed before, so none could regress.',
    applyRules([STILL_FAILING], steps).message,
    strictFailures && `With --strict this would fail: ${strictFailures}`,
  ];
  return { result: 'Passed', message: message.filter(Boolean).join(' '), steps: [] };
}

const undecided = (message: string): ComparisonVerdict => ({ result: 'Undecided', message, steps: [] });

function applyRules(rules: FailureRule[], steps: StepComparison[]): Omit<ComparisonVerdict, 'result'> {
  const found = rules.map(([test, words]) => ({ words, ids: steps.filter(test).map(({ id }) => id) }));
  const sentences = found.flatMap(({ words, ids }) =>
    ids.length > 0 ? `${formatCount(ids.length, 'step')} ${words}: ${formatNames(ids)}.` : [],
  );
  return { message: sentences.join(' '), steps: found.flatMap(({ ids }) => ids) };
}
