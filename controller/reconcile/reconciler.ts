import { backoff } from '../../core/clock.ts';
import { messageOf } from '../../core/input/problem.ts';
import type { Cause } from '../../core/run/report.ts';
import { hasEnded } from '../../core/run/summary.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import { Quarantine } from '../crashes/quarantine.ts';
import type { Driver } from '../driver/driver.ts';
import { hasStatus } from '../kubernetes/api.ts';
import { isPending, keyOf, kinds, refOf } from '../kubernetes/objects.ts';
import type { CommandObject, WorkflowObject } from '../kubernetes/objects.ts';
import { done } from '../kubernetes/queue.ts';
import type { Outcome } from '../kubernetes/queue.ts';
import type { Census } from '../metrics/census.ts';
import { FencedError } from '../store/log.ts';
import { NewerFormatError } from '../store/record.ts';
import { LastingStoreError } from '../store/store.ts';
import { ActiveRun } from './active-run.ts';
import { Budgets } from './budgets.ts';
import { removeJobs } from './cleanup.ts';
import { answer, commit, refuseStray, refuseUnstarted, unanswered } from './commands.ts';
import { Janitor } from './janitor.ts';
import { owesMessages } from './notifications.ts';
import { RateBooks } from './rate-books.ts';
import { Retention } from './retention.ts';
import { withBulk } from './spec-cache.ts';
import { StatusWriter } from './status-writer.ts';
import { firstEntry, RESOLVING } from './start.ts';
import { pendingStatus } from './status.ts';
import type { Term } from './term.ts';

/** What is remembered of a Workflow until its status says that it has ended. */
interface Tracked {
  run: RunRef;
  active?: ActiveRun;
  /** Its snapshot's parts, where its status may not have them yet. */
  parts?: string[];
  /** Not to be opened again before this. */
  pausedUntil?: number;
  /** How often it was set aside for a cause that does not pass by itself. */
  refusals: number;
  /** The reason of the last Event that said why it is not open. */
  warned?: string;
  /** The UID of the Retry that took it up after crashes, whose answer the watch may not show yet. */
  retriedBy?: string;
}

const PENDING_RETRY_MS = 30_000;
const LONGEST_PAUSE_MS = 300_000;
/** Longer than a leader takes to notice that it has lost the Lease. */
const SHORT_PAUSE_MS = 3000;
const DEFERRED_MS = 500;

/** Keeps a driver for each Workflow that is under way, and the cluster in step with the run's log. */
export class Reconciler implements Census {
  readonly #term: Term;
  readonly #tracked = new Map<string, Tracked>();
  readonly #rates: RateBooks;
  readonly #budgets: Budgets;
  readonly #janitor: Janitor;
  readonly #retention: Retention;
  readonly #quarantine: Quarantine;

