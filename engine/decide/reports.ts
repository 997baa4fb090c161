import { CHECKOUT_STEP, PATCH_STEP } from '../../core/api/step.ts';
import { formatBytes, limits } from '../../core/limits.ts';
import type { AttemptFailure } from '../../core/run/assignment.ts';
import type { EventOfKind, RunEvent } from '../../core/run/events.ts';
import type { Payload } from '../../core/run/payload.ts';
import type { PlannedCall, StepStats, TimedCall } from '../../core/run/report.ts';
import { getStep, type Run, type StepState } from '../../core/run/run.ts';
import type { ModelUsage } from '../../core/run/transcript.ts';
import { failAttempt } from './attempts.ts';
import type { AttemptId, CallRequest } from './context.ts';

/** Why this pod may not be that worker, if it may not. `held` are the attempts that it says it has. */
export function checkHello(run: Run, caller: WorkerIdentity, held: readonly AttemptId[]): WorkerRefusal | undefined {
  const worker = run.workers.get(caller.worker);
  if (!worker) return refuseMissingWorker(run, caller.worker);
  if ((worker.instance ?? caller.instance) !== caller.instance) return 'NotOwner';
  return held.every((id) => wasLaunched(run, id)) ? undefined : 'UnknownWorker';
}

const wasLaunched = (run: Run, { step, attempt }: AttemptId): boolean =>
  attempt <= (run.steps.get(step)?.attempts ?? 0);

/** A refusal writes nothing, so no fence would stop a deposed leader from dismissing its successor's workers. */
function refuseMissingWorker({ workersLaunched }: Run, worker: number): WorkerRefusal {
  return worker > workersLaunched ? 'UnknownWorker' : 'Superseded';
}

/** Why this caller may not report on this attempt, if it may not. */
export function checkReporter(run: Run, caller: WorkerIdentity, report: AttemptId): WorkerRefusal | undefined {
  const worker = run.workers.get(caller.worker);
  if (!worker) return refuseMissingWorker(run, caller.worker);
  const live = run.steps.get(report.step)?.live;
  if (worker.instance !== caller.instance) return 'NotOwner';
  if (live?.number === report.attempt) return live.worker === caller.worker && live.assigned ? undefined : 'NotOwner';
  return worker.step === undefined && wasLaunched(run, report) ? 'Revoked' : 'NotOwner';
}

/** Stands for a checkpoint that had no room. It adds nothing to a transcript. */
const EMPTY_CHECKPOINT = { text: '{"messages":[]}' };

/** A run that is failing takes so many reports of an attempt after its last model call, so that its log stops growing. */
const MAX_REPORTS_WHILE_FAILING = 8;

/** A report that is committed already is accepted with no entry, so that it is acknowledged again. */
export function admitReport(
  run: Run,
  caller: WorkerIdentity,
  report: WorkerReport,
  now: number,
  failing = false,
): ReportVerdict {
  const refusal = checkReporter(run, caller, report);
  if (refusal) return { refusal };
  const { step, attempt, sequence, content } = report;
  const state = getStep(run, step);
  const committed = state.live?.sequence ?? 0;
  if (sequence <= committed) return { entries: [] };
  if (sequence > committed + 1) return { refusal: 'OutOfOrder' };
  if (content.kind !== 'reservation') {
    const entry = toEvent(state, { ...report, content }, now);
    const stop: RunEvent = { kind: 'Parked', step, attempt, reason: 'Suspended', message: '', warnings: [] };
    return { entries: mustStop(state, entry, failing) ? [entry, stop] : [entry] };
  }
  // An attempt has one call at a time, so one that is still open will never be accounted for.
  const entries: RunEvent[] = state.live?.reservation ? [{ kind: 'Noted', step, attempt, settled: 'lost' }] : [];
  return { entries, request: { step, attempt, sequence, call: content.call, since: now } };
}

