import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { customKinds, type WorkflowObject } from '../../core/api/crds/kinds.ts';
import type { WorkflowStatus } from '../../core/api/crds/schemas.ts';
import { formatKubeTime } from '../../core/api/labels.ts';
import { sleep } from '../../core/clock.ts';
import { sumDebtByStep } from '../../core/feedback/scores.ts';
import { computeFingerprintStats } from '../../core/feedback/track-record.ts';
import { KiB } from '../../core/limits.ts';
import { countSteps, healthLevels, type Health } from '../../core/run/health.ts';
import { getPayloadStart } from '../../core/run/payload.ts';
import type { Cause } from '../../core/run/report.ts';
import { getRunOutput, getStep, getSuggestedBudget, type Run } from '../../core/run/run.ts';
import { getRunStatus, isFinalPhase, summarizeRun, type RunSummary, type StepSummary } from '../../core/run/summary.ts';
import { truncate, truncateBytes } from '../../core/text.ts';
import type { RunDriver } from '../../engine/driver/driver.ts';
import { estimateJsonLength } from '../../engine/driver/memory.ts';
import { ResourceClient } from '../../kube/resource-client.ts';
import { RECONCILE_DONE, requeueAfter, type ReconcileResult } from '../../kube/work-queue.ts';
import { toPublicMessage } from '../notify/events.ts';
import type { LeaderContext } from './context.ts';
import type { RunStorage } from './run-storage.ts';

const MIN_INTERVAL_MS = 500;
/** Each step makes a write costlier. This keeps status writes to about 5% of the time. */
const INTERVAL_MS_PER_STEP = 5;
const SPEC_CHARS_PER_MS = 50;
const MAX_LISTED = 50;
const MAX_WARNINGS = 20;

/** Keeps an open run's status up to date. Computing it is linear in the steps, so that is done only for a write. */
export class RunStatusUpdater {
  readonly writer: StatusWriter;
  /** From the last computation, which may be half a second old. */
  summary?: RunSummary;
  lastComputed?: WorkflowStatus;
  pausedAt?: number;
  parts?: string[];
  workersLaunched = 0;
  readonly #context: LeaderContext;
  readonly #storage: RunStorage;
  /** Cleared by each commit. */
  #computed?: { status: WorkflowStatus; deleteAfter?: string };
  #phase?: RunSummary['phase'];
  #dueAt = 0;

  constructor(context: LeaderContext, storage: RunStorage) {
    this.#context = context;
    this.#storage = storage;
    this.writer = new StatusWriter(context);
  }

