import type { Catalog } from '../../core/catalog/catalog.ts';
import { pairItems } from '../../core/rerun/compare.ts';
import type { Side } from '../../core/rerun/ingredient.ts';
import type { Body, Commit } from '../../core/run/entry.ts';
import { asRemnant } from '../../core/run/expired.ts';
import { fold } from '../../core/run/fold.ts';
import type { Fan, Run, StepState } from '../../core/run/run.ts';
import type { Checkpoint } from '../../core/run/transcript.ts';
import type { PinnedCatalogs } from '../driver/open.ts';
import { checkPacked, readPacked } from '../store/bodies.ts';
import type { BlobBody, Packed } from '../store/bodies.ts';
import { LogReader } from '../store/reader.ts';
import { LastingStoreError } from '../store/store.ts';
import type { Store } from '../store/store.ts';

/** Where a past run is kept. */
export interface PastPlace {
  store: Store;
  /** A part that is gone is a `LastingStoreError`. */
  catalogs: Pick<PinnedCatalogs, 'open'>;
  /** Reads its log once there is memory for that. Without it, the run shares its process with no other. */
  withRoom?: <T>(signal: AbortSignal, read: () => Promise<T>) => Promise<T>;
}

/** What the fold drops of a step. */
interface Trace {
  /** Only those that may hold a prompt. */
  checkpoints: Body[];
  warnings: Set<string>;
}

/** A run that another takes results from, as it was when it was opened. Whatever is gone throws a `LastingStoreError`. */
export class PastRun implements Side {
  readonly run: Run;
  readonly catalog: Catalog;
  readonly #store: Store;
  readonly #signal: AbortSignal;
  readonly #reader: LogReader;
  readonly #traces: Map<string, Trace>;
  readonly #pairs = new WeakMap<Fan, Map<StepState, StepState | undefined>>();

  static async open({ store, catalogs, withRoom }: PastPlace, signal: AbortSignal): Promise<PastRun> {
    const read = async (): Promise<{ run: Run; traces: Map<string, Trace> }> => {
      const commits = await new LogReader(store, signal).readOn();
      return { run: fold(commits), traces: tracesIn(commits) };
    };
    const { run, traces } = await (withRoom?.(signal, read) ?? read());
    if (!run.pin) throw new LastingStoreError('it was deleted');
    return new PastRun({ run, catalog: await catalogs.open(run.pin, run.pin.parts) }, store, signal, traces);
  }

  private constructor({ run, catalog }: Side, store: Store, signal: AbortSignal, traces: Map<string, Trace>) {
    this.run = run;
    this.catalog = catalog;
    this.#store = store;
    this.#signal = signal;
    this.#reader = new LogReader(store, signal);
    this.#traces = traces;
  }

  /** The past step that stands for this one of a rerun. */
  counterpartOf(state: StepState): StepState | undefined {
    const { step, fan } = state.item?.of ?? {};
    if (!step || !fan) return this.run.steps.get(state.step.spec.id);
    if (!this.#pairs.has(fan)) {
      const values = fan.items.map(({ item }) => item?.value ?? '');
      const paired = pairItems(step.spec.id, values, this.run);
      this.#pairs.set(fan, new Map(fan.items.map((item, index) => [item, paired[index]])));
    }
    return this.#pairs.get(fan)?.get(state);
  }

  text(body: Body): Promise<string> {
    return this.#reader.text(body);
  }

  /** The blob as it is stored, for a copy that never holds its text. */
  async packed(body: BlobBody): Promise<Packed> {
    const stored = await readPacked(this.#store.blobs, body, this.#signal);
    const packed = await checkPacked({ name: body.blob, bytes: body.bytes }, stored);
    if (!packed) throw new LastingStoreError(`the run's blob ${body.blob} is damaged`);
    return packed;
  }

  warningsOf({ step }: StepState): string[] {
    return [...(this.#traces.get(step.spec.id)?.warnings ?? [])];
  }

  /** The step's last prompt as a checkpoint without messages, or what has stayed of that. A lost one is passed over. */
  async promptOf({ step, reused }: StepState): Promise<string | undefined> {
    if (step.work.kind !== 'agent' && step.work.kind !== 'plan') return undefined;
    const bodies = reused?.prompt ? [reused.prompt] : (this.#traces.get(step.spec.id)?.checkpoints ?? []);
    for (const body of bodies.toReversed().filter(mayHoldPrompt)) {
      const text = await this.text(body).catch((error: unknown) =>
        error instanceof LastingStoreError ? undefined : Promise.reject(error),
      );
      const prompt = text && promptIn(text);
      if (prompt) return prompt;
    }
    return undefined;
  }
}

const mayHoldPrompt = (body: Body): boolean => 'blob' in body || body.text.includes('"prompt');

function promptIn(checkpoint: string): string | undefined {
  const remnant = asRemnant(checkpoint);
  if (remnant) return remnant.prompted && remnant.thread === undefined ? checkpoint : undefined;
  const { thread, prompt } = JSON.parse(checkpoint) as Checkpoint;
  return prompt && thread === undefined ? JSON.stringify({ prompt, messages: [] } satisfies Checkpoint) : undefined;
}

function tracesIn(commits: readonly Commit[]): Map<string, Trace> {
  const traces = new Map<string, Trace>();
  for (const entry of commits.flatMap(({ entries }) => entries)) {
    if (entry.kind !== 'Checkpointed' && entry.kind !== 'Succeeded') continue;
    const trace = traces.get(entry.step) ?? { checkpoints: [], warnings: new Set() };
    traces.set(entry.step, trace);
    if (entry.kind === 'Checkpointed' && mayHoldPrompt(entry.body)) trace.checkpoints.push(entry.body);
    for (const warning of entry.warnings) trace.warnings.add(warning);
  }
  return traces;
}