/** An attempt must not act on a reply that was not stored, as a later one would repeat that blindly. Nor on one from before new requirements. */
function mustStop({ live }: StepState, entry: RunEvent, failing: boolean): boolean {
  if (entry.kind === 'Checkpointed' && entry.usage) return entry.unstored === true || live?.outdated === true;
  if (entry.kind !== 'Checkpointed' && entry.kind !== 'Noted') return false;
  return failing && (entry.sequence ?? 0) > (live?.answeredAt ?? 0) + MAX_REPORTS_WHILE_FAILING;
}

type RecordedReport = WorkerReport & { content: Exclude<WorkerReport['content'], { kind: 'reservation' }> };

function toEvent(
  state: StepState,
  { step, attempt, sequence, warnings, calls, content }: RecordedReport,
  now: number,
): RunEvent {
  const reported = { step, attempt, warnings, calls };
  switch (content.kind) {
    case 'checkpoint': {
      const { text, usage, vitals } = content;
      // A transcript has no gaps, so nothing is stored after a checkpoint that was not.
      const stored = text && !state.live?.unstored ? { body: text } : { body: EMPTY_CHECKPOINT, unstored: true };
      return { kind: 'Checkpointed', ...reported, sequence, ...stored, usage, vitals };
    }
    case 'result': {
      const { kind: _kind, text, ...details } = content;
      return { kind: 'Succeeded', ...reported, output: text, ...details };
    }
    case 'failure':
      return { ...failAttempt(state, content.failure, now), ...reported };
    case 'pause': {
      const reason = content.question === undefined ? 'Suspended' : 'AwaitingAnswer';
      return { kind: 'Parked', ...reported, reason, message: content.question ?? '' };
    }
    case 'note':
      return { kind: 'Noted', step, attempt, sequence, ...content.news };
  }
}

/** Turns a result past the limit into a failure, before any of it is stored. */
export function enforceOutputLimit(report: WorkerReport<SentText>): WorkerReport<SentText> {
  // The checkout's skills and the run's patch have limits of their own.
  const exempt = report.step === CHECKOUT_STEP || report.step === PATCH_STEP;
  const text = report.content.kind === 'result' && !exempt ? report.content.text : '';
  const bytes = typeof text === 'string' ? Buffer.byteLength(text) : text.bytes;
  if (bytes <= limits.outputBytes) return report;
  const message = `the output has ${bytes} bytes, and the limit for an output is ${formatBytes(limits.outputBytes)}. Ask for less, or split the step.`;
  return { ...report, content: { kind: 'failure', failure: { reason: 'OutputTooLarge', message, retryable: false } } };
}

/** A worker whose identity is proven: its number in the run, and the pod or process that it is. */
export interface WorkerIdentity {
  worker: number;
  instance: string;
}

type ResultDetails = Pick<EventOfKind<'Succeeded'>, 'masked' | 'services' | 'skills' | 'concern'>;

/** A short text, or what names a long one that the worker still holds. */
export type SentText = string | { name: string; bytes: number; packedBytes: number };

/** `Text` is a `SentText` as it arrives, and a `Body` once it is stored. A checkpoint that had no room has none. */
export interface WorkerReport<Text = Payload> extends AttemptId {
  sequence: number;
  warnings: string[];
  calls?: TimedCall[];
  content:
    | { kind: 'checkpoint'; text: Text | undefined; usage?: ModelUsage; vitals?: StepStats }
    | ({ kind: 'result'; text: Text; changes?: Text; snapshot?: Text } & ResultDetails)
    | { kind: 'failure'; failure: AttemptFailure }
    | { kind: 'pause'; question?: string }
    | { kind: 'reservation'; call: PlannedCall }
    | { kind: 'note'; news: Pick<EventOfKind<'Noted'>, 'activity' | 'trouble' | 'settled'> };
}

/**
 * `Revoked` is for one attempt of a shared worker, which goes on. The last two may only mean that this controller is
 * behind the log, so the worker is to dial again.
 */
export type WorkerRefusal = 'Superseded' | 'NotOwner' | 'Revoked' | 'OutOfOrder' | 'UnknownWorker';

/** The answer to a worker, which waits until the entries are committed. A request is answered when it is granted. */
type ReportVerdict = { entries: RunEvent[]; request?: CallRequest } | { refusal: WorkerRefusal };
