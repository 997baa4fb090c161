import { toReason } from '../../core/api/reasons.ts';
import type { EventOfKind, RunEvent } from '../../core/run/events.ts';
import { applyEvent } from '../../core/run/replay.ts';
import type { Cause } from '../../core/run/report.ts';
import { createEmptyRun, getStep, type StepState } from '../../core/run/run.ts';
import type { Checkpoint } from '../../core/run/transcript.ts';
import { hasStepEnded } from '../../core/run/transitions.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import { truncate } from '../../core/text.ts';
import { MAX_SPAN_TEXT_LENGTH, SpanContentRecorder } from './conversation.ts';
import {
  addSpanEvent,
  describeAttemptSpan,
  describeCallSpan,
  describeRunSpan,
  describeStepSpan,
  startSpan,
  toSpanId,
  toTotalAttributes,
  toUsageAttributes,
  type TraceSpan,
} from './span.ts';

type OpenStep = { span: TraceSpan; attempt?: TraceSpan; conversation?: SpanContentRecorder };

type StepEvent = Exclude<Extract<RunEvent, { step: string }>, { kind: 'ConditionMet' | 'ReuseMissed' }>;
type ReportEvent = EventOfKind<'Checkpointed' | 'StepSuspended' | 'Succeeded' | 'Failed'>;

/** The values of the attribute `skillwave.outcome`, which must not change when an event kind is renamed. */
const ATTEMPT_OUTCOMES = { StepSuspended: 'Parked', Succeeded: 'Succeeded', Failed: 'Failed' };

/**
 * Turns a run's log into spans, each emitted at the event that ends it. A span's id is derived from the run's UID and
 * the position of the event that started it, so every reader of the log produces the same spans.
 */
export class RunTrace {
  readonly #ref: RunRef;
  /** Whether spans may contain text from prompts, models and people. */
  readonly #content: boolean;
  readonly #run = createEmptyRun();
  readonly #steps = new Map<StepState, OpenStep>();
  /** The run's span. An exported span can't be changed, so a retry after the run's end gets a new one. */
  #runSpan?: TraceSpan;
  #rootId?: string;
  #events = 0;
  #at = 0;
  #ended: TraceSpan[] = [];

  constructor(ref: RunRef, content: boolean) {
    this.#ref = ref;
    this.#content = content;
  }

  get isFinished(): boolean {
    return this.#run.finished !== undefined;
  }

