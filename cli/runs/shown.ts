import type { WorkflowStatus } from '../../controller/kubernetes/resources.ts';
import { questionReasons } from '../../core/run/assignment.ts';
import { healths } from '../../core/run/health.ts';
import type { Health } from '../../core/run/health.ts';
import type { Run, StepPhase } from '../../core/run/run.ts';
import type { Spent } from '../../core/run/spending.ts';
import { countSteps } from '../../core/run/step-count.ts';
import { findOutputStep, summarize, waitsForPerson } from '../../core/run/summary.ts';
import type { RunSummary, StepSummary } from '../../core/run/summary.ts';
import { INTERRUPTED, statusLabel, worstLabel } from './status-label.ts';
import type { StatusLabel } from './status-label.ts';
import { groupWaves } from './waves.ts';

type Known = Pick<StepSummary, 'id' | 'wave' | 'phase' | 'health' | 'attempts'>;

/** A Workflow's status has less of a step than its log. */
export interface ShownStep extends Known, Partial<Omit<StepSummary, keyof Known | 'usage'>> {
  usage?: Spent | Pick<Spent, 'usd'>;
  /** In an interrupted run: the last commit, where its time stops. */
  stoppedAt?: number;
}

export interface ShownWave {
  wave: number;
  health: Health;
  label: StatusLabel;
  done: number;
  total: number;
}

/** What commands show of a run, whether they have its log or only its status. */
export interface Shown extends Omit<RunSummary, 'steps' | 'waves' | 'usage'> {
  steps: ShownStep[];
  waves: ShownWave[];
  usage?: Spent;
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

/** `stoppedAt` is given for an interrupted run. */
export function shownOf(run: Run, stoppedAt?: number): Shown {
  const summary = summarize(run);
  const steps = summary.steps.map((step) => markInterrupted(step, stoppedAt));
  return {
    ...summary,
    ...countSteps(steps),
    steps,
    waves: groupWaves(steps),
    outputStep: findOutputStep(run)?.step.spec.id,
    stoppedAt,
    waits: waitsForPerson(run),
    partial: false,
  };
}

/** The log of an interrupted run still has its steps as running, since nothing was left to write that they stopped. */
export function markInterrupted(step: StepSummary, stoppedAt: number | undefined): ShownStep {
  if (stoppedAt === undefined || step.phase !== 'Running') return step;
  if (isQuestion(step.reason) || step.reason === 'BudgetSpent') return { ...step, stoppedAt };
  const cause = { reason: INTERRUPTED, message: 'the command that ran it has stopped' };
  return { ...step, health: 'Stalled', ...cause, activity: undefined, since: stoppedAt, stoppedAt };
}

export const isQuestion = (reason: string | undefined): boolean => questionReasons.some((each) => each === reason);

export function shownOfStatus(status: WorkflowStatus): Shown {
  const { phase, reason, message, progress = '0/0', steps = [], waves = [], usage, budget, warnings = [] } = status;
  const [done = 0, total = 0] = progress.split('/').map(Number);
  const timeOf = (text: string | undefined): number | undefined => (text === undefined ? undefined : Date.parse(text));
  const atWork = steps.some((step) => step.phase === 'Running' && step.health === 'Healthy');
  return {
    phase,
    reason,
    message,
    done,
    total,
    steps: steps.map(({ since, usd, contextPercent, ...step }) => ({
      ...step,
      since: timeOf(since),
      context: contextPercent === undefined ? undefined : contextPercent / 100,
      usage: usd === undefined ? undefined : { usd },
      itemOf: /^(.+):\d+$/.exec(step.id)?.[1],
      continued: step.continued || (step.phase === 'Failed' && phase === 'Succeeded') || undefined,
    })),
    waves: waves.map((wave) => ({ ...wave, label: labelInStatus(wave, steps), total: wave.steps })),
    usage: usage && { usd: null, ...usage },
    budget: budget && {
      limit: { usd: budget.usd, tokens: budget.tokens },
      charged: { usd: budget.chargedUsd ?? 0, tokens: budget.chargedTokens ?? 0 },
    },
    warnings,
    startedAt: timeOf(status.startTime),
    finishedAt: timeOf(status.completionTime),
    waits: phase === 'Suspended' ? !atWork : phase === 'Blocked' && (isQuestion(reason) || reason === 'BudgetSpent'),
    partial: true,
  };
}

/** A status may list only some of a wave's steps, so it is called skipped only where all of them are known to be. */
function labelInStatus(
  { wave, health, steps: total }: NonNullable<WorkflowStatus['waves']>[number],
  steps: NonNullable<WorkflowStatus['steps']>,
): StatusLabel {
  const worst = steps.filter((step) => step.wave === wave && step.health === health);
  return worst.length >= (health === 'Complete' ? total : 1) ? worstLabel(worst.map(statusLabel)) : health;
}

/** Whether the step needs somebody's eye. That the budget is spent is told once, of the run or the fan. */
export function isTroubled({ health, reason }: ShownStep): boolean {
  return healths.indexOf(health) <= healths.indexOf('Concern') && reason !== 'BudgetSpent';
}

export interface Folded {
  step: ShownStep;
  /** A fan's items, all of them. */
  items: ShownStep[];
  /** Those of them that are troubled, the worst first. */
  troubled: ShownStep[];
}

/** The steps with each fan's items under it. */
export function foldFans(steps: readonly ShownStep[]): Folded[] {
  const folded = new Map<string, Folded>();
  for (const step of steps) {
    const fan = step.itemOf === undefined ? undefined : folded.get(step.itemOf);
    if (fan) fan.items.push(step);
    else folded.set(step.id, { step, items: [], troubled: [] });
  }
  for (const fan of folded.values()) {
    fan.troubled = fan.items.filter(isTroubled).sort((a, b) => healths.indexOf(a.health) - healths.indexOf(b.health));
  }
  return [...folded.values()];
}

export const among = (items: readonly ShownStep[], phase: StepPhase): number =>
  items.reduce((sum, item) => sum + Number(item.phase === phase), 0);

/** `120/500 items, 20 running, 2 failed` */
export function countItems(items: readonly ShownStep[]): string {
  const counts = {
    reused: items.filter(({ reused }) => reused).length,
    running: items.filter(({ phase, health, stoppedAt }) => phase === 'Running' && health !== 'Blocked' && !stoppedAt)
      .length,
    interrupted: items.filter((item) => statusLabel(item) === INTERRUPTED).length,
    blocked: items.filter(({ health }) => health === 'Blocked').length,
    failed: among(items, 'Failed'),
    cancelled: among(items, 'Cancelled'),
  };
  const others = Object.entries(counts).flatMap(([name, amount]) => (amount > 0 ? [`${amount} ${name}`] : []));
  return [`${among(items, 'Succeeded')}/${items.length} items`, ...others].join(', ');
}
