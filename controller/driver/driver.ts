import { setMaxListeners } from 'node:events';
import type { Pin } from '../../core/catalog/pin.ts';
import type { Clock } from '../../core/clock.ts';
import type { Cause, Commit, Entry, EntryOf } from '../../core/run/entry.ts';
import { apply } from '../../core/run/fold.ts';
import { stepOf } from '../../core/run/run.ts';
import type { Run } from '../../core/run/run.ts';
import type { Step } from '../../core/workflow/step.ts';
import { admitCommand, admitHello, admitReport, refusalOf, withinLimits } from '../engine/admit.ts';
import { decide } from '../engine/decide.ts';
import type { Action, Command, Decision, Expansion, Refusal, Report, Verdict } from '../engine/decision.ts';
import type { Launcher } from '../launcher/launcher.ts';
import type { Log } from '../store/log.ts';
import { LastingStoreError } from '../store/store.ts';
import { brief } from './brief.ts';
import { Crew } from './crew.ts';
import type { Line, Peer } from './peer.ts';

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
  expand: (source: ExpansionSource) => Promise<Expansion>;
  observer: Observer;
}

export interface ExpansionSource {
  spec: EntryOf<'Started'>['spec'];
  pin: Pin;
  step: Step;
  output: string;
}

export interface Observer {
  /** The run is as the log has it only during this call; at other times it may be ahead. */
  committed(run: Run, commit: Commit): void;
  refused?(refusal: Refusal): void;
  progressed?(step: string, activity: string): void;
}

/** Something that arrived. It gives its entries, and what to do once they are committed. */
type Arrival = (now: number) => { entries: Entry[]; after?: (() => void) | undefined };

/**
 * Carries one run: it puts what arrives to the engine, commits all that follows in one write, and only then acts.
 * What arrives during a write shares the next one. If a write fails for good, `closing` is aborted with the error.
 */
export class Driver {
  readonly #options: DriverOptions;
  readonly #run: Run;
  readonly #crew: Crew;
  readonly #expansions = new Map<string, Expansion | undefined>();
  readonly #inbox: Arrival[] = [];
  #busy = false;
  #cancelWake = (): void => {};

  constructor(options: DriverOptions) {
    this.#options = options;
    this.#run = options.run;
    this.#crew = new Crew(options.launcher, () => this.#post());
    setMaxListeners(0, options.closing.signal);
    options.closing.signal.addEventListener('abort', () => {
      this.#cancelWake();
      this.#crew.dropStreams();
    });
  }

  /** Whether the log has no record yet. */
  get isEmpty(): boolean {
    return this.#options.log.length === 0;
  }

  /** Commits the first entry of a new run, or this controller's takeover of an unfinished one. */
  begin(entry: Entry): Promise<void> {
    return this.#commit(() => [entry]);
  }

  /** Resolves, once the command is committed, with the reason why it had no effect, if any. */
  async command(command: Command): Promise<string | undefined> {
    await this.#commit(() => admitCommand(this.#run, command));
    return this.#run.commands.get(command.id)?.refusal;
  }

  /** Reads the run at a moment when all of it is committed. */
  read<T>(reader: (run: Run) => T): Promise<T> {
    return this.#await((resolve) => () => ({ entries: [], after: () => resolve(reader(this.#run)) }));
  }

  /** `assigned` says that the worker holds its assignment from an earlier stream. */
  connect(peer: Peer, assigned: boolean): Line {
    if (this.#options.closing.signal.aborted) peer.drop();
    this.#crew.opened(peer);
    this.#post((now) => {
      const verdict = admitHello(this.#run, peer);
      if ('entries' in verdict) this.#crew.attach(peer, assigned ? now : undefined);
      return this.#answer(peer, verdict, () => assigned || this.#background(this.#assign(peer)));
    });
    // A body is stored before its report is judged, and a later report must not pass it meanwhile.
    let order: Promise<void> = this.read(() => undefined);
    const inOrder = (step: () => Promise<void> | void): void => this.#background((order = order.then(step)));
    this.#background(order);
    return {
      report: (report) => inOrder(() => this.#receive(peer, withinLimits(report))),
      progress: (activity) => {
        const live = this.#run.live.get(peer.worker);
        if (live) this.#options.observer.progressed?.(live.step, activity);
      },
      close: () =>
        inOrder(() => {
          this.#crew.closed(peer, this.#options.clock.now());
          this.#post();
        }),
    };
  }

  async #assign(peer: Peer): Promise<void> {
    const { name, log } = this.#options;
    const live = this.#run.live.get(peer.worker);
    try {
      if (live) peer.assign(await brief(name, this.#run, live, (body) => log.readBody(body)));
    } catch (error) {
      this.#crew.sighted(peer.worker, { state: 'crashed', cause: damage(error), retryable: false });
    }
  }

  async #receive(peer: Peer, report: Report<string>): Promise<void> {
    const refusal = refusalOf(this.#run, peer, report);
    if (refusal) return this.#post(() => this.#answer(peer, { refusal }));
    const stored = await storeContent(report.content, this.#options.log);
    this.#post((now) =>
      this.#answer(peer, admitReport(this.#run, peer, { ...report, content: stored }, now), () =>
        peer.acknowledge(report),
      ),
    );
  }

  #answer(peer: Peer, verdict: Verdict, accepted?: () => unknown): ReturnType<Arrival> {
    if ('entries' in verdict) return { entries: verdict.entries, after: accepted };
    const after = (): void => {
      this.#options.observer.refused?.(verdict.refusal);
      if (verdict.refusal !== 'OutOfOrder' && verdict.refusal !== 'UnknownWorker') return peer.dismiss(verdict.refusal);
      peer.drop();
      this.#background(this.#options.log.checkFence());
    };
    return { entries: [], after };
  }

