import { isDeepStrictEqual } from 'node:util';
import { gunzipSync } from 'node:zlib';
import { annotationKeys, labelKeys } from '../../core/api/labels.ts';
import type { Clock } from '../../core/clock.ts';
import type { Assignment, PreparedAssignment } from '../../core/run/assignment.ts';
import type { EventOfKind, RunEvent } from '../../core/run/events.ts';
import type { RunSummary } from '../../core/run/summary.ts';
import type { WorkerReport } from '../../engine/decide/reports.ts';
import type { LaunchRequest } from '../../engine/launcher.ts';
import type { JobObject } from '../../kube/objects.ts';
import { LogInvariants } from './log-invariants.ts';
import type { Check, ExpectedAttempt } from './step-rules.ts';

/** What happened in one seed. */
export class SimulationReport {
  /** The first invariant that was violated. It is recorded and not thrown, because the product would catch it. */
  violation?: string;
  /** One line for each event and fault, up to the violation. */
  readonly trace: string[] = [];
  /** The kinds of event and fault that occurred. */
  readonly reached = new Set<string>();
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  readonly check: Check = (holds, invariant) => {
    if (!holds) this.violation ??= invariant;
  };

  note(kind: string, detail = '') {
    this.reached.add(kind);
    if (!this.violation) this.trace.push(`${this.#clock.now()} ${kind} ${detail}`);
  }
}

const getWorker = ({ metadata }: JobObject) => Number(metadata.labels?.[labelKeys.worker]);

/** Checks each of one run's side effects against what its log contains at that moment. */
export class Oracle {
  readonly log: LogInvariants;
  readonly check: Check;
  /** The workers that a fault was injected into. Only their attempts may fail. */
  readonly faultyWorkers = new Set<number>();
  /** The summary that a controller had in memory after each commit, by the commit's sequence number. */
  readonly observedSummaries = new Map<number, RunSummary>();
  afterCommit = () => {};
  readonly #name: string;
  readonly #report: SimulationReport;
  readonly #workersWithJob = new Set<number>();
  /** The workers whose pod a ResourceQuota has rejected. The launcher deletes such a Job, and retries later. */
  readonly #rejectedWorkers = new Set<number>();
  /** The last attempt that received the model's reply, by step and turn. */
  readonly #repliedTo = new Map<string, ExpectedAttempt>();

  constructor(name: string, report: SimulationReport) {
    this.#name = name;
    this.#report = report;
    this.check = report.check;
    this.log = new LogInvariants(report.check);
  }

  note(kind: string, detail = '') {
    this.#report.note(kind, `[${this.#name}] ${detail}`);
  }

  onRecord(record: string, blobs: Map<string, Uint8Array>) {
    const { events } = JSON.parse(record) as { events: RunEvent[] | { blob: string } };
    if (Array.isArray(events)) return this.#onCommit(events);
    this.note('record in a blob');
    const packed = blobs.get(events.blob);
    this.check(packed, 'a blob is stored before the record that refers to it');
    if (packed) this.#onCommit(JSON.parse(gunzipSync(packed).toString()));
  }

  #onCommit(events: RunEvent[]) {
    for (const event of events) {
      const variant = getVariant(event);
      this.note(variant ? `${event.kind}:${variant}` : event.kind, JSON.stringify(event));
      if (this.#report.violation) return;
      if (event.kind === 'Failed') this.#checkFailure(event);
      this.log.apply(event);
    }
    this.log.checkBetweenCommits();
    this.afterCommit();
  }

