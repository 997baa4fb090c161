import { truncate } from '../../core/input/text.ts';
import type { Entry, EntryOf } from '../../core/run/entry.ts';
import { apply } from '../../core/run/fold.ts';
import { hasEndedStep } from '../../core/run/graph.ts';
import type { Cause } from '../../core/run/report.ts';
import { emptyRun, stepOf } from '../../core/run/run.ts';
import type { StepState } from '../../core/run/run.ts';
import type { Checkpoint } from '../../core/run/transcript.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import { describeAttempt, describeCall, describeRun, describeStep, totals, usageOfCall } from './attributes.ts';
import { Conversation, LONGEST_TEXT } from './content.ts';
import { addEvent, begin, spanIdOf } from './span.ts';
import type { Span } from './span.ts';

interface OpenStep {
  span: Span;
  attempt?: Span;
  conversation?: Conversation;
}

type Reporting = EntryOf<'Checkpointed' | 'Parked' | 'Succeeded' | 'Failed'>;

/**
 * Turns a run's log into spans, each at the entry that ends it. A span's id follows from the run's UID and the place
 * of the entry that began it, so whoever reads the same log makes the same spans.
 */
export class Trace {
  readonly #ref: RunRef;
  /** Whether spans may hold text from prompts, models and people. */
  readonly #content: boolean;
  readonly #run = emptyRun();
  readonly #steps = new Map<StepState, OpenStep>();
  /** The run's span or, since an exported span can't be changed, that of a retry after its end. */
  #round?: Span;
  #rootId?: string;
  #entries = 0;
  #at = 0;
  #ended: Span[] = [];

  constructor(ref: RunRef, content: boolean) {
    this.#ref = ref;
    this.#content = content;
  }

  get isFinished(): boolean {
    return this.#run.finished !== undefined;
  }

