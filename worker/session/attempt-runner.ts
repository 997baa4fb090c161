import { getKindInfo } from '../../core/api/step-kinds.ts';
import { sleep, type Clock } from '../../core/clock.ts';
import type { Environment } from '../../core/environment.ts';
import { formatBytes, KiB } from '../../core/limits.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import type { Assignment } from '../../core/run/assignment.ts';
import { buildTimeoutCause } from '../../core/run/report.ts';
import type { Cause, PlannedCall, StepProblem, StepStats, TimedCall } from '../../core/run/report.ts';
import type { Checkpoint, ModelUsage } from '../../core/run/transcript.ts';
import type { Note, Report } from '../../proto/generated/skillwave/v1/worker.ts';
import { MAX_REPORT_BYTES } from '../../proto/transport.ts';
import { StepFailure, StepPause } from '../attempt/attempt.ts';
import type { Attempt, ExecuteAttempt, ModelCallPermit, StepResult } from '../attempt/attempt.ts';
import { ReportOutbox } from './outbox.ts';
import { StallWatchdog } from './watchdog.ts';

interface AttemptRunnerOptions {
  assignment: Assignment;
  env: Environment;
  clock: Clock;
  isSuspended: () => boolean;
  progress(activity: string): void;
}

type Body = NonNullable<Report['body']>;

/** Leaves space for a report's other fields. */
const MAX_TEXT_BYTES = MAX_REPORT_BYTES - 512 * KiB;

/**
 * Prompts and activity updates are delayed this long, so they don't slow the first model request or a quick result. A
 * lost prompt is cheap to compose again, and a shorter activity ends before anyone can read it.
 */
const SEND_DELAY_MS = 100;

/** Enough time for the kubelet to report that a container has terminated. */
const KUBELET_GRACE_MS = 10_000;

/** A shared abort reason. Creating an Error for each attempt took 4% of a shared worker's time. */
const ATTEMPT_ENDED = new Error('the attempt has ended');

/** Runs one attempt in a worker, and reports its checkpoints and its outcome. */
export class AttemptRunner {
  readonly outbox = new ReportOutbox();
  readonly #options: AttemptRunnerOptions;
  readonly #working = new AbortController();
  /** Rejects when the work is aborted. */
  readonly #aborted: Promise<never>;
  readonly #watchdog: StallWatchdog;
  readonly #stallListeners = new Set<() => void>();
  readonly #warnings = new Set<string>();
  #warningsSent = 0;
  #calls: TimedCall[] = [];
  #stats: StepStats = {};
  #stall?: Cause;
  #problem?: StepProblem;
  #ended = false;
  #readOutput?: () => string;
  #cancelTimeout = (): void => {};
  #cancelFlush = (): void => {};
  #cancelProgress = (): void => {};

