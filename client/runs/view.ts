import { questionReasons } from '../../core/run/assignment.ts';
import { countSteps, findWorstHealth, healthLevels, type Health } from '../../core/run/health.ts';
import type { StepPhase } from '../../core/run/run.ts';
import type { UsageTotal } from '../../core/run/spending.ts';
import type { RunSummary, StepSummary } from '../../core/run/summary.ts';

type RequiredStepFields = Pick<StepSummary, 'id' | 'wave' | 'phase' | 'health' | 'attempts'>;

/** A Workflow's status has less of a step than its log. */
export interface StepView extends RequiredStepFields, Partial<Omit<StepSummary, keyof RequiredStepFields | 'usage'>> {
  usage?: UsageTotal | Pick<UsageTotal, 'usd'>;
  /** In an interrupted run: the last commit, where its time stops. */
  stoppedAt?: number;
}

export interface WaveView {
  wave: number;
  health: Health;
  label: StatusLabel;
  done: number;
  total: number;
}

/** What commands show of a run, whether they have its log or only its status. */
export interface RunView extends Omit<RunSummary, 'steps' | 'waves' | 'usage'> {
  steps: StepView[];
  waves: WaveView[];
  usage?: UsageTotal;
  /** The id of the step that the run's output is from. */
  outputStep?: string;
  /** In an interrupted run: the last commit, where its time stops. */
  stoppedAt?: number;
  done: number;
  total: number;
  /** Nothing moves until a person acts. */
  waits: boolean;
  /** It comes from the status, which may lack steps. */
  partial: boolean;
}

export const isQuestion = (reason: string | undefined): boolean => questionReasons.some((each) => each === reason);

/** Whether the step needs somebody's eye. That the budget is spent is told once, of the run or the fan. */
export function needsAttention({ health, reason }: StepView): boolean {
  return healthLevels.indexOf(health) <= healthLevels.indexOf('Concern') && reason !== 'BudgetSpent';
}

export interface StepGroup {
  step: StepView;
  /** A fan's items, all of them. */
  items: StepView[];
  /** Those of them that are troubled, the worst first. */
  unhealthy: StepView[];
}

/** The steps with each fan's items under it. */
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

/** `120/500 items, 20 running, 2 failed` */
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

// The one word that the CLI and the page show for a step or a wave.

/** The reason of a local run whose process has stopped, and of the steps that it was running. */
export const INTERRUPTED = 'Interrupted';

/** Worst first. Each label that is no health stands next to the health that such a step has. */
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

/** A step's health, unless that would say that it runs, will run or has run when it does not. */
export function getStatusLabel({ phase, health, reason }: Labelled): StatusLabel {
  if (phase === 'Cancelled' || phase === 'Skipped') return phase;
  if (health === 'Stalled' && reason === INTERRUPTED) return INTERRUPTED;
  return health === 'Waiting' && reason === 'NotStarted' ? 'Not started' : health;
}

export function findWorstLabel(labels: Iterable<StatusLabel>): StatusLabel {
  const present = new Set(labels);
  return statusLabels.find((label) => present.has(label)) ?? 'Complete';
}

/** Each wave with the health of its worst step. The page calls this too, so that no update has to carry the waves. */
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
