import { hasOutputSchema } from '../../core/api/step-kinds.ts';
import { findOutputsRead } from '../../core/expression/syntax.ts';
import { formatBytes, limits } from '../../core/limits.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { EventOfKind, RunEvent } from '../../core/run/events.ts';
import { getPayloadBytes, type Payload } from '../../core/run/payload.ts';
import type { Cause } from '../../core/run/report.ts';
import { getStep, type Run, type StepState } from '../../core/run/run.ts';
import { formatCount } from '../../core/text.ts';
import { failStep } from '../decide/attempts.ts';
import type { Derivation } from '../decide/context.ts';
import { PermanentStoreError } from '../store.ts';
import { evaluateExpression, type OffloadEvaluation, type TimeSlicer } from './evaluate.ts';
import type { Expansion, ExpansionSource } from './expand.ts';

export interface DerivationSources {
  read: (payload: Payload) => Promise<string>;
  store: (text: string) => Promise<Payload>;
  expand: (source: ExpansionSource) => Promise<Expansion>;
  /** Decides whether a step of a rerun reuses its past result. */
  lookup?: (run: Run, state: StepState, sources: DerivationSources) => Promise<RunEvent[]>;
  timeSliced: TimeSlicer;
  offload?: OffloadEvaluation;
}

/** Computes the events that depend on step outputs. Outputs are immutable, so the events cannot become stale. */
export async function deriveEvents(run: Run, derivation: Derivation, sources: DerivationSources): Promise<RunEvent[]> {
  const { task, step } = derivation;
  const state = getStep(run, step);
  try {
    if (task === 'expand') return [await expandStep(run, state, sources)];
    if (task === 'reuse') {
      if (!sources.lookup) throw new Error('the run is a rerun, but was opened without access to its past run');
      return await sources.lookup(run, state, sources);
    }
    return [await (task === 'gather' ? gatherOutputs(state, sources) : evaluateStep(run, state, task, sources))];
  } catch (error) {
    const cause: Cause =
      error instanceof InputError ? { reason: 'ExpressionFailed', message: error.message } : toLogDamagedCause(error);
    return [task === 'expand' ? { kind: 'Finished', phase: 'Failed', cause } : failStep(state, cause)];
  }
}

async function expandStep(run: Run, { step, output }: StepState, sources: DerivationSources): Promise<RunEvent> {
  const { started, pin } = run;
  if (!started || !pin || !output) throw new Error(`step "${step.spec.id}" has nothing to expand`);
  const expansion = await sources.expand({ spec: started.spec, pin, step, output: await sources.read(output) });
  return 'failure' in expansion
    ? { kind: 'Finished', phase: 'Failed', cause: expansion.failure }
    : { kind: 'Expanded', from: step.spec.id, ...expansion };
}

type Field = 'when' | 'forEach';

async function evaluateStep(run: Run, state: StepState, task: Field, sources: DerivationSources): Promise<RunEvent> {
  const expression = state.step[task];
  if (!expression) throw new Error(`step "${state.step.spec.id}" has no ${task}`);
  const used = new Set(findOutputsRead(expression.source, expression.reads));
  const bytes = [...used].reduce((sum, id) => sum + getPayloadBytes(getStep(run, id).output), 0);
  if (bytes > limits.expressionBytes) {
    const message = `reads outputs that come to ${formatBytes(bytes)}, and the limit for one expression is ${formatBytes(limits.expressionBytes)}. Have a script step sum them up, and read its output here.`;
    throw InputError.at(task, message);
  }
  const read = expression.reads.map(async (id) => {
    const from = getStep(run, id);
    const text = used.has(id) && from.output ? await sources.read(from.output) : undefined;
    return { id, phase: from.phase, text, isJson: yieldsJson(from), masked: from.masked };
  });
  const { source } = expression;
  const evaluation = { field: task, source, inputs: run.started?.inputs ?? {}, outputs: await Promise.all(read) };
  const result = await evaluateExpression(evaluation, sources);
  const step = state.step.spec.id;
  if ('failure' in result) return failStep(state, result.failure);
  if ('items' in result) return enforceItemLimit({ kind: 'FannedOut', step, items: result.items }, state, run);
  const cause = { reason: 'ConditionFalse', message: `its condition is false: ${source}` } as const;
  return result.holds ? { kind: 'ConditionMet', step } : { kind: 'Skipped', step, cause };
}

