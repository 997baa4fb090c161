import { randomUUID } from 'node:crypto';
import type { Clock } from '../../core/clock.ts';
import type { Command, Commit, RunEvent } from '../../core/run/events.ts';
import { applyEvent, replay } from '../../core/run/replay.ts';
import type { Cause } from '../../core/run/report.ts';
import { getStep, type LiveAttempt, type Run } from '../../core/run/run.ts';
import { failStep } from '../decide/attempts.ts';
import { admitCommand } from '../decide/commands.ts';
import { toDerivationKey, type AttemptId, type Derivation, type ObservedState } from '../decide/context.ts';
import { decide, type Decision, type DecisionAction } from '../decide/decide.ts';
import type { WorkerRefusal } from '../decide/reports.ts';
import { deriveEvents, estimateDerivationBytes, toLogDamagedCause, type DerivationSources } from '../derive/derive.ts';
import { createTimeSlicer } from '../derive/evaluate.ts';
import type { Launcher } from '../launcher.ts';
import { FencedError, LogReader, RunLog, type RunLogOptions } from '../log/log.ts';
import { ResultCache, type RerunSources } from '../reuse/result-cache.ts';
import { StorageFullError, type Store } from '../store.ts';
import { buildAssignment, InputTooLargeError } from './assignment.ts';
import { BlobTransfers } from './blob-transfers.ts';
import { CommitQueue, type CommitQueueItem } from './commit-queue.ts';
import { ControllerMemory, type RunMemory } from './memory.ts';
import type { RateLimiter } from './rate-limiter.ts';
import { createReportHandler, ignoreStreamClose, type ReportHandler } from './report-handler.ts';
import { WorkerRegistry, type WorkerStream } from './worker-registry.ts';

interface RunDriverOptions {
  name: string;
  /** The replayed state of `log`. The driver takes ownership of it. */
  run: Run;
  log: RunLog;
  launcher: Launcher;
  clock: Clock;
  /** Aborting this stops the driver and leaves the workers running. The log must use the same signal. */
  closing: AbortController;
  /** Turns the output of a plan or checkout step into more steps. It is retried if it throws. */
  expand: DerivationSources['expand'];
  lookup?: DerivationSources['lookup'];
  offload?: DerivationSources['offload'];
  /** The rate limiter shared with other runs, and this run's UID in it. */
  rates?: { limiter: RateLimiter; run: string };
  /** Why no step may start, until `setSchedulingPause` changes it. */
  schedulingPause?: Cause;
  memory: RunMemory;
  observer: RunObserver;
}

export interface RunObserver {
  /** The run matches the log only during this call. At other times it may include uncommitted events. */
  committed(run: Run, commit: Commit): void;
  refused?(refusal: WorkerRefusal): void;
  progressed?(step: string, activity: string): void;
}

export interface OpenRunOptions extends Omit<RunDriverOptions, 'run' | 'log' | 'lookup' | 'memory'> {
  store: Store;
  /** Omit it when the run is the only one in its process. */
  memory?: RunMemory;
  /** Required to execute a rerun. */
  reruns?: RerunSources;
  /** A command to commit together with the takeover, before any other decision. */
  command?: Command;
  onRetry: RunLogOptions['onRetry'];
}

/** Replays the run's log, and takes over an unfinished run. If the log is empty, the caller must call `begin`. */
export async function openRun(options: OpenRunOptions): Promise<RunDriver> {
  const { store, clock, closing, onRetry, memory = new ControllerMemory().open('', closing.signal) } = options;
  const isMemoryScarce = (): boolean => memory.isScarce();
  const { signal } = closing;
  const commits = await new LogReader(store, signal).readNew();
  const { length } = commits;
  const run = replay(commits);
  for (const { events } of commits) memory.add(events);
  const log = new RunLog({ store, length, writer: randomUUID(), clock, signal, onRetry, isMemoryScarce });
  const cache = options.reruns && new ResultCache(options.reruns, log, signal);
  const driver = new RunDriver({ ...options, run, log, memory, lookup: cache?.lookup.bind(cache) });
  const takingOver = run.started && !run.finished && driver.begin({ kind: 'LeaderChanged' });
  await Promise.all([takingOver, options.command && driver.command(options.command)]);
  return driver;
}

/**
 * Executes one run. It passes incoming reports and commands to `decide`, commits all resulting events in one write, and
 * only then acts on them. If a write fails permanently, it aborts `closing` with the error.
 */
