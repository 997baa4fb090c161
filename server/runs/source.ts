import type { CommandRequest, RunRepository, StoredRun } from '../../client/runs/stored-run.ts';
import { findWorstLabel, getStatusLabel, needsAttention, type RunView } from '../../client/runs/view.ts';
import { findWorstHealth } from '../../core/run/health.ts';
import { rethrowAsNotFound } from '../api/request.ts';
import type { RunList, RunRow } from '../api/responses.ts';
import { LiveRun } from './live-run.ts';

const MAX_CACHED_RUNS = 24;

const STRIP_CELLS = 12;

/** Where the server finds runs: a namespace, or the local machine. */
export interface RunSource {
  list(): Promise<RunList>;
  /** Returns the run, up to date with its log. */
  open(name: string): Promise<LiveRun>;
  /** Resolves once the command is committed, or with the reason why it was refused. */
  send(run: StoredRun, command: CommandRequest): Promise<string | undefined>;
  /** The error that stopped this server from executing the run, if any. */
  getExecutionError?(name: string): string | undefined;
  /** Resolves once every execution that the source started has ended. */
  settled(): Promise<unknown>;
}

export function createUnavailableRunSource(why: Error): RunSource {
  const refuse = (): Promise<never> => Promise.reject(why);
  return { list: refuse, open: refuse, send: refuse, settled: () => Promise.resolve() };
}

/** An LRU cache of runs, so that the next request reads only new commits. */
export class LiveRunCache {
  readonly #runs: RunRepository;
  readonly #signal: AbortSignal;
  /** Least recently used first. */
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
    await run.refresh();
    if (!run.reader.isDeleted) return run;
    // A new Workflow may have the same name.
    this.#cached.delete(found);
    return this.open(name);
  }

  /** Evicts a run that was opened only to build its list row. */
  release(name: string): void {
    if (this.#cached.get(name)?.isRead === false) this.#cached.delete(name);
  }

  async #find(name: string): Promise<LiveRun> {
    const stored = await this.#runs.find(name).catch(rethrowAsNotFound);
    return this.#cached.get(stored.name) ?? new LiveRun(stored, this.#signal);
  }
}

export function buildRunRow(name: string, view: RunView, createdAt: number): RunRow {
  const { phase, reason, message, waits, done, total, usage, finishedAt, waves, steps } = view;
  const wavesPerCell = Math.ceil(waves.length / STRIP_CELLS);
  const cells = waves.flatMap((_, at) => (at % wavesPerCell ? [] : [waves.slice(at, at + wavesPerCell)]));
  const strip = cells.flatMap((cell) => findWorstHealth(cell)?.health ?? []);
  const stripLabels = cells.map((cell) => findWorstLabel(cell.map(({ label }) => label)));
  const progress = `${done}/${total}`;
  // A failure that the run continued past is not the reason why it failed or waits.
  const unhealthy = steps.filter(needsAttention).sort((a, b) => a.wave - b.wave);
  const step = findWorstHealth(unhealthy.filter(({ continued }) => !continued || !reason || phase === 'Succeeded'));
  const stepWave = waves.find(({ wave }) => wave === step?.wave);
  const worst =
    step && stepWave ? { ...stepWave, health: step.health, label: getStatusLabel(step) } : findWorstHealth(waves);
  const trouble = step && `${step.id}: ${step.message ?? step.reason}`;
  const overview = { name, phase, reason, message, waits, progress, createdAt, finishedAt, usage };
  return { ...overview, worst, trouble, strip, stripLabels };
}
