// The read model of a run, which the CLI and the web UI both render. It is bundled for the browser, so it must
// import no Node module.
import { groupBy } from '../../core/collections.ts';
import { countSteps, findWorstHealth, healthLevels, withoutFans, type Health } from '../../core/run/health.ts';
import type { StepPhase } from '../../core/run/run.ts';
import type { UsageTotal } from '../../core/run/spending.ts';
import type { RunPhase, RunSummary, StepSummary } from '../../core/run/summary.ts';

/** A run as the CLI and the web UI display it, built from its log or from the Workflow's status. */
export interface RunView extends Omit<RunSummary, 'steps' | 'waves' | 'usage'> {
  steps: StepView[];
  waves: WaveView[];
  usage?: UsageTotal;
  /** The id of the step that produced the run's output. */
  outputStep?: string;
  /** In an interrupted run, the time of the last commit. Elapsed times stop there. */
  stoppedAt?: number;
  done: number;
  total: number;
  /** Whether the run can't progress until a user acts. */
  waits: boolean;
  /** Whether it was built from the Workflow's status, which may omit steps. */
  partial: boolean;
}

type RequiredStepFields = Pick<StepSummary, 'id' | 'wave' | 'phase' | 'health' | 'attempts'>;

/** A step as it is displayed. Most fields are optional, because a Workflow's status has fewer than the log. */
export interface StepView extends RequiredStepFields, Partial<Omit<StepSummary, keyof RequiredStepFields | 'usage'>> {
  usage?: UsageView;
  /** In an interrupted run, the time of the last commit. Elapsed times stop there. */
  stoppedAt?: number;
}

export interface WaveView {
  wave: number;
  health: Health;
  label: StatusLabel;
  done: number;
  total: number;
}

/** `usd` is null if the cost is unknown. A step in a Workflow's status has no token counts. */
export type UsageView = Partial<UsageTotal> & Pick<UsageTotal, 'usd'>;

/** The labels of steps and waves, worst first. Each extra label ranks beside the health that it refines. */
export const statusLabels = [
  'Failed',
  'Interrupted',
  'Stalled',
  'Blocked',
  'Concern',
  'Healthy',
  'Cancelled',
  'Not started',
  'Waiting',
  'Complete',
  'Skipped',
] as const;

export type StatusLabel = (typeof statusLabels)[number];

/** The step's health, except where that would wrongly suggest that it runs, will run or has run. */
export function getStatusLabel({ phase, health, reason }: Pick<StepView, 'phase' | 'health' | 'reason'>): StatusLabel {
  if (phase === 'Cancelled' || phase === 'Skipped') return phase;
  if (health === 'Stalled' && reason === 'Interrupted') return 'Interrupted';
  return health === 'Waiting' && reason === 'NotStarted' ? 'Not started' : health;
}

/** A local run whose process has stopped has not ended, but is not running either. */
export const getPhaseLabel = ({ phase, reason }: Pick<RunView, 'phase' | 'reason'>): RunPhase | 'Interrupted' =>
  reason === 'Interrupted' ? 'Interrupted' : phase;

export function findWorstLabel(labels: Iterable<StatusLabel>): StatusLabel {
  const present = new Set(labels);
  return statusLabels.find((label) => present.has(label)) ?? 'Complete';
}

/** Gives each wave the health of its worst step. The web UI calls this too, so updates needn't include the waves. */
export function groupWaves(steps: Iterable<StepView>): WaveView[] {
  const byWave = [...groupBy(steps, ({ wave }) => wave)].sort(([a], [b]) => a - b);
  return byWave.map(([wave, waveSteps]) => ({ wave, ...summarizeSteps(waveSteps) }));
}

export function summarizeSteps(steps: readonly StepView[]): Omit<WaveView, 'wave'> {
  const health = findWorstHealth(steps)?.health ?? 'Complete';
  return { health, label: findWorstLabel(steps.map(getStatusLabel)), ...countSteps(steps) };
}

/** Sorts the worst health first. */
export const compareByHealth = (a: { health: Health }, b: { health: Health }): number =>
  healthLevels.indexOf(a.health) - healthLevels.indexOf(b.health);

export const isUnhealthy = (item: { health: Health }): boolean => compareByHealth(item, { health: 'Concern' }) <= 0;

/** Whether a user should look at the step. A spent budget is reported once, on the run or the fan. */
export const needsAttention = (step: StepView): boolean => isUnhealthy(step) && step.reason !== 'BudgetSpent';

export interface StepGroup {
  step: StepView;
  /** All items, if the step is a fan. */
  items: StepView[];
  /** The items that need attention, worst first. */
  unhealthy: StepView[];
}

/** Groups each fan's items under it. */
export function groupFanItems(steps: readonly StepView[]): StepGroup[] {
  const groups = new Map<string, StepGroup>();
  for (const step of steps) {
    const fan = step.itemOf === undefined ? undefined : groups.get(step.itemOf);
    if (fan) fan.items.push(step);
    else groups.set(step.id, { step, items: [], unhealthy: [] });
  }
  for (const fan of groups.values()) fan.unhealthy = fan.items.filter(needsAttention).sort(compareByHealth);
  return [...groups.values()];
}

export const countInPhase = (items: readonly StepView[], phase: StepPhase): number =>
  items.reduce((sum, item) => sum + Number(item.phase === phase), 0);

/** For example: `120/500 items, 20 running, 2 failed`. */
export function describeItemCounts(items: readonly StepView[]): string {
  const count = (matches: (item: StepView) => unknown): number => items.filter(matches).length;
  const counts = {
    reused: count(({ reused }) => reused),
    running: count(({ phase, health, stoppedAt }) => phase === 'Running' && health !== 'Blocked' && !stoppedAt),
    interrupted: count((item) => getStatusLabel(item) === 'Interrupted'),
    blocked: count(({ health }) => health === 'Blocked'),
    failed: countInPhase(items, 'Failed'),
    cancelled: countInPhase(items, 'Cancelled'),
  };
  const others = Object.entries(counts).flatMap(([name, amount]) => (amount > 0 ? [`${amount} ${name}`] : []));
  return [`${countInPhase(items, 'Succeeded')}/${items.length} items`, ...others].join(', ');
}

/** How long a run or step has taken so far. Undefined if it has not started. */
export function getElapsedMs(times: Pick<StepView, 'startedAt' | 'finishedAt' | 'stoppedAt'>): number | undefined {
  const { startedAt, finishedAt, stoppedAt = Date.now() } = times;
  return startedAt === undefined ? undefined : Math.max(0, (finishedAt ?? stoppedAt) - startedAt);
}

export const sumTokens = (usage?: UsageView): number => (usage?.inputTokens ?? 0) + (usage?.outputTokens ?? 0);

/** Whether a model was called, but neither its tokens nor its cost are known. */
export const isUsageUnknown = (usage?: UsageView): boolean => usage?.usd === null && sumTokens(usage) === 0;

export const hasSpent = (usage?: UsageView): boolean => usage?.usd === null || (usage?.usd ?? 0) + sumTokens(usage) > 0;

/** The sum of the known step costs: a lower bound for a run whose total is unknown. */
export const sumKnownUsd = (steps: readonly StepView[]): number =>
  withoutFans(steps).reduce((sum, step) => sum + (step.usage?.usd ?? 0), 0);

export const formatPoints = (points: number): string => (points > 0 ? `+${points}` : String(points));