export class RunDriver {
  readonly #options: RunDriverOptions;
  readonly #run: Run;
  readonly #queue: CommitQueue;
  readonly #registry: WorkerRegistry;
  readonly #observed: ObservedState;
  readonly #timeSliced: DerivationSources['timeSliced'];
  readonly #derived = new Map<string, RunEvent[] | undefined>();
  readonly #transfers = new Map<WorkerStream, BlobTransfers>();
  /** Callbacks to run once a failing run has finished. */
  readonly #failureWaiters: (() => void)[] = [];
  #schedulingPause?: Cause;
  #cancelWake = (): void => {};

  constructor(options: RunDriverOptions) {
    const { run, launcher, clock, closing, rates, schedulingPause } = options;
    this.#options = options;
    this.#run = run;
    this.#timeSliced = createTimeSlicer(clock, closing.signal);
    this.#queue = new CommitQueue(clock, closing, (batch) => this.#commitBatch(batch));
    const assign = (stream: WorkerStream, live: LiveAttempt): void => this.#queue.watch(this.#assign(stream, live));
    this.#registry = new WorkerRegistry({ launcher, onChange: () => this.wake(), assign });
    const { workers, requests } = this.#registry;
    const getOtherRunsCalls: ObservedState['getOtherRunsCalls'] = (key) =>
      rates ? rates.limiter.getOtherRunsCalls(run.ledger, key, clock.now()) : [];
    this.#observed = { workers, requests, derived: this.#derived, getOtherRunsCalls };
    this.#schedulingPause = schedulingPause;
    closing.signal.throwIfAborted();
    rates?.limiter.open(rates.run, run.ledger);
    closing.signal.addEventListener('abort', () => {
      this.#cancelWake();
      this.#registry.disconnectAll();
      for (const transfers of this.#transfers.values()) transfers.close();
      for (const resolve of this.#failureWaiters.splice(0)) resolve();
      rates?.limiter.close(rates.run, run.ledger, clock.now());
      if (closing.signal.reason instanceof FencedError)
        rates?.limiter.markUncertain(rates.run, run.ledger, clock.now());
    });
  }

  /** Whether the log has no records yet. */
  get isEmpty(): boolean {
    return this.#options.log.length === 0;
  }

  /** Commits the first event of a new run, or the LeaderChanged event that takes over an unfinished one. */
  begin(event: RunEvent): Promise<void> {
    return this.#commit(() => [event], event.kind === 'LeaderChanged');
  }

  /** Commits the command. Resolves with the reason it was refused, if it was. */
  async command(command: Command, createdBy?: number): Promise<string | undefined> {
    const reopens = command.action === 'Retry' && this.#run.finished !== undefined;
    const { clock } = this.#options;
    await this.#commit(() => admitCommand(this.#run, command, { now: clock.now(), createdBy }), reopens);
    return this.#run.commands.get(command.id)?.refusal;
  }

  /** Stops steps from starting until this is called with undefined. Running steps continue. */
  setSchedulingPause(cause: Cause | undefined): void {
    if (cause?.message === this.#schedulingPause?.message) return;
    this.#schedulingPause = cause;
    this.#queue.post();
  }

  /**
   * Fails the run unless it has already finished. No new model call starts, and calls in flight are allowed to
   * complete. Resolves once the run has finished or the driver is closed. The run can be retried later.
   */
  fail(cause: Cause): Promise<void> {
    if (this.#run.finished || this.#options.closing.signal.aborted) return Promise.resolve();
    if (!this.#observed.failing) this.#queue.post();
    this.#observed.failing ??= cause;
    return new Promise((resolve) => this.#failureWaiters.push(resolve));
  }

  /** Runs `decide` again, for example when the cause of a scheduling pause may have cleared. */
  wake(): void {
    this.#queue.post();
  }

  /** Calls `reader` at a point when every applied event is committed. */
  read<T>(reader: (run: Run) => T): Promise<T> {
    return this.#queue.afterCommit(() => reader(this.#run));
  }

  /** Attaches a worker's stream. `held` lists the attempts that the worker received on earlier streams. */
  connect(stream: WorkerStream, held: readonly AttemptId[]): ReportHandler {
    if (this.#options.closing.signal.aborted) stream.disconnect();
    const transfers = new BlobTransfers(this.#options, stream);
    this.#transfers.set(stream, transfers);
    transfers.closed.addEventListener('abort', () => this.#transfers.delete(stream));
    const onStorageFull = (why: Cause): void => void this.fail(why);
    const isFailing = (): boolean => this.#observed.failing !== undefined;
    const shared = { ...this.#options, queue: this.#queue, registry: this.#registry };
    return createReportHandler({ ...shared, transfers, onStorageFull, isFailing }, stream, held);
  }

  /** Until a write with `takesOver` is committed, a deposed leader may still be granting model calls in this run. */
  async #commit(events: () => RunEvent[], takesOver: boolean): Promise<void> {
    const { rates, clock, closing } = this.#options;
    if (!takesOver || !rates || closing.signal.aborted) return this.#queue.commit(events);
    rates.limiter.markUncertain(rates.run, this.#run.ledger, clock.now());
    await this.#queue.commit(events);
    if (!closing.signal.aborted) rates.limiter.open(rates.run, this.#run.ledger);
  }

  /** The run's main loop: apply what arrived, decide until nothing more follows, commit it all, and then act. */
  async #commitBatch(batch: CommitQueueItem[]): Promise<void> {
    const { clock, log, memory, observer, closing } = this.#options;
    const commit: Commit = { at: clock.now(), events: [] };
    const apply = (events: RunEvent[]): void => {
      for (const event of events) {
        applyEvent(this.#run, event, commit.at);
        commit.events.push(event);
      }
      memory.add(events);
    };
    const callbacks = batch.map((item) => {
      const { events, after } = item(commit.at);
      apply(events);
      return after;
    });
    let decision: Decision;
    do {
      this.#observed.schedulingPause = this.#schedulingPause ?? memory.findSchedulingPause();
      decision = decide(this.#run, this.#observed, commit.at);
      apply(decision.events);
    } while (decision.events.length > 0);
    if (this.#run.finished) this.#observed.failing = undefined;
    // A finished derivation has now been used, or its step no longer needs it.
    for (const [key, events] of this.#derived) if (events) this.#derived.delete(key);

    if (commit.events.length > 0) await log.append(commit);
    if (closing.signal.aborted) return;

    this.#registry.sync(this.#run, this.#run.suspended !== undefined || this.#observed.failing !== undefined);
    if (this.#run.finished) for (const resolve of this.#failureWaiters.splice(0)) resolve();
    // Let assignments be sent first: a step is waiting for them, and nothing is waiting for the rest.
    if (commit.events.some(({ kind }) => kind === 'Assigned')) await clock.yield();
    if (closing.signal.aborted) return;

    for (const callback of callbacks) callback?.();
    for (const action of decision.actions) this.#act(action);
    this.#cancelWake();
    if (decision.wakeAt !== undefined) this.#cancelWake = clock.after(decision.wakeAt - clock.now(), () => this.wake());
    if (commit.events.length > 0) observer.committed(this.#run, commit);
  }

  #act(action: DecisionAction): void {
    switch (action.kind) {
      case 'launch':
        return this.#registry.launch(this.#run, action.worker, this.#options.clock.now());
      case 'stop':
        return this.#registry.stop(action.worker);
      case 'derive':
        return this.#queue.watch(this.#derive(action));
    }
  }

  async #assign(stream: WorkerStream, live: LiveAttempt): Promise<void> {
    const { name, log } = this.#options;
    const transfers = this.#transfers.get(stream);
    const isLive = (): boolean => this.#run.steps.get(live.step)?.live === live;
    if (!transfers) return;
    try {
      const assignment = await buildAssignment(name, this.#run, live, (payload) => log.readPayload(payload));
      await ignoreStreamClose(transfers, transfers.assign(assignment, isLive));
    } catch (error) {
      const isTooLarge = error instanceof InputTooLargeError;
      const cause: Cause = isTooLarge ? { reason: 'InputTooLarge', message: error.message } : toLogDamagedCause(error);
      await this.#queue.commit(() => (isLive() ? [failStep(getStep(this.#run, live.step), cause)] : []));
    }
  }

  async #derive(derivation: Derivation): Promise<void> {
    const { log, expand, lookup, offload, memory, closing } = this.#options;
    const key = toDerivationKey(derivation);
    this.#derived.set(key, undefined);
    const sources: DerivationSources = {
      read: (payload) => log.readPayload(payload),
      store: (text) => log.storeText(text),
      expand: (source) => log.withRetries(() => expand(source)),
      lookup,
      offload,
      timeSliced: this.#timeSliced,
    };
    try {
      const work = (): Promise<RunEvent[]> => deriveEvents(this.#run, derivation, sources);
      const events = await memory.withBudget(estimateDerivationBytes(this.#run, derivation), closing.signal, work);
      this.#queue.post(() => {
        this.#derived.set(key, events);
        return { events: [] };
      });
    } catch (error) {
      if (!(error instanceof StorageFullError)) throw error;
      // Forget the derivation, so that a retry of the run repeats it.
      await this.fail(error.why);
      this.#derived.delete(key);
      this.#queue.post();
    }
  }
}
