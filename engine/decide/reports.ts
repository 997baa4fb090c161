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

/** An authenticated worker: its number within the run, and its pod or process. */
export interface WorkerIdentity {
  worker: number;
  instance: string;
}

/** A short text, or a reference to a long one that the worker still holds. */
export type SentText = string | { name: string; bytes: number; packedBytes: number };

/** `Text` is `SentText` on arrival and `Payload` once stored. A checkpoint that could not be stored has no text. */
export interface WorkerReport<Text = Payload> extends AttemptId {
  sequence: number;
  warnings: string[];
  calls?: TimedCall[];
  content:
    | { kind: 'checkpoint'; text: Text | undefined; usage?: ModelUsage; stats?: StepStats }
    | ({ kind: 'result'; text: Text; changes?: Text; snapshot?: Text } & ResultDetails)
    | { kind: 'failure'; failure: AttemptFailure }
    | { kind: 'pause'; question?: string }
    | { kind: 'reservation'; call: PlannedCall }
    | { kind: 'note'; update: Pick<EventOfKind<'AttemptUpdated'>, 'activity' | 'problem' | 'settled'> };
}

type ResultDetails = Pick<EventOfKind<'Succeeded'>, 'masked' | 'services' | 'skills' | 'concern'>;

/**
 * `Revoked` applies to one attempt of a shared worker, which keeps running. `OutOfOrder` and `UnknownWorker` may only
 * mean that this controller is behind the log, so the worker must reconnect.
 */
export type WorkerRefusal = 'Superseded' | 'NotOwner' | 'Revoked' | 'OutOfOrder' | 'UnknownWorker';

/** The worker is answered once the events are committed or, for a permit request, once that is granted. */
type ReportVerdict = { events: RunEvent[]; request?: CallRequest } | { refusal: WorkerRefusal };

/** Replaces a checkpoint that could not be stored. It adds nothing to the transcript. */
const EMPTY_CHECKPOINT = { text: '{"messages":[]}' };

/** A failing run accepts this many reports after an attempt's last model call, so that the log stops growing. */
const MAX_REPORTS_WHILE_FAILING = 8;

/** Converts a worker's report into events, or refuses it. A duplicate has no events, but is acknowledged again. */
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
  if (sequence <= committed) return { events: [] };
  if (sequence > committed + 1) return { refusal: 'OutOfOrder' };
  if (content.kind !== 'reservation') {
    const event = toEvent(state, { ...report, content }, now);
    const stop: RunEvent = { kind: 'StepSuspended', step, attempt, reason: 'Suspended', message: '', warnings: [] };
    return { events: mustStop(state, event, failing) ? [event, stop] : [event] };
  }
  // An attempt makes one call at a time, so the usage of a call that is still open will never be reported.
  const lost: RunEvent = { kind: 'AttemptUpdated', step, attempt, settled: 'lost' };
  const request = { step, attempt, sequence, call: content.call, since: now };
  return { events: state.live?.reservation ? [lost] : [], request };
}

/** Returns a refusal if the caller may not connect as that worker. `held` lists the attempts that it claims to hold. */
export function checkHello(run: Run, caller: WorkerIdentity, held: readonly AttemptId[]): WorkerRefusal | undefined {
  const worker = run.workers.get(caller.worker);
  if (!worker) return refuseMissingWorker(run, caller.worker);
  if ((worker.instance ?? caller.instance) !== caller.instance) return 'NotOwner';
  return held.every((id) => wasLaunched(run, id)) ? undefined : 'UnknownWorker';
}

/** Returns a refusal if the caller may not report on this attempt. */
export function checkReporter(run: Run, caller: WorkerIdentity, report: AttemptId): WorkerRefusal | undefined {
  const worker = run.workers.get(caller.worker);
  if (!worker) return refuseMissingWorker(run, caller.worker);
  const live = run.steps.get(report.step)?.live;
  if (worker.instance !== caller.instance) return 'NotOwner';
  if (live?.number === report.attempt) return live.worker === caller.worker && live.assigned ? undefined : 'NotOwner';
  return worker.step === undefined && wasLaunched(run, report) ? 'Revoked' : 'NotOwner';
}

const wasLaunched = (run: Run, { step, attempt }: AttemptId): boolean =>
  attempt <= (run.steps.get(step)?.attempts ?? 0);

/** An unknown worker may be a newer leader's, so it must reconnect. A refusal writes nothing, so it is not fenced. */
function refuseMissingWorker({ workersLaunched }: Run, worker: number): WorkerRefusal {
  return worker > workersLaunched ? 'UnknownWorker' : 'Superseded';
}

/** An attempt must not act on a reply that is outdated, or unstored: a later attempt would repeat those actions. */
function mustStop({ live }: StepState, event: RunEvent, failing: boolean): boolean {
  if (event.kind === 'Checkpointed' && event.usage) return event.unstored === true || live?.outdated === true;
  if (event.kind !== 'Checkpointed' && event.kind !== 'AttemptUpdated') return false;
  return failing && (event.sequence ?? 0) > (live?.answeredAt ?? 0) + MAX_REPORTS_WHILE_FAILING;
}

type RecordedReport = WorkerReport & { content: Exclude<WorkerReport['content'], { kind: 'reservation' }> };

function toEvent(state: StepState, report: RecordedReport, now: number): RunEvent {
  const { step, attempt, sequence, warnings, calls, content } = report;
  const reported = { step, attempt, warnings, calls };
  switch (content.kind) {
    case 'checkpoint': {
      const { text, usage, stats } = content;
      // A transcript must have no gaps, so once one checkpoint is not stored, no later one is.
      const stored = text && !state.live?.unstored ? { payload: text } : { payload: EMPTY_CHECKPOINT, unstored: true };
      return { kind: 'Checkpointed', ...reported, sequence, ...stored, usage, stats };
    }
    case 'result': {
      const { kind: _kind, text, ...details } = content;
      return { kind: 'Succeeded', ...reported, output: text, ...details };
    }
    case 'failure':
      return { ...failAttempt(state, content.failure, now), ...reported };
    case 'pause': {
      const reason = content.question === undefined ? 'Suspended' : 'AwaitingAnswer';
      return { kind: 'StepSuspended', ...reported, reason, message: content.question ?? '' };
    }
    case 'note':
      return { kind: 'AttemptUpdated', step, attempt, sequence, ...content.update };
  }
}

/** Turns a result that exceeds the output limit into a failure, before any of it is stored. */
export function enforceOutputLimit(report: WorkerReport<SentText>): WorkerReport<SentText> {
  // The checkout's skills and the run's patch have their own limits.
  const exempt = report.step === CHECKOUT_STEP || report.step === PATCH_STEP;
  const text = report.content.kind === 'result' && !exempt ? report.content.text : '';
  const bytes = typeof text === 'string' ? Buffer.byteLength(text) : text.bytes;
  if (bytes <= limits.outputBytes) return report;
  const message = `the output has ${bytes} bytes, and the limit for an output is ${formatBytes(limits.outputBytes)}. Ask for less, or split the step.`;
  return { ...report, content: { kind: 'failure', failure: { reason: 'OutputTooLarge', message, retryable: false } } };
}
