import { isDeepStrictEqual } from 'node:util';
import { gunzipSync } from 'node:zlib';
import type { Clock } from '../../core/clock.ts';
import type { Assignment, PreparedAssignment } from '../../core/run/assignment.ts';
import type { RunEvent } from '../../core/run/events.ts';
import type { RunSummary } from '../../core/run/summary.ts';
import type { WorkerReport } from '../../engine/decide/reports.ts';
import type { LaunchRequest } from '../../engine/launcher.ts';
import { LogInvariants, type Attempt, type Check } from './log-invariants.ts';

/** Holds all that happens outside the log against what the log holds at that moment. */
export class Oracle {
  /** The first promise that was broken. It is kept and not thrown, since the product would catch it. */
  violation?: string;
  readonly trace: string[] = [];
  /** The kinds of event that this seed reached. */
  readonly reached = new Set<string>();
  /** The workers that a fault has struck. Only their attempts may fail. */
  readonly faultyWorkers = new Set<number>();
  /** What controllers showed of the run, by the length of their log. */
  readonly observed = new Map<number, RunSummary>();
  readonly check: Check = (holds, invariant) => {
    if (!holds) this.violation ??= invariant;
  };
  readonly log = new LogInvariants(this.check);
  afterCommit = () => {};
  readonly #callers = new Map<string, Attempt | undefined>();
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  note(kind: string, detail = '') {
    this.reached.add(kind);
    if (!this.violation) this.trace.push(`${this.#clock.now()} ${kind} ${detail}`);
  }

  committed(record: string, blobs: Map<string, Uint8Array>) {
    const { events: entries } = JSON.parse(record) as { events: RunEvent[] | { blob: string } };
    if (Array.isArray(entries)) return this.#take(entries);
    this.note('record in a blob');
    const packed = blobs.get(entries.blob);
    this.check(packed, 'a blob is stored before the record that names it');
    if (packed) this.#take(JSON.parse(gunzipSync(packed).toString()));
  }

  #take(entries: RunEvent[]) {
    for (const entry of entries) {
      const detail = describeEvent(entry);
      this.note(detail ? `${entry.kind}:${detail}` : entry.kind, JSON.stringify(entry));
      if (this.violation) return;
      const attempt = entry.kind === 'Failed' && this.log.attempt(entry.step, entry.attempt);
      if (attempt && attempt.open) {
        this.check(this.faultyWorkers.has(attempt.worker), 'an attempt fails only by a fault of its own worker');
      }
      this.log.apply(entry);
    }
    this.log.checkBetweenCommits();
    this.afterCommit();
  }

  launched({ worker, step }: LaunchRequest) {
    const requested = this.log.workers.workers.get(worker);
    this.check(requested && requested.step === step?.spec.id, 'nothing is launched before it is committed');
  }

  needed(worker: number) {
    this.note('early worker needed');
    this.check(this.log.workers.workers.get(worker)?.attempts.length, 'a worker is needed only once it has work');
  }

  assigned(instance: string, { step, attempt, dependencies, item }: PreparedAssignment) {
    const { id } = step.spec;
    this.check(this.log.attempt(id, attempt)?.instance === instance, 'nothing is assigned before it is committed');
    const accepted = step.dependsOn.filter((each) => each !== '_plan').map((each) => this.log.steps.get(each)!);
    this.check(
      isDeepStrictEqual(
        dependencies.map(({ output, phase = 'Succeeded' }) => ['text' in output ? output.text : '', phase]),
        accepted.map(({ output = '', end }) => [output, end]),
      ),
      "a step is given its dependencies' accepted results",
    );
    this.check(item === /:(\d+)$/.exec(id)?.[1], 'an item is given its own value');
  }

  acknowledged({ step, attempt, sequence }: Pick<WorkerReport, 'step' | 'attempt' | 'sequence'>) {
    const committed = this.log.attempt(step, attempt)?.reports ?? 0;
    this.check(sequence <= committed, 'nothing is acknowledged before it is committed');
  }

  /** A worker that does not know yet that it was superseded may still call. */
  modelCalled({ step: { spec }, attempt }: Assignment, turn: number, cost: { tokens: number; usd: number }) {
    this.log.budgetInvariant.bill(cost);
    if (!this.log.attempt(spec.id, attempt)?.open) return;
    this.check(turn === this.log.steps.get(spec.id)!.turns + 1, 'a call follows the last committed turn');
  }

  modelReplied({ step: { spec }, attempt }: Assignment, turn: number) {
    const caller = this.log.attempt(spec.id, attempt);
    if (!caller?.open) return;
    const key = `${spec.id} ${turn}`;
    const earlier = this.#callers.get(key);
    this.check(!earlier?.open && !earlier?.suspended, 'a model call repeats only for an attempt that was lost');
    if (earlier) this.note('call repeated', key);
    this.#callers.set(key, caller);
  }
}

function describeEvent(entry: RunEvent) {
  if (entry.kind === 'CommandReceived') return entry.refusal === undefined ? entry.action : 'refused';
  if (entry.kind === 'WorkerRequested') return entry.step === undefined ? 'shared' : 'early';
  if (entry.kind === 'AttemptUpdated')
    return entry.settled ?? entry.problem?.health ?? (entry.sequence ? 'news' : 'queued');
  if (entry.kind === 'Finished') return entry.cause.reason === 'DeadlineExceeded' ? 'overdue' : entry.phase;
  if (entry.kind === 'Skipped') return entry.cause.reason;
  return 'failure' in entry ? entry.failure.reason : 'reason' in entry ? entry.reason : undefined;
}
