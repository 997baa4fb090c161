import { randomUUID } from 'node:crypto';
import type { Catalog } from '../../core/catalog/catalog.ts';
import type { Pin, Snapshot } from '../../core/catalog/pin.ts';
import { openSnapshot } from '../../core/catalog/snapshot.ts';
import type { Command, EntryOf } from '../../core/run/entry.ts';
import { fold } from '../../core/run/fold.ts';
import { inSlices } from '../../core/slices.ts';
import type { Definition } from '../../core/workflow/definition.ts';
import type { Materialized } from '../../core/workflow/materialize.ts';
import { Memory } from '../rerun/memory.ts';
import type { RerunPlaces } from '../rerun/memory.ts';
import { Log } from '../store/log.ts';
import type { LogOptions } from '../store/log.ts';
import { LogReader } from '../store/reader.ts';
import { LastingStoreError } from '../store/store.ts';
import type { Store } from '../store/store.ts';
import { expanding, finishExpansion, partsToExpand } from '../tasks/expand.ts';
import type { Expansion, ExpansionSource } from './derive.ts';
import { Driver } from './driver.ts';
import type { DriverOptions } from './driver.ts';
import { ControllerMemory } from './memory.ts';
import type { RunMemory } from './memory.ts';

export interface OpenOptions extends Omit<DriverOptions, 'run' | 'log' | 'recall' | 'memory'> {
  store: Store;
  /** Without it, the run shares its process with no other. */
  memory?: RunMemory;
  /** Without these, a rerun can't be carried. */
  reruns?: RerunPlaces;
  /** Committed together with the takeover, before anything else is decided. */
  command?: Command;
  onFault: LogOptions['onFault'];
}

/** Reads the run's log, and takes the run over if it is under way. Where the log is empty, the caller begins it. */
export async function openRun(options: OpenOptions): Promise<Driver> {
  const { store, clock, closing, onFault, memory = new ControllerMemory().open('', closing.signal) } = options;
  const isMemoryScarce = (): boolean => memory.isScarce();
  const commits = await new LogReader(store, closing.signal).readOn();
  const run = fold(commits);
  for (const { entries } of commits) memory.add(entries);
  const log = new Log({
    store,
    length: commits.length,
    writer: randomUUID(),
    clock,
    signal: closing.signal,
    onFault,
    isMemoryScarce,
  });
  const past = options.reruns && new Memory(options.reruns, log, closing.signal);
  const driver = new Driver({ ...options, run, log, memory, recall: past?.recall.bind(past) });
  const takingOver = run.started && !run.finished && driver.begin({ kind: 'TookOver' });
  await Promise.all([takingOver, options.command && driver.command(options.command)]);
  return driver;
}

export function startedEntry(definition: Definition, materialized: Materialized, image?: string): EntryOf<'Started'> {
  // It says how this one run is made, so no later run takes it over with the spec.
  const { rerun: _rerun, ...spec } = definition.spec;
  const { steps, snapshot, inputs, parallelism, policy, workspace, warnings } = materialized;
  return { kind: 'Started', spec, steps, pin: snapshot.pin, inputs, parallelism, policy, workspace, image, warnings };
}

/** Where a run's pinned catalog is kept. */
export interface PinnedCatalogs {
  /** With at least these parts at hand. */
  open(pin: Pin, parts: readonly string[]): Promise<Catalog>;
  write(snapshot: Snapshot): Promise<void>;
}

/** A pinned catalog from the parts that were found of those asked for. */
export function openPinned(pin: Pin, found: ReadonlyMap<string, Uint8Array | undefined>): Catalog {
  const parts = requireParts(found);
  return openSnapshot(pin.digest, (name) => parts.get(name));
}

/** A part that is gone will not come back. */
export function requireParts(parts: ReadonlyMap<string, Uint8Array | undefined>): ReadonlyMap<string, Uint8Array> {
  for (const [name, bytes] of parts) {
    if (!bytes) throw new LastingStoreError(`the part ${name} of the run's catalog is missing`);
  }
  return parts as ReadonlyMap<string, Uint8Array>;
}

/** The steps that follow from a plan or from a workspace's skills, checked against the run's pinned catalog. */
export async function expansionOf(source: ExpansionSource, catalogs: PinnedCatalogs): Promise<Expansion> {
  const catalog = await catalogs.open(source.pin, partsToExpand(source));
  return finishExpansion(source, inSlices(expanding(source, catalog)), (snapshot) => catalogs.write(snapshot));
}