  /** Returns true if `update` must be called, and false if an update for an earlier commit is already scheduled. */
  committed(run: Run): boolean {
    const { phase } = getRunStatus(run);
    const needsUpdate = this.#computed !== undefined || phase !== this.#phase;
    [this.#computed, this.#phase] = [undefined, phase];
    return needsUpdate;
  }

  /** Writes the status at once if it is urgent or the phase changed, and otherwise once the interval has passed. */
  async update(driver: RunDriver, workflow: WorkflowObject, urgent: boolean): Promise<ReconcileResult> {
    const { clock } = this.#context;
    const isStale = !this.#computed;
    const ms = this.#dueAt - clock.now();
    if (isStale && ms > 0 && !urgent && this.#phase === this.summary?.phase) return requeueAfter(ms);
    const { status, deleteAfter } =
      this.#computed ?? (await driver.read((run) => (this.#computed = this.#compute(run, workflow))));
    const storage = this.#storage.getStatus(deleteAfter);
    const result = await this.writer.write(workflow, { ...status, storage }, urgent);
    if (isStale) this.#dueAt = clock.now() + MIN_INTERVAL_MS;
    return result;
  }

  /** Writes the status of a run that has no log yet. */
  setPending({ reason, message }: Cause, workflow: WorkflowObject, urgent: boolean): Promise<ReconcileResult> {
    return this.writer.write(workflow, { phase: 'Pending', reason, message }, urgent);
  }

  /** True if the run has ended and the Workflow shows its final status, so that the run can be closed. */
  isFinalIn(workflow: WorkflowObject): boolean {
    const { status, deleteAfter } = this.#computed ?? {};
    if (!isFinalPhase(status?.phase)) return false;
    return isDeepStrictEqual(workflow.status, { ...status, storage: this.#storage.getStatus(deleteAfter) });
  }

  #compute(run: Run, workflow: WorkflowObject): { status: WorkflowStatus; deleteAfter?: string } {
    const { statusOutput } = this.#context;
    const summary = summarizeRun(run);
    this.pausedAt = run.schedulingPause && run.schedulingPausedAt;
    this.summary = summary;
    this.parts = run.pin?.parts;
    this.workersLaunched = run.workersLaunched;
    this.lastComputed = buildWorkflowStatus(run, summary, statusOutput);
    return { status: this.lastComputed, deleteAfter: getDeleteAfter(run, workflow) };
  }
}

/** The API server's request timeout, and so the longest that a write can take to land. */
const MAX_WRITE_DELAY_MS = 60_000;

/**
 * The last status of each run that was closed in the past minute. A Workflow may then still show the final status from
 * before a Retry: the informer may lag, and a write that timed out may land after a later one.
 */
export class ClosedRunStatuses {
  readonly #context: LeaderContext;
  readonly #byUid = new Map<string, WorkflowStatus>();

  constructor(context: LeaderContext) {
    this.#context = context;
  }

  add(uid: string, status: WorkflowStatus): void {
    const { clock, signal } = this.#context;
    this.#byUid.set(uid, status);
    void sleep(clock, MAX_WRITE_DELAY_MS, signal).then(
      () => this.#byUid.get(uid) === status && this.#byUid.delete(uid),
    );
  }

  /** True if the Workflow's status differs from the one that its log gave, so that the log must be read again. */
  contradicts({ metadata, status }: WorkflowObject): boolean {
    const known = this.#byUid.get(metadata.uid);
    const { storage: _storage, ...shown } = status ?? {};
    return known !== undefined && !isDeepStrictEqual(shown, known);
  }
}

/** Writes one Workflow's status, only if it differs. Writes within one phase are rate limited. */
export class StatusWriter {
  readonly #context: LeaderContext;
  /** The last status written, and the resourceVersion that it replaced. */
  #written?: { status: WorkflowStatus; baseVersion: string; nextAt: number };

  constructor(context: LeaderContext) {
    this.#context = context;
  }

  /** Returns the status on the API server, even if the informer doesn't show the last write yet. */
  current({ metadata, status }: WorkflowObject): WorkflowStatus | undefined {
    return this.#written?.baseVersion === metadata.resourceVersion ? this.#written.status : status;
  }

  async write(workflow: WorkflowObject, status: WorkflowStatus, urgent = false): Promise<ReconcileResult> {
    const { api, clock, signal } = this.#context;
    const { namespace, resourceVersion } = workflow.metadata;
    if (isDeepStrictEqual(this.current(workflow), status)) return RECONCILE_DONE;
    const wait = (this.#written?.nextAt ?? 0) - clock.now();
    if (wait > 0 && !urgent && this.#written?.status.phase === status.phase) return requeueAfter(wait);
    await new ResourceClient(api, customKinds.workflows, namespace).setStatus(workflow, status, signal);
    this.#written = { status, baseVersion: resourceVersion, nextAt: clock.now() + getStatusIntervalMs(workflow) };
    return RECONCILE_DONE;
  }
}

/** Each status write validates and stores the whole Workflow, so a fixed interval's cost is quadratic in the steps. */
export function getStatusIntervalMs(workflow: Pick<WorkflowObject, 'spec' | 'statusIntervalMs'>): number {
  const { spec, statusIntervalMs } = workflow;
  if (statusIntervalMs !== undefined) return statusIntervalMs;
  const { steps } = { ...(spec as { steps?: unknown }) };
  const listed = Array.isArray(steps) ? steps.length : 0;
  return Math.max(MIN_INTERVAL_MS, listed * INTERVAL_MS_PER_STEP, estimateJsonLength(spec) / SPEC_CHARS_PER_MS);
}

/** The status is a function of the log alone, so every controller writes the same one. Its size is bounded. */
export function buildWorkflowStatus(run: Run, summary: RunSummary, withOutput: boolean): WorkflowStatus {
  const { phase, reason, steps, waves, usage, budget, startedAt, finishedAt } = summary;
  const output = run.finished && getRunOutput(run);
  const { pin } = run;
  const awaitsInput = ({ id }: StepSummary): number => Number(run.awaitingInput.has(getStep(run, id)));
  const [debts, suggested] = [sumDebtByStep(run), getSuggestedBudget(run)];
  const { done, total } = countSteps(steps);
  const status: WorkflowStatus = {
    phase,
    reason,
    message: capText(toPublicMessage(run, summary, withOutput), 4000),
    progress: `${done}/${total}`,
    health: waves.toSorted(byHealth)[0]?.health,
    startTime: startedAt === undefined ? undefined : formatKubeTime(startedAt),
    completionTime: finishedAt === undefined ? undefined : formatKubeTime(finishedAt),
    conditions: buildConditions(run, withOutput),
    // Without `withOutput`, the status contains no model output except the ids of planned steps.
    output: output && withOutput ? truncateBytes(getPayloadStart(output), KiB) : undefined,
    outputBytes: output && ('text' in output ? Buffer.byteLength(output.text) : output.bytes),
    usage: { ...usage, usd: roundUsd(usage.usd) },
    budget: budget && {
      ...budget.limit,
      chargedUsd: budget.limit.usd && roundUsd(budget.charged.usd),
      chargedTokens: budget.limit.tokens && Math.ceil(budget.charged.tokens),
      suggestedUsd: suggested?.usd,
      suggestedTokens: suggested?.tokens,
    },
    debt: run.tally.debt || undefined,
    template: run.started?.policy?.template,
    waiting: run.awaitingInput.size || undefined,
    waves: keepWorst(waves).map(({ wave, health, steps: waveSteps }) => {
      const counts = countSteps(waveSteps);
      return { wave, health, steps: counts.total, done: counts.done };
    }),
    steps: keepWorst(steps, (a, b) => awaitsInput(b) - awaitsInput(a) || byHealth(a, b)).map((step) => ({
      ...buildStepStatus(run, step, withOutput),
      debt: debts.get(step.id) || undefined,
    })),
    fingerprints: computeFingerprintStats(run),
    warnings: buildWarnings(run, summary.warnings, withOutput),
    catalog: pin && { digest: pin.digest, parts: pin.parts },
  };
  // Drop undefined fields, so that the status compares equal to the API server's copy.
  return JSON.parse(JSON.stringify(status)) as WorkflowStatus;
}

type StepStatus = NonNullable<WorkflowStatus['steps']>[number];

function buildStepStatus(run: Run, step: StepSummary, withOutput: boolean): StepStatus {
  const { id, wave, phase, health, attempts, turns, context, changedFiles, reason } = step;
  return {
    id,
    wave,
    phase,
    health,
    since: formatKubeTime(step.since),
    attempts,
    turns: turns || undefined,
    activity: withOutput ? capText(step.activity, 120) : undefined,
    contextPercent: context === undefined ? undefined : Math.round(context * 100),
    changedFiles,
    continued: step.continued,
    usd: roundUsd(step.usage.usd) || undefined,
    wait: getStep(run, id).wait?.number,
    reason,
    message: capText(toPublicMessage(run, step, withOutput), 400),
  };
}

/** Only the warnings from the run's start are known not to quote a model. */
function buildWarnings({ started }: Run, all: string[], withOutput: boolean): string[] {
  const visible = withOutput ? all : all.filter((warning) => started?.warnings.includes(warning));
  const isComplete = visible.length === all.length && all.length <= MAX_WARNINGS;
  const listed = visible.slice(0, isComplete ? undefined : MAX_WARNINGS - 1).map((text) => capText(text, 500) ?? '');
  return isComplete ? listed : [...listed, `…and ${all.length - listed.length} more, which "skillwave get" shows.`];
}

/** As on a Job, a condition is present only once it is true. */
function buildConditions(run: Run, withOutput: boolean): WorkflowStatus['conditions'] {
  if (!run.finished) return [];
  const { phase, cause, at } = run.finished;
  const type = phase === 'Succeeded' ? 'Complete' : 'Failed';
  const message = capText(toPublicMessage(run, cause, withOutput), 1000) ?? '';
  return [{ type, status: 'True', reason: cause.reason, message, lastTransitionTime: formatKubeTime(at) }];
}

const ttlSchema = z.object({ ttlSecondsAfterFinished: z.int().nonnegative() });

/** When a finished run is to be deleted. The log's spec includes the template's fields, but a rejected run has none. */
function getDeleteAfter({ started, finished }: Run, workflow: WorkflowObject): string | undefined {
  const seconds = ttlSchema.safeParse(started?.spec ?? workflow.spec).data?.ttlSecondsAfterFinished;
  if (!finished || seconds === undefined) return undefined;
  return formatKubeTime((Math.ceil(finished.at / 1000) + seconds) * 1000);
}

/** Keeps the first `MAX_LISTED` items by `order`, in their original order. */
function keepWorst<T extends { health: Health }>(items: T[], order: (a: T, b: T) => number = byHealth): T[] {
  const kept = new Set(items.toSorted(order).slice(0, MAX_LISTED));
  return items.filter((item) => kept.has(item));
}

const byHealth = (a: { health: Health }, b: { health: Health }): number =>
  healthLevels.indexOf(a.health) - healthLevels.indexOf(b.health);

const capText = (text: string | undefined, max: number): string | undefined =>
  text && truncate(text, max).toWellFormed();

/** Removes floating-point noise from a sum. */
const roundUsd = (usd: number | null | undefined): number | undefined =>
  typeof usd === 'number' ? Number(usd.toFixed(9)) : undefined;
