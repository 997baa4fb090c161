import type { Commit, Entry } from '../../../core/run/entry.ts';
import type { Run, StepState } from '../../../core/run/run.ts';
import { isShown, summarizeStep } from '../../../core/run/summary.ts';
import { stepNamedBy } from '../../runs/history.ts';
import type { History, Mark } from '../../runs/history.ts';
import { markInterrupted } from '../../runs/shown.ts';
import type { RunView } from '../../runs/view.ts';
import type { StepNode } from '../api.ts';

/** After these, any step may stand otherwise. All others concern one step, its fan and what depends on them. */
function concernsAll(entry: Entry): boolean {
  if (entry.kind === 'Failed') return entry.retryAt === undefined;
  if (entry.kind === 'Parked') return entry.reason === 'BudgetSpent';
  return ['Started', 'Expanded', 'FannedOut', 'Held', 'Commanded', 'TookOver', 'Finished'].includes(entry.kind);
}

/** The steps that these commits may have changed. `run` has them folded in. */
export function touchedBy(commits: readonly Commit[], run: Run): Iterable<StepState> {
  const entries = commits.flatMap((commit) => commit.entries);
  if (entries.some(concernsAll)) return run.steps.values();
  const named = new Set(entries.flatMap((entry) => run.steps.get(stepNamedBy(entry) ?? '') ?? []));
  for (const { item } of named) if (item) named.add(item.of);
  return new Set(
    [...named].flatMap((state) => (state.finishedAt === undefined ? state : [state, ...state.dependants])),
  );
}

/** Nothing for the checkout and the patch, unless they run or have failed. */
export function nodeOf(state: StepState, { run, stoppedAt }: RunView, history: History): StepNode | undefined {
  if (!isShown(state)) return undefined;
  const dependsOn = state.item ? [] : state.step.dependsOn;
  const step = markInterrupted(summarizeStep(state, run), stoppedAt);
  return { ...step, kind: state.step.work.kind, dependsOn, marks: marksOf(state, run, history) };
}

/** The log's marks, and the waits that no entry begins: for a slot, and for a decision after the last failure. */
function marksOf(state: StepState, run: Run, history: History): Mark[] {
  const marks = [...history.marksOf(state.step.spec.id)];
  const readyAt = readyTimeOf(state, run, history);
  const first = marks[0]?.[0] ?? (run.finished ? 0 : Infinity);
  if (readyAt !== undefined && readyAt < first) marks.unshift([readyAt, 'queued']);
  const [at, doing] = marks.at(-1) ?? [];
  if (at === undefined) return marks;
  if (state.wait && doing === 'ended') marks.push([at, 'blocked']);
  if (state.finishedAt !== undefined && doing !== 'ended') marks.push([state.finishedAt, 'ended']);
  return marks;
}

function readyTimeOf({ item, unmet, step }: StepState, run: Run, history: History): number | undefined {
  if (item) return history.marksOf(item.of.step.spec.id).find(([, doing]) => doing === 'working')?.[0];
  if (unmet > 0) return undefined;
  return step.dependsOn.reduce((at, id) => Math.max(at, run.steps.get(id)?.finishedAt ?? 0), run.started?.at ?? 0);
}
