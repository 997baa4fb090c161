import type { WorkflowStatus } from '../../core/api/crds/schemas.ts';
import { sleep, systemClock } from '../../core/clock.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { Commit, EventOfKind } from '../../core/run/events.ts';
import { countSteps } from '../../core/run/health.ts';
import type { Payload } from '../../core/run/payload.ts';
import { replay } from '../../core/run/replay.ts';
import { createEmptyRun, isOverdue, type Run, type StepState } from '../../core/run/run.ts';
import { findOutputStep, isFinalPhase, isWaitingForUser, summarizeRun } from '../../core/run/summary.ts';
import { didYouMean } from '../../core/text.ts';
import { buildDeadlineExceeded } from '../../engine/decide/decide.ts';
import { LogReader } from '../../engine/log/log.ts';
import { isQuestion } from './advice.ts';
import { formatRunCommand } from './next-command.ts';
import { LogForbiddenError, type StoredRun } from './stored-run.ts';
import { showsExecution } from './timeline.ts';
import { findWorstLabel, getStatusLabel, groupWaves, type RunView, type StatusLabel, type StepView } from './view.ts';

const FOLLOW_EVERY_MS = 250;

/** A command that the run accepted. */
export type AppliedCommand = EventOfKind<'CommandReceived'> & { at: number };

/** Reads a run's log. If the user may not read it, `run` stays empty and the view comes from the Workflow's status. */
export class RunReader {
  readonly stored: StoredRun;
  readonly run = createEmptyRun();
  readonly decisions: AppliedCommand[] = [];
  /** Whether the Workflow was gone at the last refresh. */
  isDeleted = false;
  /** Set if the user may not read the log. */
  forbidden?: LogForbiddenError;
  /** Set only with `forbidden`. */
  status?: WorkflowStatus;
  readonly #log: LogReader;
  readonly #signal: AbortSignal;
  #stopCause: Awaited<ReturnType<StoredRun['findStopCause']>>;

  #executedAt?: number;

  constructor(stored: StoredRun, signal: AbortSignal) {
    this.stored = stored;
    this.#log = new LogReader(stored.store, signal);
    this.#signal = signal;
  }

  static async open(stored: StoredRun, signal: AbortSignal): Promise<RunReader> {
    const reader = new RunReader(stored, signal);
    await reader.refresh();
    return reader;
  }

  /** Whether the run can't progress until a user acts. */
  get waits(): boolean {
    return this.status ? buildRunViewFromStatus(this.status).waits : isWaitingForUser(this.run);
  }

  /** Throws, naming the missing role, unless the log could be read. */
  requireLog(): void {
    if (this.forbidden) throw this.forbidden;
  }

  /** Reads and applies the commits since the last refresh, and returns them. */
  async refresh(): Promise<Commit[]> {
    // Checked before the log is read: if the run's process has just exited, its last record is already written.
    const stopCause = await this.stored.findStopCause();
    this.isDeleted = stopCause?.reason === 'Deleted';
    const commits = await this.#readCommits();
    replay(commits, this.run);
    this.#executedAt = commits.findLast(showsExecution)?.at ?? this.#executedAt;
    for (const { at, events } of commits) {
      for (const event of events)
        if (event.kind === 'CommandReceived' && event.refusal === undefined) this.decisions.push({ ...event, at });
    }
    this.#stopCause = this.run.finished || (this.run.started && !stopCause?.final) ? undefined : stopCause;
    return commits;
  }

