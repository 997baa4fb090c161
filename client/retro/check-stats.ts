import { z } from 'zod';
import type { Reason } from '../../core/api/reasons.ts';
import { getOutputChecks, hasOutputSchema } from '../../core/api/step-kinds.ts';
import { getOrCreate } from '../../core/collections.ts';
import type { Commit, EventOfKind, RunEvent } from '../../core/run/events.ts';
import { getPayloadStart } from '../../core/run/payload.ts';
import { getStep, type Run, type StepState } from '../../core/run/run.ts';
import { truncate } from '../../core/text.ts';

/** In the order that the worker runs them. */
const WORKER_CHECKS = ['outputSchema', 'scope', 'verify', 'reviewer'] as const;
type WorkerCheck = (typeof WORKER_CHECKS)[number];

/** A check that a step must pass. Each is named after its step field, except `sprint`, a plan's gate. */
export const gateKinds = ['approval', ...WORKER_CHECKS, 'sprint', 'maxFailedItems', 'onFailure'] as const;

export type GateKind = (typeof gateKinds)[number];

export interface GateAttempt {
  /** Only a reviewer gives `doubted`. `undecided` ended without a verdict, and `waiting` may still get one. */
  result: 'passed' | 'failed' | 'doubted' | 'undecided' | 'waiting';
  /** The step attempt that this belongs to, or 0 before the first. */
  stepAttempt: number;
  at: number;
  message?: string;
  by?: string;
}

/** Every attempt at one gate of one step. */
export interface GateHistory {
  step: string;
  gate: GateKind;
  attempts: GateAttempt[];
}

const MESSAGE_CHARS = 300;

const CHECK_BY_REASON = new Map<Reason, WorkerCheck>([
  ['OutputInvalid', 'outputSchema'],
  ['OutOfScope', 'scope'],
  ['VerifyFailed', 'verify'],
  ['ReviewRejected', 'reviewer'],
]);

/** Returns a run's gates, ordered by first attempt. `run` must be the result of replaying `commits`. */
export function collectGateHistories(commits: readonly Commit[], run: Run): GateHistory[] {
  const recorder = new GateRecorder(run);
  for (const { at, events } of commits) for (const event of events) recorder.apply(event, at);
  return [...recorder.histories.values()];
}

type RecordAttempt = (gate: GateKind, result: GateAttempt['result'], message?: string) => GateAttempt;

class GateRecorder {
  readonly histories = new Map<string, GateHistory>();
  readonly #run: Run;
  /** The steps whose current attempt has called its reviewer. */
  readonly #reviewed = new Set<string>();
  /** The gates that are waiting for a person, by step. */
  readonly #waiting = new Map<string, { gate: GateKind; attempt: GateAttempt }>();

  constructor(run: Run) {
    this.#run = run;
  }

  apply(event: RunEvent, at: number): void {
    if (event.kind === 'CommandReceived') return this.#onCommand(event, at);
    if (event.kind === 'Finished') return this.#close([...this.#waiting.keys()], { result: 'undecided', at });
    if (event.kind === 'ConditionMet' || event.kind === 'Skipped') return this.#onSprintGate(event, at);
    if (!('attempt' in event)) return;
    const { step } = event;
    const record = this.#createRecorder(step, event.attempt, at);
    switch (event.kind) {
      case 'Launched':
        return void this.#reviewed.delete(step);
      case 'AttemptUpdated':
        if (event.problem?.reason === 'StubMarkers') this.#reviewed.add(step);
        return;
      case 'Checkpointed':
        if (event.stats?.repairs)
          record('outputSchema', 'failed', 'The answer did not fit, and went back to the agent.');
        return;
      case 'StepSuspended':
        if (event.reason !== 'AwaitingApproval') return;
        return void this.#waiting.set(step, { gate: 'approval', attempt: record('approval', 'waiting') });
      case 'Succeeded':
        return this.#onSucceeded(event, record);
      case 'Failed':
        return this.#onFailed(event, record);
      default:
        return;
    }
  }