  /** Takes the log's next entry, with its checkpoint where texts are wanted. Gives the spans that it ends. */
  add(entry: Entry, at: number, checkpoint?: Checkpoint): Span[] {
    this.#entries++;
    this.#at = at;
    apply(this.#run, entry, at);
    if (entry.kind === 'Finished') this.#endRound(entry.phase, entry.cause);
    else if (entry.kind === 'Commanded' || !('step' in entry)) this.#addToRun(entry);
    else if (entry.kind !== 'Hired' && entry.kind !== 'Cleared' && entry.kind !== 'Compared')
      this.#addToStep(entry, checkpoint);
    return this.#ended.splice(0);
  }

  /** Ends the spans of a run that was deleted while under way. */
  abandon(at: number): Span[] {
    this.#at = at;
    if (this.#round) this.#endRound('Deleted', { reason: 'Deleted', message: 'the Workflow was deleted' });
    return this.#ended.splice(0);
  }

  #addToRun(entry: Entry): void {
    if (this.#run.finished) return;
    const span = this.#openRound();
    if (entry.kind === 'TookOver') this.#note(span, 'TookOver');
    if (entry.kind === 'Held') this.#note(span, entry.cause ? 'Held' : 'Released', entry.cause);
    if (entry.kind !== 'Commanded' || entry.refusal !== undefined) return;
    const attributes = { 'skillwave.step': entry.step, 'user.name': entry.by };
    addEvent(span, { name: entry.action, at: this.#at, attributes });
  }

  #addToStep(
    entry: Exclude<Extract<Entry, { step: string }>, { kind: 'Cleared' | 'Compared' }>,
    checkpoint?: Checkpoint,
  ): void {
    const state = stepOf(this.#run, entry.step);
    const open = this.#openStep(state);
    switch (entry.kind) {
      case 'Launched':
        open.attempt = this.#begin(open.span, describeAttempt(state, entry.attempt), 'attempt');
        break;
      case 'Assigned':
        return this.#note(open.attempt, 'Working');
      case 'HeldUp':
        return entry.cause && this.#note(open.attempt, 'Blocked', entry.cause);
      case 'Noted':
        return entry.trouble ? this.#note(open.attempt, entry.trouble.health, entry.trouble) : undefined;
      case 'Checkpointed':
        return this.#addCalls(open, entry, checkpoint);
      case 'Parked':
      case 'Succeeded':
      case 'Failed':
        this.#addResult(open, entry);
        break;
      case 'Reserved':
      case 'FannedOut':
      case 'Skipped':
        break;
    }
    if (hasEndedStep(state)) this.#endStep(state, open);
  }

  #addResult(open: OpenStep, entry: Exclude<Reporting, { kind: 'Checkpointed' }>): void {
    this.#addCalls(open, entry);
    if (entry.kind === 'Parked') this.#note(open.span, 'Blocked', entry);
    const failure = entry.kind === 'Failed' ? entry.failure : undefined;
    this.#endAttempt(open, entry.kind === 'Failed' && entry.lost ? 'Lost' : entry.kind, failure);
  }

  #addCalls(open: OpenStep, entry: Reporting, checkpoint?: Checkpoint): void {
    const parent = open.attempt ?? open.span;
    const spans = (entry.calls ?? []).map((call, index) => {
      const span = { ...this.#begin(parent, describeCall(call), index), start: call.startedAt };
      Object.assign(span.attributes, { 'skillwave.step': entry.step, 'skillwave.attempt': entry.attempt });
      const error = call.error === undefined ? undefined : { reason: call.error, message: '' };
      return this.#end(span, call.startedAt + call.ms, error);
    });
    const reply = spans.findLast(({ client, error }) => client && !error);
    if (reply) parent.attributes['gen_ai.provider.name'] = reply.attributes['gen_ai.provider.name'];
    if (entry.kind === 'Checkpointed' && entry.usage) Object.assign(reply?.attributes ?? {}, usageOfCall(entry.usage));
    if (checkpoint) (open.conversation ??= new Conversation()).add(checkpoint, reply, spans);
  }

  #openRound(): Span {
    if (this.#round) return this.#round;
    const description = this.#rootId ? { name: 'retry', attributes: {} } : describeRun(this.#ref, this.#run);
    this.#round = this.#begin({ id: this.#rootId }, description, 'run');
    this.#rootId ??= this.#round.id;
    return this.#round;
  }

  #openStep(state: StepState): OpenStep {
    const known = this.#steps.get(state);
    if (known) return known;
    const parent = state.item ? this.#openStep(state.item.of).span : this.#openRound();
    const open = { span: this.#begin(parent, describeStep(state), `step ${state.step.spec.id}`) };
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
    const { phase, cause, trouble, skills, step, usage, finishedAt = this.#at } = state;
    const outcome = hasEndedStep(state) ? phase : 'Cancelled';
    this.#endAttempt(open, outcome);
    if (trouble) this.#note(open.span, trouble.health, trouble);
    const own = { 'skillwave.outcome': outcome, 'skillwave.skills': skills?.ids ?? step.spec.skills };
    Object.assign(open.span.attributes, own, totals(usage));
    this.#end(open.span, finishedAt, phase === 'Failed' ? cause : undefined);
    this.#steps.delete(state);
  }

  #endRound(outcome: string, cause: Cause): void {
    const span = this.#openRound();
    for (const [state, open] of this.#steps) this.#endStep(state, open);
    Object.assign(span.attributes, { 'skillwave.outcome': outcome }, totals(this.#run.usage));
    this.#end(span, this.#at, outcome === 'Failed' ? cause : undefined);
    this.#round = undefined;
  }

  /** `role` tells apart the spans that one entry begins. */
  #begin(parent: { id?: string }, described: Pick<Span, 'name' | 'attributes'>, role: string | number): Span {
    const { namespace, name, uid } = this.#ref;
    const attributes = { ...described.attributes, 'skillwave.namespace': namespace, 'skillwave.run': name };
    const id = spanIdOf(uid, this.#entries, role);
    return begin({ ...described, id, parent: parent.id, start: this.#at, attributes });
  }

  #end(span: Span, at: number, failure?: Cause): Span {
    span.end = Math.max(span.start, at);
    if (failure) {
      span.attributes['error.type'] = failure.reason;
      span.error = { message: this.#textOf(failure) };
    }
    this.#ended.push(span);
    return span;
  }

  #note(span: Span | undefined, name: string, cause?: Cause): void {
    const attributes = { 'skillwave.reason': cause?.reason, 'skillwave.message': cause && this.#textOf(cause) };
    if (span) addEvent(span, { name, at: this.#at, attributes });
  }

  /** A message may quote a model or a prompt. */
  #textOf({ message }: Cause): string | undefined {
    return this.#content && message ? truncate(message, LONGEST_TEXT) : undefined;
  }
}