  /**
   * Deleting a Job that a ResourceQuota rejected races with the Job controller's next try, and with another leader. The
   * attempt may then be lost, which uses up no retry. The wait for the quota must never fail it in any other way.
   */
  #checkFailure({ step, attempt, failure, lost }: EventOfKind<'Failed'>) {
    const { open, worker = 0 } = this.log.getAttempt(step, attempt) ?? {};
    const isQuotaRace = this.#rejectedWorkers.has(worker) && lost && failure.reason === 'PodDeleted';
    this.check(
      !open || this.faultyWorkers.has(worker) || isQuotaRace,
      'an attempt fails only through a fault in its own worker',
    );
  }

  onLaunch({ worker, step }: LaunchRequest) {
    this.check(this.log.workers.isCommitted(worker, step?.spec.id), 'no worker is launched before it is committed');
  }

  onWorkerNeeded(worker: number) {
    this.note('prewarmed worker needed');
    this.check(this.log.workers.hasAttempts(worker), 'a worker is marked as needed only once it has an attempt');
  }

  onJobCreated(job: JobObject) {
    const worker = getWorker(job);
    const step = JSON.parse(job.metadata.annotations?.[annotationKeys.stepSpec] ?? '{}').id;
    this.note(this.#rejectedWorkers.has(worker) ? 'Job created again' : 'Job created', job.metadata.name);
    this.check(this.log.workers.isCommitted(worker, step), 'no Job is created before its worker is committed');
    this.check(!this.#workersWithJob.has(worker), 'a worker has at most one Job');
    this.#workersWithJob.add(worker);
  }

  onJobDeleted(job: JobObject) {
    const worker = getWorker(job);
    this.note('Job deleted', job.metadata.name);
    this.check(
      !this.log.workers.isActive(worker) || this.#rejectedWorkers.has(worker),
      "an active worker's Job is deleted only if a ResourceQuota rejected its pod",
    );
    this.#workersWithJob.delete(worker);
  }

  onQuotaExceeded(job: JobObject) {
    this.note('pod rejected by quota', job.metadata.name);
    this.#rejectedWorkers.add(getWorker(job));
  }

  onAssignment(instance: string, { step, attempt, dependencies, item }: PreparedAssignment) {
    const { id } = step.spec;
    this.check(this.log.getAttempt(id, attempt)?.instance === instance, 'no assignment is sent before it is committed');
    const expected = step.dependsOn.filter((each) => each !== '_plan').map((each) => this.log.steps.get(each)!);
    this.check(
      isDeepStrictEqual(
        dependencies.map(({ output, phase = 'Succeeded' }) => ['text' in output ? output.text : '', phase]),
        expected.map(({ output = '', end }) => [output, end]),
      ),
      "a step receives its dependencies' committed results",
    );
    this.check(item === /:(\d+)$/.exec(id)?.[1], 'a fan item receives its own value');
  }

  onAcknowledgement({ step, attempt, sequence }: Pick<WorkerReport, 'step' | 'attempt' | 'sequence'>) {
    const committed = this.log.getAttempt(step, attempt)?.reports ?? 0;
    this.check(sequence <= committed, 'no report is acknowledged before it is committed');
  }

  /** A worker may still make a call for an attempt that has ended, until it learns of that. */
  onModelCall({ step: { spec }, attempt }: Assignment, turn: number, cost: { tokens: number; usd: number }) {
    this.log.budget.bill(cost);
    if (!this.log.getAttempt(spec.id, attempt)?.open) return;
    this.check(turn === this.log.steps.get(spec.id)!.turns + 1, 'a model call follows the last committed turn');
  }

  onModelReply({ step: { spec }, attempt }: Assignment, turn: number) {
    const caller = this.log.getAttempt(spec.id, attempt);
    if (!caller?.open) return;
    const key = `${spec.id} ${turn}`;
    const earlier = this.#repliedTo.get(key);
    this.check(!earlier?.open && !earlier?.suspended, 'a model call is repeated only after its attempt was lost');
    if (earlier) this.note('call repeated', key);
    this.#repliedTo.set(key, caller);
  }
}

/** Tells apart the variants of an event that the simulation must each reach. */
function getVariant(event: RunEvent) {
  if (event.kind === 'CommandReceived') return event.refusal === undefined ? event.action : 'refused';
  if (event.kind === 'WorkerRequested') return event.step === undefined ? 'shared' : 'prewarmed';
  if (event.kind === 'AttemptUpdated')
    return event.settled ?? event.problem?.health ?? (event.sequence ? 'activity' : 'queued');
  if (event.kind === 'Finished') return event.cause.reason === 'DeadlineExceeded' ? event.cause.reason : event.phase;
  if (event.kind === 'Skipped' || event.kind === 'StartBlocked') return event.cause?.reason;
  return 'failure' in event ? event.failure.reason : 'reason' in event ? event.reason : undefined;
}