  constructor(term: Term) {
    this.#term = term;
    this.#rates = new RateBooks(term.clock, term.signal);
    this.#budgets = new Budgets({
      ...term,
      workflows: () => term.mirrors.workflows.all(),
      snapshotBytes: () => term.snapshots.bytesByNamespace,
      turned: () => this.#passOnHold(),
    });
    this.#janitor = new Janitor(term, this.#budgets);
    this.#retention = new Retention(term);
    this.#quarantine = new Quarantine(term);
    term.snapshots.onChange = () => this.#budgets.recountSoon();
  }

  /** Called once the watches have their first lists, and before any reconcile. */
  async start(): Promise<void> {
    const { mirrors, snapshots } = this.#term;
    const namespaces = new Set([...mirrors.workflows.all()].map(({ metadata }) => metadata.namespace));
    await Promise.all([snapshots.weigh(namespaces), this.#quarantine.start()]);
    this.#budgets.recount();
    this.#rates.takeOver(mirrors.workflows.all());
    this.#janitor.start();
  }

  /** After a crash, opens each run that may have caused it with no other. The rest wait until this resolves. */
  trySuspects(): Promise<void> {
    return this.#quarantine.trySuspects((key) => {
      const tracked = this.#tracked.get(key);
      if (tracked) this.#release(tracked);
    });
  }

  async reconcile(key: string): Promise<Outcome> {
    const term = this.#term;
    // No fence guards a run that a deposed leader starts or retries, and its count of model calls would be stale.
    if (term.holdsLease?.() === false) return { kind: 'later', ms: DEFERRED_MS };
    const found = term.mirrors.workflows.get(key);
    const workflow = found?.metadata.deletionTimestamp ? undefined : found;
    this.#forgetIfGone(key, workflow);

    const commands: CommandObject[] = [];
    for (const command of unanswered(term, key)) {
      if (command.metadata.uid === this.#tracked.get(key)?.retriedBy) continue;
      if (command.spec.runUid === workflow?.metadata.uid) commands.push(command);
      else await refuseStray(term, command);
    }
    if (!workflow) return done;
    if (this.#quarantine.defers(workflow)) return { kind: 'later', ms: DEFERRED_MS };

    const tracked = this.#tracked.get(key) ?? { run: refOf(workflow), refusals: 0 };
    this.#tracked.set(key, tracked);
    const crashed = this.#quarantine.causeFor(workflow);
    if (crashed) return this.#keepAside(tracked, workflow, commands, crashed);
    const closed = tracked.active?.closing.signal;
    if (closed?.aborted) return this.#setAside(tracked, workflow, closed.reason);
    if (
      !tracked.active &&
      hasEnded(workflow.status?.phase) &&
      commands.length === 0 &&
      !this.#rates.awaits(tracked.run) &&
      (term.queuedMessages.has(tracked.run.uid) || !owesMessages(term, workflow))
    ) {
      this.#tracked.delete(key);
      if (!owesMessages(term, workflow)) term.queuedMessages.delete(tracked.run.uid);
      this.#retention.consider(workflow);
      await removeJobs(term, tracked.run);
      return done;
    }
    const pause = (tracked.pausedUntil ?? 0) - term.clock.now();
    if (pause > 0) return { kind: 'later', ms: pause };
    try {
      const carry = (): Promise<Outcome> => this.#carry(tracked, workflow, commands);
      return await (term.activity?.during(tracked.run.uid, carry) ?? carry());
    } catch (error) {
      const signal = tracked.active?.closing.signal;
      if (!(error instanceof LastingStoreError || signal?.aborted) || term.signal.aborted) throw error;
      return this.#setAside(tracked, workflow, signal?.reason ?? error);
    }
  }

  /** Told of each Workflow that the watch adds, changes or removes. */
  noticed(workflow: WorkflowObject): void {
    const key = keyOf(workflow.metadata);
    const { uid } = workflow.metadata;
    // One that is tracked is removed by its reconcile, which closes its log first.
    const gone = this.#term.mirrors.workflows.get(key)?.metadata.uid !== uid || workflow.metadata.deletionTimestamp;
    if (gone && this.#tracked.get(key)?.run.uid !== uid) this.#remove(refOf(workflow), workflow.status?.storage?.bytes);
    this.#budgets.recountSoon();
    this.#term.enqueue(key);
  }

  /**
   * The driver of a run under way, or nothing for one that has ended. It throws for a run that is not open,
   * also one that the watch lacks: the watch may lag, and a deleted run's pods go with it anyway.
   */
  driverOf(run: RunRef): Driver | undefined {
    const tracked = this.#tracked.get(keyOf(run));
    if (tracked?.run.uid === run.uid && tracked.active?.driver) return tracked.active.driver;
    const workflow = this.#term.mirrors.workflows.get(keyOf(run));
    const ended = workflow?.metadata.uid === run.uid && hasEnded(workflow.status?.phase);
    if (ended && unanswered(this.#term, keyOf(run)).length === 0) return undefined;
    throw new Error('the run is not open yet');
  }

  /** The snapshot parts that a namespace's runs name, or nothing while a run's log has not been read. */
  partsNamedIn(namespace: string): string[] | undefined {
    const named = this.#term.mirrors.workflows.in(namespace).map(({ metadata, status }) => {
      const tracked = this.#tracked.get(keyOf(metadata));
      const own = tracked?.run.uid === metadata.uid ? tracked.parts?.concat(tracked.active?.pinning ?? []) : undefined;
      return own ?? (hasEnded(status?.phase) ? (status?.catalog?.parts ?? []) : undefined);
    });
    return named.every((parts) => parts !== undefined) ? named.flat() : undefined;
  }

  *phases(): ReturnType<Census['phases']> {
    for (const { metadata, status } of this.#term.mirrors.workflows.all()) {
      yield { namespace: metadata.namespace, phase: status?.phase ?? 'Pending' };
    }
  }

  *active(): ReturnType<Census['active']> {
    for (const { run, active } of this.#tracked.values()) {
      const summary = active?.status.summary;
      if (summary && !hasEnded(summary.phase)) yield { ...run, summary, heldSince: active.status.heldSince };
    }
  }

  store(): ReturnType<Census['store']> {
    return {
      bytes: this.#budgets.bytes,
      budget: this.#term.storage.installBytes,
      namespaces: this.#budgets.namespaces(),
    };
  }

  async #carry(tracked: Tracked, workflow: WorkflowObject, commands: CommandObject[]): Promise<Outcome> {
    const active = (tracked.active ??= new ActiveRun(this.#term, workflow, this.#budgets));
    const driver = active.driver ?? (await active.open(this.#rates));
    const cancelled = commands.some(({ spec }) => spec.action === 'Cancel');
    const waiting = driver.isEmpty && !cancelled ? await this.#begin(tracked, workflow, active) : undefined;

    const judged = waiting
      ? commands.map((command) => refuseUnstarted(command, waiting))
      : await commit(driver, commands);
    // A command is answered after the status that shows its effect, so whoever sees the answer sees that too.
    const outcome = await (waiting
      ? active.status.writer.write(workflow, pendingStatus(waiting), judged.length > 0)
      : active.status.show(driver, workflow, judged.length > 0));
    tracked.parts = active.status.parts ?? tracked.parts ?? [];
    for (const each of judged) await answer(this.#term, each);
    if (waiting) return outcome.kind === 'later' ? outcome : { kind: 'later', ms: PENDING_RETRY_MS };
    await removeJobs(this.#term, tracked.run, (worker) => active.keeps(worker));
    if (judged.length === 0 && active.status.isFinalIn(workflow)) this.#release(tracked);
    return outcome;
  }

  /** Commits the run's first record, or says why it can't yet. */
  async #begin(tracked: Tracked, workflow: WorkflowObject, active: ActiveRun): Promise<Cause | undefined> {
    const hold =
      this.#budgets.holdOf(workflow.metadata.namespace) ??
      active.memory.hold() ??
      (active.startTasks.mustWait() ? RESOLVING : undefined);
    const pinning = (parts: string[]): void => void (tracked.parts = parts);
    const first = hold
      ? { waiting: hold }
      : await firstEntry(this.#term, await withBulk(this.#term, workflow), active.startTasks, pinning);
    if ('entry' in first) {
      await active.driver?.begin(first.entry);
      return undefined;
    }
    if (first.waiting !== RESOLVING && first.waiting.message !== active.status.writer.shown(workflow)?.message) {
      this.#term.events.post(kinds.workflows, workflow, { type: 'Warning', ...first.waiting });
    }
    return first.waiting;
  }

  /** Lets go of a run whose log can't be used just now, so that it holds up no other. Its workers keep their reports. */
  async #setAside(tracked: Tracked, workflow: WorkflowObject, error: unknown): Promise<Outcome> {
    const writer = tracked.active?.status.writer;
    const storage = tracked.active?.storage.statusOf();
    // Each opening may add a record, so a refusal that lasts is tried less and less often.
    const refusals = error instanceof LastingStoreError || hasStatus(error, 403) ? ++tracked.refusals : 0;
    const ms = backoff(refusals, SHORT_PAUSE_MS, LONGEST_PAUSE_MS);
    this.#release(tracked);
    // A log that will be read again may name parts that neither the status nor this controller has heard of.
    tracked.parts = error instanceof LastingStoreError ? (tracked.parts ?? workflow.status?.catalog?.parts) : undefined;
    tracked.pausedUntil = this.#term.clock.now() + ms;
    this.#term.logger.warn({ ...tracked.run, error: messageOf(error) }, 'set the run aside');
    // The status of a run that another controller or a newer release writes is theirs.
    const theirs = error instanceof FencedError || error instanceof NewerFormatError;
    if (error instanceof NewerFormatError)
      this.#warn(tracked, workflow, { reason: 'NewerRelease', message: error.message });
    const over = hasEnded(workflow.status?.phase) && unanswered(this.#term, keyOf(tracked.run)).length === 0;
    if (!theirs && !over) {
      const reason = error instanceof LastingStoreError ? 'LogDamaged' : 'LogUnwritable';
      const blocked = { phase: 'Blocked', reason, message: messageOf(error), storage } as const;
      await writer?.write(workflow, { ...workflow.status, ...blocked }, true);
    }
    return { kind: 'later', ms };
  }

  /** A run that crashes the controller is not opened, and keeps no pod, until a Retry comes. */
  async #keepAside(
    tracked: Tracked,
    workflow: WorkflowObject,
    commands: CommandObject[],
    cause: Cause,
  ): Promise<Outcome> {
    const term = this.#term;
    const ended = hasEnded(workflow.status?.phase);
    const retry = commands.find(({ spec }) => spec.action === 'Retry');
    if (retry) {
      await this.#quarantine.release(workflow);
      // For a run that has ended it is also the usual Retry, which the log answers.
      if (!ended) {
        const { reason: _reason, message: _message, ...rest } = workflow.status ?? {};
        await new StatusWriter(term).write(workflow, { ...rest, phase: isPending(workflow) ? 'Pending' : 'Running' });
        await answer(term, { command: retry, refusal: undefined });
        tracked.retriedBy = retry.metadata.uid;
      }
      tracked.warned = undefined;
      return { kind: 'later', ms: DEFERRED_MS };
    }
    this.#rates.settle(tracked.run);
    tracked.parts = workflow.status?.catalog?.parts;
    if (workflow.status?.reason !== cause.reason) this.#warn(tracked, workflow, cause);
    const status = { ...workflow.status, phase: isPending(workflow) ? 'Pending' : 'Blocked', ...cause } as const;
    if (!ended) await new StatusWriter(term).write(workflow, status);
    for (const command of commands) await answer(term, { command, refusal: cause.message });
    await removeJobs(term, tracked.run);
    return done;
  }

  #warn(tracked: Tracked, workflow: WorkflowObject, cause: Cause): void {
    if (tracked.warned !== cause.reason)
      this.#term.events.post(kinds.workflows, workflow, { type: 'Warning', ...cause });
    tracked.warned = cause.reason;
  }

  #release(tracked: Tracked): void {
    tracked.active?.closing.abort();
    tracked.active = undefined;
  }

  #passOnHold(): void {
    for (const [key, { active }] of this.#tracked) {
      active?.storage.updateHold();
      if (active?.driver?.isEmpty) this.#term.enqueue(key);
    }
  }

  #forgetIfGone(key: string, workflow: WorkflowObject | undefined): void {
    const tracked = this.#tracked.get(key);
    if (!tracked || tracked.run.uid === workflow?.metadata.uid) return;
    const storage = tracked.active?.storage.statusOf();
    this.#release(tracked);
    this.#tracked.delete(key);
    this.#remove(tracked.run, storage?.bytes);
  }

  #remove(run: RunRef, bytes = 0): void {
    this.#rates.settle(run);
    this.#term.queuedMessages.delete(run.uid);
    this.#janitor.remove(run, bytes);
  }
}