  #onSucceeded({ step, attempt, concern }: EventOfKind<'Succeeded'>, record: RecordAttempt): void {
    const state = getStep(this.#run, step);
    if (state.fan && state.step.maxFailedItems) record('maxFailedItems', 'passed', describeFailedItems(state));
    // Attempt 0 means that the result was collected from a fan's items or reused from another run, so no check ran.
    if (attempt === 0) return;
    for (const gate of this.#checksBefore('reviewer', state)) record(gate, 'passed');
    if (!this.#reviewed.has(step)) return;
    if (!concern) record('reviewer', 'passed');
    else record('reviewer', concern.reason === 'ReviewerDoubt' ? 'doubted' : 'undecided', concern.message);
  }

  #onFailed({ step, failure: { reason, message }, retryAt }: EventOfKind<'Failed'>, record: RecordAttempt): void {
    const state = getStep(this.#run, step);
    const wasReviewed = this.#reviewed.delete(step);
    const check = CHECK_BY_REASON.get(reason);
    const reached = check ?? (wasReviewed ? 'reviewer' : undefined);
    for (const gate of reached ? this.#checksBefore(reached, state) : []) record(gate, 'passed');
    if (reached) record(reached, check ? 'failed' : 'undecided', message);
    if (reason === 'ItemsFailed') record('maxFailedItems', 'failed', message);
    if (retryAt === undefined && state.step.onFailure === 'Ask' && reason !== 'Rejected') {
      this.#waiting.set(step, { gate: 'onFailure', attempt: record('onFailure', 'waiting') });
    }
  }

  /** Returns the step's checks that run before `reached`. An answer that got this far has passed them. */
  #checksBefore(reached: WorkerCheck, { step }: StepState): GateKind[] {
    const has: Partial<Record<GateKind, unknown>> = {
      outputSchema: hasOutputSchema(step),
      scope: step.scope && step.toolContainer && this.#run.started?.workspace,
      verify: getOutputChecks(step).verify !== undefined,
    };
    return WORKER_CHECKS.slice(0, WORKER_CHECKS.indexOf(reached)).filter((gate) => has[gate]);
  }

  /** A plan's gate has failed if the approval that follows it is not skipped. */
  #onSprintGate({ kind, step }: EventOfKind<'ConditionMet' | 'Skipped'>, at: number): void {
    const { approval, when, dependsOn } = getStep(this.#run, step).step;
    const [id = ''] = dependsOn;
    if (!step.startsWith('hold-') || approval === undefined || !when?.reads.includes(id)) return;
    const gate = getStep(this.#run, id);
    if (gate.phase !== 'Succeeded' || gate.attempts === 0 || !hasOutputSchema(gate.step)) return;
    const record = this.#createRecorder(id, gate.attempts, at);
    if (kind === 'Skipped') record('sprint', 'passed');
    else record('sprint', 'failed', describeFailedChecks(gate));
  }

  #onCommand({ action, step, refusal, note, by }: EventOfKind<'CommandReceived'>, at: number): void {
    if (refusal !== undefined) return;
    const decision = { at, by, message: shorten(note) };
    if (action === 'Reject') this.#close([step ?? ''], { result: 'failed', ...decision });
    else if (action === 'Approve' || action === 'Answer') this.#close([step ?? ''], { result: 'passed', ...decision });
    else if (action === 'Retry') {
      const undecided = [...this.#waiting].flatMap(([id, { gate }]) => (gate === 'onFailure' ? id : []));
      this.#close(undecided, { result: 'passed', ...decision });
    }
  }

  #close(steps: readonly string[], outcome: Omit<GateAttempt, 'stepAttempt'>): void {
    for (const step of steps) {
      Object.assign(this.#waiting.get(step)?.attempt ?? {}, outcome);
      this.#waiting.delete(step);
    }
  }

  #createRecorder(step: string, stepAttempt: number, at: number): RecordAttempt {
    return (gate, result, message) => {
      const attempt = { result, stepAttempt, at, message: shorten(message) };
      getOrCreate(this.histories, `${gate} ${step}`, () => ({ step, gate, attempts: [] })).attempts.push(attempt);
      return attempt;
    };
  }
}

const shorten = (message: string | undefined): string | undefined => message && truncate(message, MESSAGE_CHARS);

function describeFailedItems({ fan }: StepState): string | undefined {
  return fan?.failed ? `${fan.failed} of its ${fan.items.length} items failed.` : undefined;
}

const checkSchema = z.object({ name: z.string(), passed: z.boolean() });
const verdictSchema = z.object({ summary: z.string(), checks: z.array(checkSchema) });

/** Returns the failed checks' names, or else the verdict's summary. The log has only the start of a long verdict. */
function describeFailedChecks({ output }: StepState): string {
  const verdict = output ? getPayloadStart(output) : '';
  const { summary = verdict, checks = [] } =
    (output && 'text' in output && verdictSchema.safeParse(JSON.parse(verdict)).data) || {};
  const failed = checks.flatMap(({ name, passed }) => (passed ? [] : name));
  return failed.length > 0 ? `These checks failed: ${failed.join('; ')}` : summary;
}
