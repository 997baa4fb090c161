import type { Clock } from '../../core/clock.ts';
import type { Command, Commit, Entry } from '../../core/run/entry.ts';
import { apply } from '../../core/run/fold.ts';
import type { Cause } from '../../core/run/report.ts';
import type { LiveAttempt, Run } from '../../core/run/run.ts';
import { admitCommand } from '../engine/commands.ts';
import { decide } from '../engine/decide.ts';
import { derivationKey } from '../engine/decision.ts';
import type { Action, AttemptId, Decision, Derivation, Facts, Refusal } from '../engine/decision.ts';
import type { Launcher } from '../launcher/launcher.ts';
import { FencedError } from '../store/log.ts';
import type { Log } from '../store/log.ts';
import { NoRoomError } from '../store/store.ts';
import { brief, TooMuchInput } from './brief.ts';
import { Crew } from './crew.ts';
import { damage, derive, memoryFor } from './derive.ts';
import type { Sources } from './derive.ts';
import { Inbox } from './inbox.ts';
import type { Arrival } from './inbox.ts';
import { openLine, untilClosed } from './line.ts';
import type { RunMemory } from './memory.ts';
import { paced } from './pace.ts';
import type { Line, Peer } from './peer.ts';
import type { RateBook } from './rates.ts';
import { Transfers } from './transfers.ts';

export interface DriverOptions {
  name: string;
  /** The fold of what `log` holds. The driver owns it from here on. */
  run: Run;
  log: Log;
  launcher: Launcher;
  clock: Clock;
  /** The log's signal is this one's. Aborting it ends the driver, and leaves the workers running. */
  closing: AbortController;
  /** Turns the output of a plan or a checkout into steps. It is tried again if it throws. */
  expand: Sources['expand'];
  recall?: Sources['recall'];
  offload?: Sources['offload'];
  /** Where rate limits are shared with other runs, and this run's UID there. */
  rates?: { book: RateBook; run: string };
  /** Why no step may start, until `hold` says otherwise. */
  hold?: Cause;
  memory: RunMemory;
  observer: Observer;
}

export interface Observer {
  /** The run is as the log has it only during this call; at other times it may be ahead. */
  committed(run: Run, commit: Commit): void;
  refused?(refusal: Refusal): void;
  progressed?(step: string, activity: string): void;
}

/**
 * Carries one run: it puts what arrives to the engine, commits all that follows in one write, and only then acts.
 * If a write fails for good, `closing` is aborted with the error.
 */
export class Driver {
  readonly #options: DriverOptions;
  readonly #run: Run;
  readonly #inbox: Inbox;
  readonly #crew: Crew;
  readonly #facts: Facts;
  readonly #inTurn: Sources['inTurn'];
  readonly #derived = new Map<string, Entry[] | undefined>();
  readonly #transfers = new Map<Peer, Transfers>();
  /** Told once the run that is failing has ended. */
  readonly #whenFailed: (() => void)[] = [];
  #hold?: Cause;
  #cancelWake = (): void => {};

