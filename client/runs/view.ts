import { questionReasons } from '../../core/run/assignment.ts';
import { countSteps, findWorstHealth, healthLevels, type Health } from '../../core/run/health.ts';
import type { StepPhase } from '../../core/run/run.ts';
import type { UsageTotal } from '../../core/run/spending.ts';
import type { RunSummary, StepSummary } from '../../core/run/summary.ts';

type RequiredStepFields = Pick<StepSummary, 'id' | 'wave' | 'phase' | 'health' | 'attempts'>;

/** A step as it is displayed. Most fields are optional, because a Workflow's status has fewer than the log. */
export interface StepView extends RequiredStepFields, Partial<Omit<StepSummary, keyof RequiredStepFields | 'usage'>> {
  usage?: UsageTotal | Pick<UsageTotal, 'usd'>;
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

export const isQuestion = (reason: string | undefined): boolean => questionReasons.some((each) => each === reason);

/** Whether a user should look at the step. A spent budget is reported once, on the run or the fan. */
export function needsAttention({ health, reason }: StepView): boolean {
  return healthLevels.indexOf(health) <= healthLevels.indexOf('Concern') && reason !== 'BudgetSpent';
}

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
  for (const fan of groups.values()) {
    fan.unhealthy = fan.items
      .filter(needsAttention)
      .sort((a, b) => healthLevels.indexOf(a.health) - healthLevels.indexOf(b.health));
  }
  return [...groups.values()];
}

export const countInPhase = (items: readonly StepView[], phase: StepPhase): number =>
  items.reduce((sum, item) => sum + Number(item.phase === phase), 0);

/** For example: `120/500 items, 20 running, 2 failed`. */
export function describeItemCounts(items: readonly StepView[]): string {
  const counts = {
    reused: items.filter(({ reused }) => reused).length,
    running: items.filter(({ phase, health, stoppedAt }) => phase === 'Running' && health !== 'Blocked' && !stoppedAt)
      .length,
    interrupted: items.filter((item) => getStatusLabel(item) === INTERRUPTED).length,
    blocked: items.filter(({ health }) => health === 'Blocked').length,
    failed: countInPhase(items, 'Failed'),
    cancelled: countInPhase(items, 'Cancelled'),
  };
  const others = Object.entries(counts).flatMap(([name, amount]) => (amount > 0 ? [`${amount} ${name}`] : []));
  return [`${countInPhase(items, 'Succeeded')}/${items.length} items`, ...others].join(', ');
}

/** The reason of a local run whose process has stopped, and of the steps that it was running. */
export const INTERRUPTED = 'Interrupted';

/**
 * The labels shown for a step or a wave, worst first. A label that is not a health is next to the health of such a
 * step.
 */
export const statusLabels = [
  'Failed',
  INTERRUPTED,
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

interface Labelled {
  phase: StepPhase;
  health: Health;
  reason?: string;
}

/** The step's health, except where that would wrongly suggest that it runs, will run or has run. */
export function getStatusLabel({ phase, health, reason }: Labelled): StatusLabel {
  if (phase === 'Cancelled' || phase === 'Skipped') return phase;
  if (health === 'Stalled' && reason === INTERRUPTED) return INTERRUPTED;
  return health === 'Waiting' && reason === 'NotStarted' ? 'Not started' : health;
}

export function findWorstLabel(labels: Iterable<StatusLabel>): StatusLabel {
  const present = new Set(labels);
  return statusLabels.find((label) => present.has(label)) ?? 'Complete';
}

/**
 * Groups steps into waves, each with the health of its worst step. The web UI calls this too, so updates needn't
 * include the waves.
 */
export function groupWaves(steps: Iterable<StepView>): WaveView[] {
  const byWave = new Map<number, StepView[]>();
  for (const step of steps) {
    const waveSteps = byWave.get(step.wave) ?? [];
    waveSteps.push(step);
    byWave.set(step.wave, waveSteps);
  }
  return [...byWave]
    .map(([wave, waveSteps]) => ({
      wave,
      health: findWorstHealth(waveSteps)?.health ?? 'Complete',
      label: findWorstLabel(waveSteps.map(getStatusLabel)),
      ...countSteps(waveSteps),
    }))
    .sort((a, b) => a.wave - b.wave);
}
