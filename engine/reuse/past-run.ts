import { getKindInfo } from '../../core/api/step-kinds.ts';
import type { Catalog } from '../../core/catalog/catalog.ts';
import type { Commit } from '../../core/run/events.ts';
import type { BlobPayload, Payload } from '../../core/run/payload.ts';
import { replay } from '../../core/run/replay.ts';
import type { Fan, Run, StepState } from '../../core/run/run.ts';
import { parseExpiredCheckpoint, type Checkpoint } from '../../core/run/transcript.ts';
import { LogReader } from '../log/log.ts';
import { readPackedBlob, verifyPackedBlob, type PackedPayload } from '../log/payloads.ts';
import { PermanentStoreError, type PinnedCatalogs, type Store } from '../store.ts';
import type { RunWithCatalog } from './cache-key.ts';
import { pairFanItems } from './compare.ts';

/** Where a past run is stored. */
export interface PastRunLocation {
  store: Store;
  /** Throws a `PermanentStoreError` for a missing part. */
  catalogs: Pick<PinnedCatalogs, 'open'>;
  /** Calls `read` once there is enough memory for the log. Omit it when the run is the only one in its process. */
  withBudget?: <T>(signal: AbortSignal, read: () => Promise<T>) => Promise<T>;
}

/** The parts of a step's history that replay discards. */
interface StepHistory {
  /** Only the checkpoints that may contain a prompt. */
  checkpoints: Payload[];
  warnings: Set<string>;
}

/** The run that a rerun reuses, as it was when opened. Reading missing data throws a `PermanentStoreError`. */
export class PastRun implements RunWithCatalog {
  readonly run: Run;
  readonly catalog: Catalog;
  readonly #store: Store;
  readonly #signal: AbortSignal;
  readonly #reader: LogReader;
  readonly #histories: Map<string, StepHistory>;
  readonly #pairs = new WeakMap<Fan, Map<StepState, StepState | undefined>>();

  static async open({ store, catalogs, withBudget }: PastRunLocation, signal: AbortSignal): Promise<PastRun> {
    const read = async (): Promise<{ run: Run; histories: Map<string, StepHistory> }> => {
      const commits = await new LogReader(store, signal).readNew();
      return { run: replay(commits), histories: collectHistories(commits) };
    };
    const { run, histories } = await (withBudget?.(signal, read) ?? read());
    if (!run.pin) throw new PermanentStoreError('it was deleted');
    return new PastRun({ run, catalog: await catalogs.open(run.pin, run.pin.parts) }, store, signal, histories);
  }

  private constructor(past: RunWithCatalog, store: Store, signal: AbortSignal, histories: Map<string, StepHistory>) {
    this.run = past.run;
    this.catalog = past.catalog;
    this.#store = store;
    this.#signal = signal;
    this.#reader = new LogReader(store, signal);
    this.#histories = histories;
  }

  /** Returns the past step that corresponds to this step of the rerun. */
  findCounterpart(state: StepState): StepState | undefined {
    const { step, fan } = state.item?.of ?? {};
    if (!step || !fan) return this.run.steps.get(state.step.spec.id);
    if (!this.#pairs.has(fan)) {
      const values = fan.items.map(({ item }) => item?.value ?? '');
      const paired = pairFanItems(step.spec.id, values, this.run);
      this.#pairs.set(fan, new Map(fan.items.map((item, index) => [item, paired[index]])));
    }
    return this.#pairs.get(fan)?.get(state);
  }

  readPayload(payload: Payload): Promise<string> {
    return this.#reader.readPayload(payload);
  }

  /** Returns the blob still compressed, so that it can be copied without holding its text in memory. */
  async readPacked(payload: BlobPayload): Promise<PackedPayload> {
    const stored = await readPackedBlob(this.#store.blobs, payload, this.#signal);
    const packed = await verifyPackedBlob({ name: payload.blob, bytes: payload.bytes }, stored);
    if (!packed) throw new PermanentStoreError(`the run's blob ${payload.blob} is damaged`);
    return packed;
  }

  getWarnings({ step }: StepState): string[] {
    return [...(this.#histories.get(step.spec.id)?.warnings ?? [])];
  }

  /** Returns the step's last readable prompt as a checkpoint without messages, or its expired form. */
  async readPrompt({ step, reused }: StepState): Promise<string | undefined> {
    if (!getKindInfo(step).callsModel) return undefined;
    const payloads = reused?.prompt ? [reused.prompt] : (this.#histories.get(step.spec.id)?.checkpoints ?? []);
    for (const payload of payloads.toReversed().filter(mayHoldPrompt)) {
      const text = await this.#reader.tryReadPayload(payload);
      const prompt = text && extractPrompt(text);
      if (prompt) return prompt;
    }
    return undefined;
  }
}

const mayHoldPrompt = (payload: Payload): boolean => 'blob' in payload || payload.text.includes('"prompt');

function extractPrompt(checkpoint: string): string | undefined {
  const expired = parseExpiredCheckpoint(checkpoint);
  if (expired) return expired.prompted && expired.thread === undefined ? checkpoint : undefined;
  const { thread, prompt } = JSON.parse(checkpoint) as Checkpoint;
  return prompt && thread === undefined ? JSON.stringify({ prompt, messages: [] } satisfies Checkpoint) : undefined;
}

function collectHistories(commits: readonly Commit[]): Map<string, StepHistory> {
  const histories = new Map<string, StepHistory>();
  for (const event of commits.flatMap(({ events }) => events)) {
    if (event.kind !== 'Checkpointed' && event.kind !== 'Succeeded') continue;
    const history = histories.get(event.step) ?? { checkpoints: [], warnings: new Set() };
    histories.set(event.step, history);
    if (event.kind === 'Checkpointed' && mayHoldPrompt(event.payload)) history.checkpoints.push(event.payload);
    for (const warning of event.warnings) history.warnings.add(warning);
  }
  return histories;
}