  /** Takes the log's next event, with its checkpoint if content is exported. Returns the spans that the event ends. */
  add(event: RunEvent, at: number, checkpoint?: Checkpoint): TraceSpan[] {
    this.#events++;
    this.#at = at;
    applyEvent(this.#run, event, at);
    if (event.kind === 'Finished') this.#endRun(event.phase, event.cause);
    else if (event.kind === 'CommandReceived' || !('step' in event)) this.#addToRun(event);
    else if (event.kind !== 'WorkerRequested' && event.kind !== 'ConditionMet' && event.kind !== 'ReuseMissed')
      this.#addToStep(event, checkpoint);
    return this.#ended.splice(0);
  }

  /** Ends the spans of a run that was deleted before it finished. */
  abandon(at: number): TraceSpan[] {
    this.#at = at;
    if (this.#runSpan) this.#endRun('Deleted', { reason: 'Deleted', message: 'the Workflow was deleted' });
    return this.#ended.splice(0);
  }

  #addToRun(event: RunEvent): void {
    if (this.#run.finished) return;
    const span = this.#openRun();
    if (event.kind === 'LeaderChanged') this.#addEvent(span, 'TookOver');
    if (event.kind === 'SchedulingPaused') this.#addEvent(span, event.cause ? 'Held' : 'Released', event.cause);
    if (event.kind !== 'CommandReceived' || event.refusal !== undefined) return;
    const attributes = { 'skillwave.step': event.step, 'user.name': event.by };
    addSpanEvent(span, { name: event.action, at: this.#at, attributes });
  }

  #addToStep(event: StepEvent, checkpoint?: Checkpoint): void {
    const state = getStep(this.#run, event.step);
    const open = this.#openStep(state);
    switch (event.kind) {
      case 'Launched':
        open.attempt = this.#begin(open.span, describeAttemptSpan(state, event.attempt), 'attempt');
        break;
      case 'Assigned':
        return this.#addEvent(open.attempt, 'Working');
      case 'StartBlocked':
        return event.cause && this.#addEvent(open.attempt, 'Blocked', event.cause);
      case 'AttemptUpdated':
        return event.problem ? this.#addEvent(open.attempt, event.problem.health, event.problem) : undefined;
      case 'Checkpointed':
        return this.#addCalls(open, event, checkpoint);
      case 'StepSuspended':
      case 'Succeeded':
      case 'Failed':
        this.#addResult(open, event);
        break;
      case 'ModelCallReserved':
      case 'FannedOut':
      case 'Skipped':
        break;
    }
    if (hasStepEnded(state)) this.#endStep(state, open);
  }

  #addResult(open: OpenStep, event: Exclude<ReportEvent, { kind: 'Checkpointed' }>): void {
    this.#addCalls(open, event);
    if (event.kind === 'StepSuspended') this.#addEvent(open.span, 'Blocked', event);
    const failure = event.kind === 'Failed' ? event.failure : undefined;
    this.#endAttempt(open, event.kind === 'Failed' && event.lost ? 'Lost' : ATTEMPT_OUTCOMES[event.kind], failure);
  }

  #addCalls(open: OpenStep, event: ReportEvent, checkpoint?: Checkpoint): void {
    const parent = open.attempt ?? open.span;
    const spans = (event.calls ?? []).map((call, index) => {
      const span = { ...this.#begin(parent, describeCallSpan(call), index), start: call.startedAt };
      Object.assign(span.attributes, { 'skillwave.step': event.step, 'skillwave.attempt': event.attempt });
      const error = call.error === undefined ? undefined : { reason: toReason(call.error), message: '' };
      return this.#end(span, call.startedAt + call.ms, error);
    });
    const reply = spans.findLast(({ client, error }) => client && !error);
    if (reply) parent.attributes['gen_ai.provider.name'] = reply.attributes['gen_ai.provider.name'];
    if (event.kind === 'Checkpointed' && event.usage)
      Object.assign(reply?.attributes ?? {}, toUsageAttributes(event.usage));
    if (checkpoint) (open.conversation ??= new SpanContentRecorder()).add(checkpoint, reply, spans);
  }

  #openRun(): TraceSpan {
    if (this.#runSpan) return this.#runSpan;
    const description = this.#rootId ? { name: 'retry', attributes: {} } : describeRunSpan(this.#ref, this.#run);
    this.#runSpan = this.#begin({ id: this.#rootId }, description, 'run');
    this.#rootId ??= this.#runSpan.id;
    return this.#runSpan;
  }

  #openStep(state: StepState): OpenStep {
    const known = this.#steps.get(state);
    if (known) return known;
    const parent = state.item ? this.#openStep(state.item.of).span : this.#openRun();
    const open = { span: this.#begin(parent, describeStepSpan(state), `step ${state.step.spec.id}`) };
    this.#steps.set(state, open);
    return open;
  }

  #endAttempt(open: OpenStep, outcome: string, failure?: Cause): void {
    if (!open.attempt) return;
    open.attempt.attributes['skillwave.outcome'] = outcome;
    this.#end(open.attempt, this.#at, failure);
    open.attempt = undefined;
  }

  #endStep(state: StepState, open: OpenStep): void {
    const { phase, cause, problem, skills, step, usage, finishedAt = this.#at } = state;
    const outcome = hasStepEnded(state) ? phase : 'Cancelled';
    this.#endAttempt(open, outcome);
    if (problem) this.#addEvent(open.span, problem.health, problem);
    const own = { 'skillwave.outcome': outcome, 'skillwave.skills': skills?.ids ?? step.spec.skills };
    Object.assign(open.span.attributes, own, toTotalAttributes(usage));
    this.#end(open.span, finishedAt, phase === 'Failed' ? cause : undefined);
    this.#steps.delete(state);
  }

  #endRun(outcome: string, cause: Cause): void {
    const span = this.#openRun();
    for (const [state, open] of this.#steps) this.#endStep(state, open);
    Object.assign(span.attributes, { 'skillwave.outcome': outcome }, toTotalAttributes(this.#run.usage));
    this.#end(span, this.#at, outcome === 'Failed' ? cause : undefined);
    this.#runSpan = undefined;
  }

  /** `role` distinguishes the spans that one event starts. */
  #begin(parent: { id?: string }, described: Pick<TraceSpan, 'name' | 'attributes'>, role: string | number): TraceSpan {
    const { namespace, name, uid } = this.#ref;
    const attributes = { ...described.attributes, 'skillwave.namespace': namespace, 'skillwave.run': name };
    const id = toSpanId(uid, this.#events, role);
    return startSpan({ ...described, id, parent: parent.id, start: this.#at, attributes });
  }

  #end(span: TraceSpan, at: number, failure?: Cause): TraceSpan {
    span.end = Math.max(span.start, at);
    if (failure) {
      span.attributes['error.type'] = failure.reason;
      span.error = { message: this.#getMessage(failure) };
    }
    this.#ended.push(span);
    return span;
  }

  #addEvent(span: TraceSpan | undefined, name: string, cause?: Cause): void {
    const attributes = { 'skillwave.reason': cause?.reason, 'skillwave.message': cause && this.#getMessage(cause) };
    if (span) addSpanEvent(span, { name, at: this.#at, attributes });
  }

  /** A message may quote a model or a prompt, so it counts as content. */
  #getMessage({ message }: Cause): string | undefined {
    return this.#content && message ? truncate(message, MAX_SPAN_TEXT_LENGTH) : undefined;
  }
}
