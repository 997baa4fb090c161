import type { Entry } from '../../core/run/entry.ts';
import { isPaused, stepOf } from '../../core/run/run.ts';
import type { Run, WorkerState } from '../../core/run/run.ts';
import { isDue } from './decision.ts';
import type { Moment } from './decision.ts';
import { freeSlots, SHARED_CAPACITY, sharedWorkers } from './launch.ts';

/** The most early workers, and the most shared ones, that a run has. */
const MOST_EARLY = 4;
const MOST_SHARED = 8;

/** After a hired worker was lost, as to a full quota, so long passes before shared ones are added again. */
const REHIRE_MS = 30_000;

/** Where steps end sooner than this, the workers that are there have room again before a new pod could start. */
export const SLOW_STEP_MS = 1500;

/** Keeps workers ready for the work that is next, and lets go of those for which none is in sight. */
export function hireAhead(moment: Moment): Entry[] {
  const { run } = moment;
  const idle = [...run.workers.values()].filter(({ attempts }) => attempts.size === 0);
  if (!expectsWork(run)) return idle.map(release);
  const early = idle.filter(({ step }) => step !== undefined);
  const stale = early.filter(({ step = '' }) => stepOf(run, step).idle > 0);
  if (stale.length > 0) return stale.map(release);
  const entries = scaleShared(moment);
  if (entries.length > 0) return entries;
  for (const { step } of run.next) {
    if (early.length + entries.length >= MOST_EARLY) break;
    entries.push({ kind: 'Hired', worker: run.workersLaunched + entries.length + 1, step: step.spec.id });
  }
  return entries;
}

const release = ({ number }: WorkerState): Entry => ({ kind: 'Released', worker: number });

/** A run that waits for a person holds no pod, and an idle worker never takes the room that an attempt lacks. */
function expectsWork(run: Run): boolean {
  if (isPaused(run) || run.failed.size > 0 || run.running.size + run.gated.size === 0) return false;
  for (const { live } of run.running) if (live?.heldUp) return false;
  return true;
}

function scaleShared(moment: Moment): Entry[] {
  const { run } = moment;
  const workers = sharedWorkers(run);
  if (workers.length === 0) return [];
  const waiting = Math.min(run.ready.shared.size, freeSlots(run));
  const work = workers.reduce((sum, { attempts }) => sum + attempts.size, waiting);
  const wanted = Math.min(Math.max(Math.ceil(work / SHARED_CAPACITY), 1), MOST_SHARED);
  if (wanted <= workers.length) {
    const idle = workers.filter(({ attempts }) => attempts.size === 0).reverse();
    return idle.slice(0, workers.length - wanted).map(release);
  }
  const busySince = Math.min(...workers.map(({ attempts: [oldest] }) => oldest?.assigned?.at ?? Infinity));
  if (busySince === Infinity) return [];
  const allowedAt = Math.max(busySince + SLOW_STEP_MS, (run.hiredLostAt ?? -Infinity) + REHIRE_MS);
  return isDue(allowedAt, moment) ? [{ kind: 'Hired', worker: run.workersLaunched + 1 }] : [];
}