/** The total size of items is limited because an open run keeps them in memory. */
function enforceItemLimit(event: EventOfKind<'FannedOut'>, state: StepState, { steps }: Run): RunEvent {
  const values = [...event.items, ...[...steps.values()].flatMap(({ item }) => item?.value ?? [])];
  const bytes = values.reduce((sum, value) => sum + Buffer.byteLength(value), 0);
  if (bytes <= limits.itemBytes) return event;
  const message = `with its items, those of the run come to ${formatBytes(bytes)}, and the limit is ${formatBytes(limits.itemBytes)}. Give each item only what names its work, or split the lists between runs.`;
  return failStep(state, { reason: 'OutputTooLarge', message });
}

export const yieldsJson = ({ step, fan }: StepState): boolean => fan !== undefined || hasOutputSchema(step);

/** Combines the items' outputs into one JSON list, with null for each failed item. */
async function gatherOutputs(state: StepState, { read, store }: DerivationSources): Promise<RunEvent> {
  const { items = [], failed = 0 } = state.fan ?? {};
  const values: string[] = [];
  let bytes = 2;
  for (const { step, output } of items) {
    const text = output && (await read(output));
    const value = text !== undefined && hasOutputSchema(step) ? text : JSON.stringify(text ?? null);
    bytes += Buffer.byteLength(value) + Math.min(values.length, 1);
    if (bytes > limits.outputBytes) {
      const message = `its items' outputs come to at least ${bytes} bytes, and the limit for an output is ${formatBytes(limits.outputBytes)}. Make the items smaller, or split the list between steps.`;
      return failStep(state, { reason: 'OutputTooLarge', message });
    }
    values.push(value);
  }
  const message = `${failed} of its ${formatCount(items.length, 'item')} failed, and its output has null for each of those`;
  return {
    kind: 'Succeeded',
    step: state.step.spec.id,
    attempt: state.attempts,
    output: await store(`[${values.join(',')}]`),
    masked: items.some(({ masked }) => masked) || undefined,
    concern: failed > 0 ? { reason: 'ItemsFailed', message } : undefined,
    warnings: failed > 0 ? [`${message}.`] : [],
  };
}

/** A text is in memory up to four times: compressed, decompressed, decoded and parsed. */
const COPIES = 4;

/** Estimates the peak memory of a derivation, beyond what the run already holds. */
export function estimateDerivationBytes(run: Run, { task, step }: Derivation): number {
  const { step: settings, output, fan } = getStep(run, step);
  if (task === 'expand') return COPIES * getPayloadBytes(output);
  if (task === 'gather') return COPIES * Math.min(2 * limits.outputBytes, sumBlobBytes(fan?.items ?? []));
  // A rerun copies one payload at a time, and its size is not known until the past run is read.
  const copied = task === 'reuse' ? limits.outputBytes / COPIES : 0;
  const reads = (task === 'when' ? settings.when : settings.forEach)?.reads ?? [];
  return COPIES * (copied + Math.min(limits.expressionBytes, sumBlobBytes(reads.map((id) => getStep(run, id)))));
}

function sumBlobBytes(states: readonly StepState[]): number {
  return states.reduce((sum, { output }) => sum + (output && 'blob' in output ? output.bytes : 0), 0);
}

/** Turns a missing or damaged payload, which reopening would not restore, into a cause. Rethrows other errors. */
export function toLogDamagedCause(error: unknown): Cause {
  if (!(error instanceof PermanentStoreError)) throw error;
  return { reason: 'LogDamaged', message: error.message };
}