  #commit(entries: () => Entry[]): Promise<void> {
    return this.#await((resolve) => () => ({ entries: entries(), after: resolve }));
  }

  #await<T>(arrival: (resolve: (value: T) => void) => Arrival): Promise<T> {
    const { signal } = this.#options.closing;
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const abort = (): void => reject(signal.reason);
      signal.addEventListener('abort', abort);
      this.#post(
        arrival((value) => {
          signal.removeEventListener('abort', abort);
          resolve(value);
        }),
      );
    });
  }

  #post(arrival: Arrival = () => ({ entries: [] })): void {
    this.#inbox.push(arrival);
    this.#work();
  }

  #background(work: Promise<void>): void {
    work.catch((error: unknown) => this.#options.closing.abort(error));
  }

  #work(): void {
    if (this.#busy) return;
    this.#busy = true;
    this.#background(this.#drain());
  }

  async #drain(): Promise<void> {
    // Reports that came in one packet share a write.
    await this.#options.clock.yield();
    while (this.#inbox.length > 0 && !this.#options.closing.signal.aborted) await this.#turn(this.#inbox.splice(0));
    this.#busy = false;
  }

  async #turn(arrivals: Arrival[]): Promise<void> {
    const { clock, log, observer, closing } = this.#options;
    const commit: Commit = { at: clock.now(), entries: [] };
    const take = (entries: Entry[]): void => {
      for (const entry of entries) {
        apply(this.#run, entry, commit.at);
        commit.entries.push(entry);
      }
    };
    const answers = arrivals.map((arrival) => {
      const { entries, after } = arrival(commit.at);
      take(entries);
      return after;
    });
    let decision: Decision;
    do {
      decision = decide(this.#run, { workers: this.#crew.facts, expansions: this.#expansions }, commit.at);
      take(decision.entries);
    } while (decision.entries.length > 0);

    if (commit.entries.length > 0) await log.append(commit);
    if (closing.signal.aborted) return;

    for (const answer of answers) answer?.();
    for (const action of decision.actions) this.#act(action);
    this.#cancelWake();
    if (decision.wakeAt !== undefined)
      this.#cancelWake = clock.after(decision.wakeAt - clock.now(), () => this.#post());
    if (commit.entries.length > 0) observer.committed(this.#run, commit);
  }

  #act(action: Action): void {
    switch (action.kind) {
      case 'launch':
        return this.#crew.launch(this.#run, action.worker, this.#options.clock.now());
      case 'stop':
        return this.#crew.stop(action.worker);
      case 'expand':
        return this.#background(this.#expand(action.step));
    }
  }

  async #expand(id: string): Promise<void> {
    const { log, expand } = this.#options;
    const { started, pin } = this.#run;
    const { step, output } = stepOf(this.#run, id);
    if (!started || !pin || !output) return;
    this.#expansions.set(id, undefined);
    const expansion = await log
      .readBody(output)
      .then((text) => log.persist(() => expand({ spec: started.spec, pin, step, output: text })))
      .catch((error: unknown) => ({ failure: damage(error) }));
    this.#expansions.set(id, expansion);
    this.#post();
  }
}

async function storeContent(content: Report<string>['content'], log: Log): Promise<Report['content']> {
  if (content.kind === 'failure') return content;
  const text = await log.storeBody(content.text);
  if (content.kind === 'checkpoint') return { ...content, text };
  return {
    ...content,
    text,
    changes: content.changes === undefined ? undefined : await log.storeBody(content.changes),
  };
}

/** A body that is gone fails what needs it, as opening the run anew would not bring it back. Other errors go on up. */
function damage(error: unknown): Cause {
  if (!(error instanceof LastingStoreError)) throw error;
  return { reason: 'LogDamaged', message: error.message };
}