  constructor(options: AttemptRunnerOptions) {
    const { assignment, clock } = options;
    const { signal } = this.#working;
    const last = assignment.failures.at(-1);
    this.#options = options;
    this.#aborted = new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
    this.#aborted.catch(() => {});
    this.#watchdog = new StallWatchdog({
      clock,
      stallTimeoutMs: assignment.step.stallTimeoutMs,
      stalled: last?.reason === 'Stalled' ? last : undefined,
      onLongActivity: (value) => this.#reportUpdate({ $case: 'activity', value }),
      onStallChange: (stall) => this.#onStallChange(stall),
      onTimeout: (stall) => this.#abortWith(stall),
    });
    // The controller enforces all timeouts, but only the worker can include a script's output in the failure.
    const { timeoutMs } = assignment.step;
    if (getKindInfo(assignment.step).runsScript)
      this.#cancelTimeout = clock.after(timeoutMs, () => this.#abortWith(buildTimeoutCause(timeoutMs)));
  }

  /** Resolves once the outcome is acknowledged. Never resolves if the runner is stopped first. */
  async run(execute: ExecuteAttempt): Promise<void> {
    const ended = Promise.race([execute(this.#createAttempt()), this.#aborted]);
    const acknowledged = this.#report(await ended.then(toResultBody).catch(toErrorBody));
    this.stop();
    await acknowledged;
  }

  /** Aborts the step and stops reporting. */
  stop(): void {
    this.#ended = true;
    this.#cancelTimeout();
    this.#cancelFlush();
    this.#cancelProgress();
    this.#watchdog.stop();
    this.#working.abort(ATTEMPT_ENDED);
  }

  #abortWith({ reason, message }: Cause): void {
    const output = this.#readOutput?.();
    this.#working.abort(new StepFailure({ reason, message, retryable: true, ...(output && { output }) }));
  }

  #createAttempt(): Attempt {
    const { assignment, env, clock } = this.#options;
    const watchdog = this.#watchdog;
    const setActivity = (activity: string): void => {
      if (!watchdog.setActivity(activity)) return;
      this.#cancelProgress();
      this.#cancelProgress = clock.after(SEND_DELAY_MS, () => this.#options.progress(activity));
    };
    return {
      assignment,
      env,
      signal: this.#working.signal,
      checkpoint: (checkpoint, usage) => this.#checkpoint(checkpoint, usage),
      requestPermit: (call) => this.#requestPermit(call),
      setActivity,
      progress(activity) {
        setActivity(activity);
        watchdog.progress();
      },
      withoutStallTimeout: (wait) => watchdog.pauseDuring(wait),
      onStall: (listener) => {
        this.#stallListeners.add(listener);
        return () => void this.#stallListeners.delete(listener);
      },
      setOutputReader: (read) => {
        this.#readOutput = read;
        return () => void (this.#readOutput = undefined);
      },
      setHealth: (problem) => {
        if (problem?.health === this.#problem?.health && problem?.message === this.#problem?.message) return;
        this.#problem = problem;
        this.#reportHealth();
      },
      recordStats: (stats) => void Object.assign(this.#stats, stats),
      recordCall: (call) => void this.#calls.push(call),
      warn: (message) => void this.#warnings.add(message),
    };
  }

  #checkpoint(checkpoint: Checkpoint, usage: ModelUsage | undefined): Promise<void> {
    const json = JSON.stringify(checkpoint);
    checkSize(json);
    if (usage) this.#watchdog.progress();
    this.#watchdog.clearActivity();
    const value = { json, usage, ...this.#stats };
    this.#stats = {};
    const onlyPrompt = checkpoint.prompt !== undefined && checkpoint.messages.length === 0 && !usage;
    if (onlyPrompt) this.#cancelFlush = this.#options.clock.after(SEND_DELAY_MS, () => this.outbox.flush());
    return this.#reportAndWait({ $case: 'checkpoint', value }, onlyPrompt);
  }

  /** Without a budget or a rate limit there is nothing to reserve, so the call needs no write. */
  async #requestPermit({ tokens, usd, limit }: PlannedCall): Promise<ModelCallPermit> {
    const { assignment, isSuspended } = this.#options;
    this.#working.signal.throwIfAborted();
    if (isSuspended()) throw new StepPause('Suspended', 'the run is suspended');
    if (!assignment.budgeted && !limit) return { refund: () => {} };
    this.#watchdog.clearActivity();
    await this.#reportAndWait({ $case: 'reservation', value: { tokens, usd, limit } });
    return { refund: () => this.#reportUpdate({ $case: 'unspent', value: true }) };
  }

  #onStallChange(stall: Cause | undefined): void {
    this.#stall = stall;
    if (!this.#problem) this.#reportHealth();
    for (const listener of stall ? [...this.#stallListeners] : []) listener();
  }

  #reportHealth(): void {
    const value = this.#problem ?? this.#stall;
    const $case = this.#problem?.health === 'Concern' ? 'concern' : 'stalled';
    this.#reportUpdate(value ? { $case, value } : { $case: 'healthy', value: true });
  }

  #reportUpdate(update: Note['update']): void {
    void this.#report({ $case: 'note', value: { update } });
  }

  #reportAndWait(body: Body, canWait = false): Promise<void> {
    const committed = this.#watchdog.pauseDuring(Promise.race([this.#report(body, canWait), this.#aborted]));
    committed.catch(() => {});
    return committed;
  }

  #report(body: Body, canWait = false): Promise<void> {
    if (this.#ended) return new Promise(() => {});
    const { step, attempt } = this.#options.assignment;
    const report = { step: step.spec.id, attempt, body, warnings: [], calls: [] };
    if (body.$case === 'note' || body.$case === 'reservation') return this.outbox.add(report);
    const warnings = [...this.#warnings].slice(this.#warningsSent);
    this.#warningsSent = this.#warnings.size;
    return this.outbox.add({ ...report, warnings, calls: this.#calls.splice(0) }, canWait);
  }
}

function toResultBody(result: StepResult): Body {
  checkSize(result.output, result.changes);
  checkSize(result.snapshot ?? '');
  const { skills, concern, services = {} } = result;
  return { $case: 'result', value: { ...result, skills, concern, services } };
}

function toErrorBody(error: unknown): Body {
  if (error instanceof StepPause) {
    return { $case: 'pause', value: { question: error.reason === 'AwaitingAnswer' ? error.message : undefined } };
  }
  const crash = { reason: 'WorkerCrashed', message: getErrorMessage(error), retryable: true };
  return { $case: 'failure', value: error instanceof StepFailure ? error.failure : crash };
}

function checkSize(text: string, changes = ''): void {
  const bytes = Buffer.byteLength(text) + Buffer.byteLength(changes);
  if (bytes <= MAX_TEXT_BYTES) return;
  const message = `one turn holds ${formatBytes(bytes)}, and the limit is ${formatBytes(MAX_TEXT_BYTES)}. Give the step fewer or shorter dependencies, or have it change fewer files.`;
  throw StepFailure.permanent('TurnTooLarge', message);
}

/**
 * Only the kubelet knows why a tool container terminated, such as an OOM kill, or an eviction, which costs no retry. So
 * a worker in a pod delays that failure, and the controller usually dismisses it before it is reported.
 */
export function deferringToKubelet(execute: ExecuteAttempt, clock: Clock): ExecuteAttempt {
  return async (attempt) => {
    try {
      return await execute(attempt);
    } catch (error) {
      const isLost = error instanceof StepFailure && error.failure.reason === 'ToolRunnerLost';
      if (isLost) await sleep(clock, KUBELET_GRACE_MS, attempt.signal);
      throw error;
    }
  };
}
