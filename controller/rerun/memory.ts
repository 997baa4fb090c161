import pLimit from 'p-limit';
import type { Catalog } from '../../core/catalog/catalog.ts';
import type { Pin } from '../../core/catalog/pin.ts';
import type { Body, Entry } from '../../core/run/entry.ts';
import type { Rerun } from '../../core/run/reuse.ts';
import type { Run, StepState } from '../../core/run/run.ts';
import type { Sources } from '../driver/derive.ts';
import type { Log } from '../store/log.ts';
import { LastingStoreError } from '../store/store.ts';
import { PastRun } from './past.ts';
import type { PastPlace } from './past.ts';
import { notReused, recall } from './recall.ts';
import type { Carried, Recalling } from './recall.ts';

/** How a rerun reaches what it compares. */
export interface RerunPlaces extends Pick<Recalling, 'services' | 'offloadOffers'> {
  past: (rerun: Rerun) => PastPlace;
  /** The run's own. */
  catalogs: PastPlace['catalogs'];
}

/** Each holds a compressed output in memory. */
const COPIES_AT_ONCE = 8;

/** The past run is gone, or a part of it is. */
class PastLost extends Error {}

/** A rerun's way to its past. It opens that at the first need, so an ordinary run pays nothing for it. */
export class Memory {
  readonly #places: RerunPlaces;
  readonly #log: Log;
  readonly #signal: AbortSignal;
  readonly #inLine = pLimit(COPIES_AT_ONCE);
  readonly #warned = new Set<string>();
  #past?: Promise<PastRun>;
  #catalog?: { digest: string; opened: Promise<Catalog> };

  constructor(places: RerunPlaces, log: Log, signal: AbortSignal) {
    this.#places = places;
    this.#log = log;
    this.#signal = signal;
  }

  /** What the past run has lost is done again, with a warning. */
  async recall(run: Run, state: StepState, sources: Sources): Promise<Entry[]> {
    const { pin, started: { rerun } = {} } = run;
    if (!pin || !rerun) throw new Error(`step "${state.step.spec.id}" is no part of a rerun`);
    try {
      this.#past ??= this.#fromPast(() => PastRun.open(this.#places.past(rerun), this.#signal));
      const [past, catalog] = await Promise.all([this.#past, this.#catalogOf(pin)]);
      const carry = (result: StepState): Promise<Carried> => this.#inLine(() => this.#carry(result, past));
      const { services, offloadOffers } = this.#places;
      return await recall(
        state,
        { now: { run, catalog }, past, services, offloadOffers, warned: this.#warned, carry },
        sources,
      );
    } catch (error) {
      if (!(error instanceof PastLost)) throw error;
      const message = `${rerun.of} can't be read: ${error.message}`;
      const warnings = [`it is not reused, as ${message}.`];
      const entries = notReused(state, [{ reason: 'PastRunLost', message }], run, undefined);
      return entries.map((entry) => (entry.kind === 'Compared' ? { ...entry, warnings } : entry));
    }
  }

  /** A repository's skills give the run a second snapshot. */
  #catalogOf(pin: Pin): Promise<Catalog> {
    if (this.#catalog?.digest !== pin.digest) {
      this.#catalog = {
        digest: pin.digest,
        opened: this.#log.persist(() => this.#places.catalogs.open(pin, pin.parts)),
      };
    }
    return this.#catalog.opened;
  }

  /** Copies the result into the run's own store, so that it outlives the past run. */
  async #carry(result: StepState, past: PastRun): Promise<Carried> {
    const copy = async (body: Body): Promise<Body> =>
      'text' in body ? body : this.#log.storePacked(await this.#fromPast(() => past.packed(body)));
    const output = await copy(result.output ?? { text: '' });
    const changes = result.changes && (await copy(result.changes));
    const snapshot = result.snapshot && (await copy(result.snapshot));
    const prompt = await this.#fromPast(() => past.promptOf(result));
    return { output, changes, snapshot, prompt: prompt === undefined ? undefined : await this.#log.storeBody(prompt) };
  }

  async #fromPast<T>(read: () => Promise<T>): Promise<T> {
    try {
      return await this.#log.persist(read);
    } catch (cause) {
      throw cause instanceof LastingStoreError ? new PastLost(cause.message, { cause }) : cause;
    }
  }
}