  /** Yields the new commits after each poll, until the run ends or can't continue. */
  async *follow(): AsyncGenerator<Commit[]> {
    for (;;) {
      yield await this.refresh();
      if (this.run.finished || isFinalPhase(this.status?.phase) || this.#stopCause?.final) return;
      await sleep(systemClock, FOLLOW_EVERY_MS, this.#signal);
      this.#signal.throwIfAborted();
    }
  }

  /** The time of the last commit, if a local run has steps to run but no process. A waiting run needs no process. */
  get stoppedAt(): number | undefined {
    return this.#stopCause?.reason === 'Interrupted' && !this.waits ? this.#executedAt : undefined;
  }

  view(): RunView {
    const view = this.status ? buildRunViewFromStatus(this.status) : buildRunView(this.run, this.stoppedAt);
    if (!this.#stopCause) return view;
    // A waiting local run has no process that would fail it when its timeout passes.
    const isPastTimeout = isOverdue(this.run, systemClock.now());
    if (view.waits && this.#stopCause.reason === 'Interrupted')
      return isPastTimeout ? { ...view, ...buildDeadlineExceeded(this.run).cause, waits: false } : view;
    return { ...view, reason: this.#stopCause.reason, message: this.#stopCause.message, waits: false };
  }

  /** The accepted commands other than feedback, which is shown separately. Oldest first. */
  listDecisions(): AppliedCommand[] {
    return this.decisions.filter(({ action }) => action !== 'Feedback');
  }

  readText(payload: Payload): Promise<string> {
    return this.#log.readPayload(payload);
  }

  async readOptionalText(payload: Payload | undefined): Promise<string | null> {
    return payload ? this.readText(payload) : null;
  }

  getStep(id: string): StepState {
    this.requireLog();
    const state = this.run.steps.get(id);
    if (state) return state;
    const hint = didYouMean(id, this.run.steps.keys());
    const fallback = ` Its steps are shown by: ${formatRunCommand(this.stored, 'get')}`;
    throw InputError.at(`run ${this.stored.name}`, `has no step "${id}".${hint || fallback}`);
  }

  async #readCommits(): Promise<Commit[]> {
    try {
      if (!this.forbidden) return await this.#log.readNew();
    } catch (error) {
      if (!(error instanceof LogForbiddenError)) throw error;
      this.forbidden = error;
    }
    this.status = this.stored.status?.() ?? { phase: 'Pending' };
    return [];
  }
}

/** `stoppedAt` is set for an interrupted run. */
export function buildRunView(run: Run, stoppedAt?: number): RunView {
  const summary = summarizeRun(run);
  const steps = summary.steps.map((step) => markInterrupted(step, stoppedAt));
  const outputStep = findOutputStep(run)?.step.spec.id;
  const waves = groupWaves(steps);
  const waits = isWaitingForUser(run);
  return { ...summary, ...countSteps(steps), steps, waves, outputStep, stoppedAt, waits, partial: false };
}

/** An interrupted run's log still shows steps as running, because no process was left to record that they stopped. */
export function markInterrupted(step: StepView, stoppedAt: number | undefined): StepView {
  if (stoppedAt === undefined || step.phase !== 'Running') return step;
  if (isQuestion(step.reason) || step.reason === 'BudgetSpent') return { ...step, stoppedAt };
  const cause = { reason: 'Interrupted', message: 'the command that ran it has stopped' } as const;
  return { ...step, health: 'Stalled', ...cause, activity: undefined, since: stoppedAt, stoppedAt };
}

export function buildRunViewFromStatus(status: WorkflowStatus): RunView {
  const { phase, reason, message, progress = '0/0', steps = [], waves = [], usage, budget, warnings = [] } = status;
  const [done = 0, total = 0] = progress.split('/').map(Number);
  const parseTime = (text?: string): number | undefined => (text === undefined ? undefined : Date.parse(text));
  const hasRunningStep = steps.some((step) => step.phase === 'Running' && step.health === 'Healthy');
  return {
    phase,
    reason,
    message,
    done,
    total,
    steps: steps.map(({ since, usd, contextPercent, ...step }) => ({
      ...step,
      since: parseTime(since),
      context: contextPercent === undefined ? undefined : contextPercent / 100,
      usage: usd === undefined ? undefined : { usd },
      itemOf: /^(.+):\d+$/.exec(step.id)?.[1],
      continued: step.continued || (step.phase === 'Failed' && phase === 'Succeeded') || undefined,
    })),
    waves: waves.map((wave) => ({ ...wave, label: getWaveLabelFromStatus(wave, steps), total: wave.steps })),
    usage: usage && { usd: null, ...usage },
    budget: budget && {
      limit: { usd: budget.usd, tokens: budget.tokens },
      charged: { usd: budget.chargedUsd ?? 0, tokens: budget.chargedTokens ?? 0 },
    },
    warnings,
    startedAt: parseTime(status.startTime),
    finishedAt: parseTime(status.completionTime),
    waits:
      phase === 'Suspended' ? !hasRunningStep : phase === 'Blocked' && (isQuestion(reason) || reason === 'BudgetSpent'),
    partial: true,
  };
}

/** A status may omit steps, so a wave is labelled Skipped only if all of its steps are listed as skipped. */
function getWaveLabelFromStatus(
  { wave, health, steps: total }: NonNullable<WorkflowStatus['waves']>[number],
  steps: NonNullable<WorkflowStatus['steps']>,
): StatusLabel {
  const worst = steps.filter((step) => step.wave === wave && step.health === health);
  return worst.length >= (health === 'Complete' ? total : 1) ? findWorstLabel(worst.map(getStatusLabel)) : health;
}
