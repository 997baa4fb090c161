import { worstOf } from '../../../core/run/health.ts';
import type { Order, StoredRun } from '../../runs/runs.ts';
import { isTroubled } from '../../runs/shown.ts';
import type { Shown } from '../../runs/shown.ts';
import { statusLabel, worstLabel } from '../../runs/status-label.ts';
import type { RunList, RunRow } from '../api.ts';
import type { LiveRun } from './live-run.ts';

const STRIP_CELLS = 12;

/** Where the page's runs are: a namespace, or this machine. */
export interface RunSource {
  list(): Promise<RunList>;
  /** The run, caught up with its log. */
  open(name: string): Promise<LiveRun>;
  /** Resolves once the order has taken effect, or with why it has none. */
  give(run: StoredRun, order: Order): Promise<string | undefined>;
  /** Why this server stopped carrying the run, if it did so for a fault. */
  faultOf?(name: string): string | undefined;
  /** Resolves once nothing that it started is left. */
  settled(): Promise<unknown>;
}

export function noRuns(why: Error): RunSource {
  const refuse = (): Promise<never> => Promise.reject(why);
  return { list: refuse, open: refuse, give: refuse, settled: () => Promise.resolve() };
}

export function rowOf(name: string, shown: Shown, createdAt: number): RunRow {
  const { phase, reason, message, waits, done, total, usage, finishedAt, waves, steps } = shown;
  const stretch = Math.ceil(waves.length / STRIP_CELLS);
  const cells = waves.flatMap((_, at) => (at % stretch ? [] : [waves.slice(at, at + stretch)]));
  const strip = cells.flatMap((cell) => worstOf(cell)?.health ?? []);
  const stripLabels = cells.map((cell) => worstLabel(cell.map(({ label }) => label)));
  const progress = `${done}/${total}`;
  // A failure that the run went on from is not why it has failed, or waits.
  const troubled = steps.filter(isTroubled).sort((a, b) => a.wave - b.wave);
  const step = worstOf(troubled.filter(({ continued }) => !continued || !reason || phase === 'Succeeded'));
  const itsWave = waves.find(({ wave }) => wave === step?.wave);
  const worst = step && itsWave ? { ...itsWave, health: step.health, label: statusLabel(step) } : worstOf(waves);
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
