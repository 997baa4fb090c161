import type { CommandRequest, RunRepository, StoredRun } from '../../client/runs/stored-run.ts';
import { findWorstLabel, getStatusLabel, needsAttention, type RunView } from '../../client/runs/view.ts';
import { findWorstHealth } from '../../core/run/health.ts';
import { rethrowAsNotFound } from '../api/request.ts';
import type { RunList, RunRow } from '../api/responses.ts';
import { LiveRun } from './live-run.ts';

const STRIP_CELLS = 12;

/** Where the page's runs are: a namespace, or this machine. */
export interface RunSource {
  list(): Promise<RunList>;
  /** The run, caught up with its log. */
  open(name: string): Promise<LiveRun>;
  /** Resolves once the order has taken effect, or with why it has none. */
  send(run: StoredRun, command: CommandRequest): Promise<string | undefined>;
  /** Why this server stopped carrying the run, if it did so for a fault. */
  getExecutionError?(name: string): string | undefined;
  /** Resolves once nothing that it started is left. */
  settled(): Promise<unknown>;
}

export function createUnavailableRunSource(why: Error): RunSource {
  const refuse = (): Promise<never> => Promise.reject(why);
  return { list: refuse, open: refuse, send: refuse, settled: () => Promise.resolve() };
}

export function buildRunRow(name: string, view: RunView, createdAt: number): RunRow {
  const { phase, reason, message, waits, done, total, usage, finishedAt, waves, steps } = view;
  const wavesPerCell = Math.ceil(waves.length / STRIP_CELLS);
  const cells = waves.flatMap((_, at) => (at % wavesPerCell ? [] : [waves.slice(at, at + wavesPerCell)]));
  const strip = cells.flatMap((cell) => findWorstHealth(cell)?.health ?? []);
  const stripLabels = cells.map((cell) => findWorstLabel(cell.map(({ label }) => label)));
  const progress = `${done}/${total}`;
  // A failure that the run went on from is not why it has failed, or waits.
  const unhealthy = steps.filter(needsAttention).sort((a, b) => a.wave - b.wave);
  const step = findWorstHealth(unhealthy.filter(({ continued }) => !continued || !reason || phase === 'Succeeded'));
  const stepWave = waves.find(({ wave }) => wave === step?.wave);
  const worst =
    step && stepWave ? { ...stepWave, health: step.health, label: getStatusLabel(step) } : findWorstHealth(waves);
  const trouble = step && `${step.id}: ${step.message ?? step.reason}`;
  return {
    name,
    phase,
    reason,
    message,
    waits,
    progress,
    createdAt,
    finishedAt,
    usage,
    worst,
    trouble,
    strip,
    stripLabels,
  };
}

const MAX_CACHED_RUNS = 24;

/** The runs that were looked at last, kept so that the next look reads only what is new. */
export class LiveRunCache {
  readonly #runs: RunRepository;
  readonly #signal: AbortSignal;
  /** The least recently used first. */
  readonly #cached = new Map<string, LiveRun>();

  constructor(runs: RunRepository, signal: AbortSignal) {
    this.#runs = runs;
    this.#signal = signal;
  }

  async open(name: string): Promise<LiveRun> {
    const run = this.#cached.get(name) ?? (await this.#find(name));
    const found = run.reader.stored.name;
    this.#cached.delete(found);
    this.#cached.set(found, run);
    for (const old of [...this.#cached.keys()].slice(0, -MAX_CACHED_RUNS)) this.#cached.delete(old);
    await run.catchUp();
    if (!run.reader.isDeleted) return run;
    // A new Workflow may have its name.
    this.#cached.delete(found);
    return this.open(name);
  }

  /** Forgets a run that has ended, which a list has read only for its row. */
  release(name: string): void {
    if (this.#cached.get(name)?.isRead === false) this.#cached.delete(name);
  }

  async #find(name: string): Promise<LiveRun> {
    const stored = await this.#runs.find(name).catch(rethrowAsNotFound);
    return this.#cached.get(stored.name) ?? new LiveRun(stored, this.#signal);
  }
}