  constructor(options: DriverOptions) {
    const { run, launcher, clock, closing, rates, hold } = options;
    this.#options = options;
    this.#run = run;
    this.#inTurn = paced(clock, closing.signal);
    this.#inbox = new Inbox(clock, closing, (arrivals) => this.#turn(arrivals));
    this.#crew = new Crew({
      launcher,
      changed: () => this.#inbox.post(),
      assign: (peer, live) => this.#inbox.watch(this.#assign(peer, live)),
    });
    const { workers, requests } = this.#crew;
    const othersCalls: Facts['othersCalls'] = (key) =>
      rates ? rates.book.callsBeside(run.ledger, key, clock.now()) : [];
    this.#facts = { workers, requests, derived: this.#derived, othersCalls };
    this.#hold = hold;
    closing.signal.throwIfAborted();
    rates?.book.open(rates.run, run.ledger);
    closing.signal.addEventListener('abort', () => {
      this.#cancelWake();
      this.#crew.dropStreams();
      for (const transfers of this.#transfers.values()) transfers.close();
      for (const tell of this.#whenFailed.splice(0)) tell();
      rates?.book.close(rates.run, run.ledger, clock.now());
      if (closing.signal.reason instanceof FencedError) rates?.book.doubt(rates.run, run.ledger, clock.now());
    });
  }

  /** Whether the log has no record yet. */
  get isEmpty(): boolean {
    return this.#options.log.length === 0;
  }

  /** Commits the first entry of a new run, or this controller's takeover of an unfinished one. */
  begin(entry: Entry): Promise<void> {
    return this.#commit(() => [entry], entry.kind === 'TookOver');
  }

  /** Resolves, once the command is committed, with the reason why it had no effect, if any. */
  async command(command: Command, createdBy?: number): Promise<string | undefined> {
    const revives = command.action === 'Retry' && this.#run.finished !== undefined;
    const { clock } = this.#options;
    await this.#commit(() => admitCommand(this.#run, command, { now: clock.now(), createdBy }), revives);
    return this.#run.commands.get(command.id)?.refusal;
  }

  /** No step starts, for a cause outside the run, until this is called without one. Those at work go on. */
  hold(cause: Cause | undefined): void {
    if (cause?.message === this.#hold?.message) return;
    this.#hold = cause;
    this.#inbox.post();
  }

  /**
   * Ends the run as failed, unless it has ended. No model call starts, and those in flight are waited for.
   * It resolves once the run has ended or is closed. A retry can take it up again.
   */
  fail(cause: Cause): Promise<void> {
    if (this.#run.finished || this.#options.closing.signal.aborted) return Promise.resolve();
    if (!this.#facts.failing) this.#inbox.post();
    this.#facts.failing ??= cause;
    return new Promise((resolve) => this.#whenFailed.push(resolve));
  }

  /** Has the run decide again, as when the cause of a hold may have passed. */
  wake(): void {
    this.#inbox.post();
  }

  /** Reads the run at a moment when all of it is committed. */
  read<T>(reader: (run: Run) => T): Promise<T> {
    return this.#inbox.afterCommit(() => reader(this.#run));
  }

  /** `held` are the attempts that the worker has from earlier streams. */
  connect(peer: Peer, held: readonly AttemptId[]): Line {
    if (this.#options.closing.signal.aborted) peer.drop();
    const transfers = new Transfers(this.#options, peer);
    this.#transfers.set(peer, transfers);
    transfers.closed.addEventListener('abort', () => this.#transfers.delete(peer));
    const noRoom = (why: Cause): void => void this.fail(why);
    const isFailing = (): boolean => this.#facts.failing !== undefined;
    const exchange = { ...this.#options, inbox: this.#inbox, crew: this.#crew, transfers, noRoom, isFailing };
    return openLine(exchange, peer, held);
  }

  /** Until the write that `takesOver` has landed, a deposed leader may be granting calls in this run. */
  async #commit(entries: () => Entry[], takesOver: boolean): Promise<void> {
    const { rates, clock, closing } = this.#options;
    if (!takesOver || !rates || closing.signal.aborted) return this.#inbox.commit(entries);
    rates.book.doubt(rates.run, this.#run.ledger, clock.now());
    await this.#inbox.commit(entries);
    if (!closing.signal.aborted) rates.book.open(rates.run, this.#run.ledger);
  }

  async #turn(arrivals: Arrival[]): Promise<void> {
    const { clock, log, memory, observer, closing } = this.#options;
    const commit: Commit = { at: clock.now(), entries: [] };
    const take = (entries: Entry[]): void => {
      for (const entry of entries) {
        apply(this.#run, entry, commit.at);
        commit.entries.push(entry);
      }
      memory.add(entries);
    };
    const answers = arrivals.map((arrival) => {
      const { entries, after } = arrival(commit.at);
      take(entries);
      return after;
    });
    let decision: Decision;
    do {
      this.#facts.hold = this.#hold ?? memory.hold();
      decision = decide(this.#run, this.#facts, commit.at);
      take(decision.entries);
    } while (decision.entries.length > 0);
    if (this.#run.finished) this.#facts.failing = undefined;
    // What was derived is used, or its step no longer waits for it.
    for (const [key, entries] of this.#derived) if (entries) this.#derived.delete(key);

    if (commit.entries.length > 0) await log.append(commit);
    if (closing.signal.aborted) return;

    this.#crew.tell(this.#run, this.#run.suspended !== undefined || this.#facts.failing !== undefined);
    if (this.#run.finished) for (const tell of this.#whenFailed.splice(0)) tell();
    // A step waits for its assignment, and nothing waits for the rest, so the assignment leaves first.
    if (commit.entries.some(({ kind }) => kind === 'Assigned')) await clock.yield();
    if (closing.signal.aborted) return;

    for (const answer of answers) answer?.();
    for (const action of decision.actions) this.#act(action);
    this.#cancelWake();
    if (decision.wakeAt !== undefined)
      this.#cancelWake = clock.after(decision.wakeAt - clock.now(), () => this.#inbox.post());
    if (commit.entries.length > 0) observer.committed(this.#run, commit);
  }

  #act(action: Action): void {
    switch (action.kind) {
      case 'launch':
        return this.#crew.launch(this.#run, action.worker, this.#options.clock.now());
      case 'stop':
        return this.#crew.stop(action.worker);
      case 'derive':
        return this.#inbox.watch(this.#derive(action));
    }
  }

  async #assign(peer: Peer, live: LiveAttempt): Promise<void> {
    const { name, log } = this.#options;
    const transfers = this.#transfers.get(peer);
    const isLive = (): boolean => this.#run.steps.get(live.step)?.live === live;
    if (!transfers) return;
    try {
      const found = await brief(name, this.#run, live, (body) => log.readBody(body));
      await untilClosed(transfers, transfers.assign(found, isLive));
    } catch (error) {
      const cause = error instanceof TooMuchInput ? { reason: 'InputTooLarge', message: error.message } : damage(error);
      const failure = { ...cause, retryable: false };
      const failed = { kind: 'Failed', step: live.step, attempt: live.number, failure, lost: false } as const;
      await this.#inbox.commit(() => (isLive() ? [{ ...failed, warnings: [] }] : []));
    }
  }

  async #derive(derivation: Derivation): Promise<void> {
    const { log, expand, recall, offload, memory, closing } = this.#options;
    const key = derivationKey(derivation);
    this.#derived.set(key, undefined);
    const sources: Sources = {
      read: (body) => log.readBody(body),
      store: (text) => log.storeBody(text),
      expand: (source) => log.persist(() => expand(source)),
      recall,
      offload,
      inTurn: this.#inTurn,
    };
    try {
      const work = (): Promise<Entry[]> => derive(this.#run, derivation, sources);
      const entries = await memory.withRoom(memoryFor(this.#run, derivation), closing.signal, work);
      this.#inbox.post(() => {
        this.#derived.set(key, entries);
        return { entries: [] };
      });
    } catch (error) {
      if (!(error instanceof NoRoomError)) throw error;
      // A retry derives it again.
      await this.fail(error.why);
      this.#derived.delete(key);
      this.#inbox.post();
    }
  }
}
