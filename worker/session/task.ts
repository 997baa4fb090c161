import type { Clock } from '../../core/clock.ts';
import type { Environment } from '../../core/environment.ts';
import { messageOf } from '../../core/input/problem.ts';
import { formatBytes, KiB } from '../../core/limits.ts';
import type { Assignment } from '../../core/run/assignment.ts';
import type { PlannedCall } from '../../core/run/policy.ts';
import { STALLED, timeoutCause } from '../../core/run/report.ts';
import type { Cause, TimedCall, Trouble, Vitals } from '../../core/run/report.ts';
import type { Checkpoint, Usage } from '../../core/run/transcript.ts';
import type { Note, Report } from '../../proto/generated/skillwave/v1/worker.ts';
import { MAX_REPORT_BYTES } from '../../proto/transport.ts';
import { Pause, StepFailure } from '../attempt.ts';
import type { Attempt, Permit, Result } from '../attempt.ts';
import { Outbox } from './outbox.ts';
import { Watchdog } from './watchdog.ts';

export interface TaskOptions {
  assignment: Assignment;
  env: Environment;
  clock: Clock;
  isSuspended: () => boolean;
  progress(activity: string): void;
}

type Body = NonNullable<Report['body']>;

/** Leaves room for a report's other fields. */
const MAX_TEXT_BYTES = MAX_REPORT_BYTES - 512 * KiB;

/**
 * A prompt costs nothing to make again, and nobody can read an activity that ends sooner. Both wait this long, so that
 * they neither slow the first request nor hold up a quick result.
 */
const NEWS_WAITS_MS = 100;

/** One reason for all, as making an error for each attempt takes 4% of a shared worker's time. */
const OVER = new Error('the attempt is over');

/** One attempt in a worker: it does the work, and reports each checkpoint and then the outcome. */
export class Task {
  readonly outbox = new Outbox();
  readonly #options: TaskOptions;
  readonly #working = new AbortController();
  /** Rejects when the work is aborted. */
  readonly #aborted: Promise<never>;
  readonly #watchdog: Watchdog;
  readonly #nudged = new Set<() => void>();
  readonly #warnings = new Set<string>();
  #warningsSent = 0;
  #calls: TimedCall[] = [];
  #vitals: Vitals = {};
  #stall?: Cause;
  #trouble?: Trouble;
  #over = false;
  #readOutput?: () => string;
  #cancelTimeout = (): void => {};
  #cancelFlush = (): void => {};
  #cancelProgress = (): void => {};

