import type { Pin } from '../../core/catalog/pin.ts';
import { outputsReadBy } from '../../core/expression/tree.ts';
import { InputError } from '../../core/input/problem.ts';
import { count } from '../../core/input/text.ts';
import { formatBytes, limits } from '../../core/limits.ts';
import { sizeOf } from '../../core/run/blob.ts';
import type { Body, Entry, EntryOf } from '../../core/run/entry.ts';
import type { Cause } from '../../core/run/report.ts';
import { stepOf } from '../../core/run/run.ts';
import type { Run, StepState } from '../../core/run/run.ts';
import { hasSchema } from '../../core/workflow/step.ts';
import type { Step } from '../../core/workflow/step.ts';
import type { Derivation } from '../engine/decision.ts';
import { failStep } from '../engine/retry.ts';
import { LastingStoreError } from '../store/store.ts';
import { evaluateExpression } from '../tasks/evaluate.ts';
import type { Offload } from '../tasks/evaluate.ts';
import type { InTurn } from './pace.ts';

export interface ExpansionSource {
  spec: EntryOf<'Started'>['spec'];
  pin: Pin;
  step: Step;
  output: string;
}

export type Expansion = { steps: Step[]; pin?: Pin; warnings: string[] } | { failure: Cause };

export interface Sources {
  read: (body: Body) => Promise<string>;
  store: (text: string) => Promise<Body>;
  expand: (source: ExpansionSource) => Promise<Expansion>;
  /** Settles whether a step of a rerun is reused. */
  recall?: (run: Run, state: StepState, sources: Sources) => Promise<Entry[]>;
  inTurn: InTurn;
  offload?: Offload;
}

/** The entries that follow from outputs. Those never change, so the entries hold for as long as the step waits for them. */
export async function derive(run: Run, { task, step }: Derivation, sources: Sources): Promise<Entry[]> {
  const state = stepOf(run, step);
  try {
    if (task === 'expand') return [await expand(run, state, sources)];
    if (task === 'reuse') return await (sources.recall ?? unreachable)(run, state, sources);
    return [await (task === 'gather' ? gather(state, sources) : evaluate(run, state, task, sources))];
  } catch (error) {
    const cause = error instanceof InputError ? { reason: 'ExpressionFailed', message: error.message } : damage(error);
    return [task === 'expand' ? { kind: 'Finished', phase: 'Failed', cause } : failStep(state, cause)];
  }
}

/** A text is in memory compressed, inflated and decoded, and then as what is made of it. */
const COPIES = 4;

/** About the most memory that the derivation takes, beyond what the run holds already. */
export function memoryFor(run: Run, { task, step }: Derivation): number {
  const { step: settings, output, fan } = stepOf(run, step);
  if (task === 'expand') return COPIES * sizeOf(output);
  if (task === 'gather') return COPIES * Math.min(2 * limits.outputBytes, blobBytes(fan?.items ?? []));
  // A rerun copies one body at a time, whose size only the past run knows.
  const copied = task === 'reuse' ? limits.outputBytes / COPIES : 0;
  const reads = (task === 'when' ? settings.when : settings.forEach)?.reads ?? [];
  return COPIES * (copied + Math.min(limits.expressionBytes, blobBytes(reads.map((id) => stepOf(run, id)))));
}

function blobBytes(states: readonly StepState[]): number {
  return states.reduce((sum, { output }) => sum + (output && 'blob' in output ? output.bytes : 0), 0);
}

function unreachable(): never {
  throw new Error('the run is a rerun, and was opened without a way to its past');
}

/** A body that is gone fails what needs it, as opening the run anew would not bring it back. Other errors go on up. */
export function damage(error: unknown): Cause {
  if (!(error instanceof LastingStoreError)) throw error;
  return { reason: 'LogDamaged', message: error.message };
}

async function expand({ started, pin }: Run, { step, output }: StepState, sources: Sources): Promise<Entry> {
  if (!started || !pin || !output) throw new Error(`step "${step.spec.id}" has nothing to expand`);
  const expansion = await sources.expand({ spec: started.spec, pin, step, output: await sources.read(output) });
  return 'failure' in expansion
    ? { kind: 'Finished', phase: 'Failed', cause: expansion.failure }
    : { kind: 'Expanded', from: step.spec.id, ...expansion };
}

async function evaluate(run: Run, state: StepState, task: 'when' | 'forEach', sources: Sources): Promise<Entry> {
  const expression = state.step[task];
  if (!expression) throw new Error(`step "${state.step.spec.id}" has no ${task}`);
  const used = new Set(outputsReadBy(expression.source, expression.reads));
  const bytes = [...used].reduce((sum, id) => sum + sizeOf(stepOf(run, id).output), 0);
  if (bytes > limits.expressionBytes) {
    const message = `reads outputs that come to ${formatBytes(bytes)}, and the limit for one expression is ${formatBytes(limits.expressionBytes)}. Have a script step sum them up, and read its output here.`;
    throw InputError.at(task, message);
  }
  const read = expression.reads.map(async (id) => {
    const from = stepOf(run, id);
    const text = used.has(id) && from.output ? await sources.read(from.output) : undefined;
    return { id, phase: from.phase, text, isJson: yieldsJson(from), masked: from.masked };
  });
  const { source } = expression;
  const evaluation = { field: task, source, inputs: run.started?.inputs ?? {}, outputs: await Promise.all(read) };
  const result = await evaluateExpression(evaluation, sources);
  const step = state.step.spec.id;
  if ('failure' in result) return failStep(state, result.failure);
  if ('items' in result) return withinItemLimit({ kind: 'FannedOut', step, items: result.items }, state, run);
  const cause = { reason: 'ConditionFalse', message: `its condition is false: ${source}` };
  return result.holds ? { kind: 'Cleared', step } : { kind: 'Skipped', step, cause };
}

/** An open run keeps its items in memory. */
function withinItemLimit(entry: EntryOf<'FannedOut'>, state: StepState, { steps }: Run): Entry {
  const values = [...entry.items, ...[...steps.values()].flatMap(({ item }) => item?.value ?? [])];
  const bytes = values.reduce((sum, value) => sum + Buffer.byteLength(value), 0);
  if (bytes <= limits.itemBytes) return entry;
  const message = `with its items, those of the run come to ${formatBytes(bytes)}, and the limit is ${formatBytes(limits.itemBytes)}. Give each item only what names its work, or split the lists between runs.`;
  return failStep(state, { reason: 'OutputTooLarge', message });
}

export const yieldsJson = ({ step, fan }: StepState): boolean => fan !== undefined || hasSchema(step);

/** The items' outputs as one JSON list, with null for each that failed. */
async function gather(state: StepState, { read, store }: Sources): Promise<Entry> {
  const { items = [], failed = 0 } = state.fan ?? {};
  const values: string[] = [];
  let bytes = 2;
  for (const { step, output } of items) {
    const text = output && (await read(output));
    const value = text !== undefined && hasSchema(step) ? text : JSON.stringify(text ?? null);
    bytes += Buffer.byteLength(value) + Math.min(values.length, 1);
    if (bytes > limits.outputBytes) return tooLarge(state, "its items' outputs", bytes);
    values.push(value);
  }
  const message = `${failed} of its ${count(items.length, 'item')} failed, and its output has null for each of those`;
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

function tooLarge(state: StepState, what: string, bytes: number): Entry {
  const message = `${what} come to at least ${bytes} bytes, and the limit for an output is ${formatBytes(limits.outputBytes)}. Make the items smaller, or split the list between steps.`;
  return failStep(state, { reason: 'OutputTooLarge', message });
}