  constructor(options: TaskOptions) {
    const { assignment, clock } = options;
    const { signal } = this.#working;
    const last = assignment.failures.at(-1);
    this.#options = options;
    this.#aborted = new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
    this.#aborted.catch(() => {});
    this.#watchdog = new Watchdog({
      clock,
      stallTimeoutMs: assignment.step.stallTimeoutMs,
      stalled: last?.reason === STALLED ? last : undefined,
      lasting: (value) => this.#note({ $case: 'activity', value }),
      changed: (stall) => this.#stalled(stall),
      giveUp: (stall) => this.#abortWith(stall),
    });
    // The controller enforces every timeout, but it does not have what a script has printed.
    const { work, timeoutMs } = assignment.step;
    if (work.kind === 'script')
      this.#cancelTimeout = clock.after(timeoutMs, () => this.#abortWith(timeoutCause(timeoutMs)));
  }

  /** Resolves once the outcome is acknowledged; never, if the task is stopped first. */
  async run(perform: (attempt: Attempt) => Promise<Result>): Promise<void> {
    const outcome = await Promise.race([perform(this.#attempt()), this.#aborted])
      .then(resultOf)
      .catch(endOf);
    const acknowledged = this.#report(outcome);
    this.stop();
    await acknowledged;
  }

  /** Aborts the work, and reports nothing more. */
  stop(): void {
    this.#over = true;
    this.#cancelTimeout();
    this.#cancelFlush();
    this.#cancelProgress();
    this.#watchdog.stop();
    this.#working.abort(OVER);
  }

  #abortWith({ reason, message }: Cause): void {
    const output = this.#readOutput?.();
    this.#working.abort(new StepFailure({ reason, message, retryable: true, ...(output && { output }) }));
  }

  #attempt(): Attempt {
    const { assignment, env, clock } = this.#options;
    const watchdog = this.#watchdog;
    const waiting = (activity: string): void => {
      if (!watchdog.doing(activity)) return;
      this.#cancelProgress();
      this.#cancelProgress = clock.after(NEWS_WAITS_MS, () => this.#options.progress(activity));
    };
    return {
      assignment,
      env,
      signal: this.#working.signal,
      checkpoint: (checkpoint, usage) => this.#checkpoint(checkpoint, usage),
      permit: (call) => this.#permit(call),
      waiting,
      progress(activity) {
        waiting(activity);
        watchdog.progress();
      },
      excuse: (wait) => watchdog.excuse(wait),
      onNudge: (listener) => {
        this.#nudged.add(listener);
        return () => void this.#nudged.delete(listener);
      },
      keepOutput: (read) => {
        this.#readOutput = read;
        return () => void (this.#readOutput = undefined);
      },
      trouble: (trouble) => {
        if (trouble?.health === this.#trouble?.health && trouble?.message === this.#trouble?.message) return;
        this.#trouble = trouble;
        this.#tellHealth();
      },
      observe: (vitals) => void Object.assign(this.#vitals, vitals),
      timed: (call) => void this.#calls.push(call),
      warn: (message) => void this.#warnings.add(message),
    };
  }

  #checkpoint(checkpoint: Checkpoint, usage: Usage | undefined): Promise<void> {
    const json = JSON.stringify(checkpoint);
    checkSize(json);
    if (usage) this.#watchdog.progress();
    this.#watchdog.rest();
    const value = { json, usage, ...this.#vitals };
    this.#vitals = {};
    const onlyPrompt = checkpoint.prompt !== undefined && checkpoint.messages.length === 0 && !usage;
    if (onlyPrompt) this.#cancelFlush = this.#options.clock.after(NEWS_WAITS_MS, () => this.outbox.flush());
    return this.#committed({ $case: 'checkpoint', value }, onlyPrompt);
  }

  /** Without a budget or a rate limit there is nothing to reserve, and the call costs no write. */
  async #permit({ tokens, usd, limit }: PlannedCall): Promise<Permit> {
    const { assignment, isSuspended } = this.#options;
    this.#working.signal.throwIfAborted();
    if (isSuspended()) throw new Pause('Suspended', 'the run is suspended');
    if (!assignment.budgeted && !limit) return { unspent: () => {} };
    this.#watchdog.rest();
    await this.#committed({ $case: 'reservation', value: { tokens, usd, limit } });
    return { unspent: () => this.#note({ $case: 'unspent', value: true }) };
  }

  #stalled(stall: Cause | undefined): void {
    this.#stall = stall;
    if (!this.#trouble) this.#tellHealth();
    for (const listener of stall ? [...this.#nudged] : []) listener();
  }

  #tellHealth(): void {
    const value = this.#trouble ?? this.#stall;
    const $case = this.#trouble?.health === 'Concern' ? 'concern' : 'stalled';
    this.#note(value ? { $case, value } : { $case: 'healthy', value: true });
  }

  #note(news: Note['news']): void {
    void this.#report({ $case: 'note', value: { news } });
  }

  #committed(body: Body, canWait = false): Promise<void> {
    const committed = this.#watchdog.excuse(Promise.race([this.#report(body, canWait), this.#aborted]));
    committed.catch(() => {});
    return committed;
  }

  #report(body: Body, canWait = false): Promise<void> {
    if (this.#over) return new Promise(() => {});
    const { step, attempt } = this.#options.assignment;
    const report = { step: step.spec.id, attempt, body, warnings: [], calls: [] };
    if (body.$case === 'note' || body.$case === 'reservation') return this.outbox.add(report);
    const warnings = [...this.#warnings].slice(this.#warningsSent);
    this.#warningsSent = this.#warnings.size;
    return this.outbox.add({ ...report, warnings, calls: this.#calls.splice(0) }, canWait);
  }
}

function resultOf(result: Result): Body {
  checkSize(result.output, result.changes);
  checkSize(result.snapshot ?? '');
  return {
    $case: 'result',
    value: { skills: undefined, concern: undefined, ...result, services: result.services ?? {} },
  };
}

function endOf(error: unknown): Body {
  if (error instanceof Pause) {
    return { $case: 'pause', value: { question: error.reason === 'AwaitingAnswer' ? error.message : undefined } };
  }
  const crash = { reason: 'WorkerCrashed', message: messageOf(error), retryable: true };
  return { $case: 'failure', value: error instanceof StepFailure ? error.failure : crash };
}

function checkSize(text: string, changes = ''): void {
  const bytes = Buffer.byteLength(text) + Buffer.byteLength(changes);
  if (bytes <= MAX_TEXT_BYTES) return;
  throw StepFailure.lasting(
    'TurnTooLarge',
    `one turn holds ${formatBytes(bytes)}, and the limit is ${formatBytes(MAX_TEXT_BYTES)}. Give the step fewer or shorter dependencies, or have it change fewer files.`,
  );
}
