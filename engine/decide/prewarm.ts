import type { RunEvent } from '../../core/run/events.ts';
import { getStep, isPaused, type Run, type WorkerState } from '../../core/run/run.ts';
import { isDue, type DecisionContext } from './context.ts';
import { countFreeSlots, getSharedWorkers, SHARED_WORKER_CAPACITY } from './launch.ts';

/** Limits per run. */
const MAX_PREWARMED_WORKERS = 4;
const MAX_SHARED_WORKERS = 8;

/** No shared worker is added for this long after an idle worker is lost, for example to a full quota. */
const SCALE_UP_BACKOFF_MS = 30_000;

/** If steps finish faster than this, the existing workers have capacity again before a new pod could start. */
export const SLOW_STEP_MS = 1500;

/** Starts workers ahead of upcoming steps, and releases idle workers that have no upcoming work. */
export function prewarmWorkers(context: DecisionContext): RunEvent[] {
  const { run } = context;
  const idle = [...run.workers.values()].filter(({ attempts }) => attempts.size === 0);
  if (!expectsWork(run)) return idle.map(releaseWorker);
  const prewarmed = idle.filter(({ step }) => step !== undefined);
  const stale = prewarmed.filter(({ step = '' }) => getStep(run, step).inactiveDependencies > 0);
  if (stale.length > 0) return stale.map(releaseWorker);
  const events = scaleShared(context);
  if (events.length > 0) return events;
  for (const { step } of run.prewarmCandidates) {
    if (prewarmed.length + events.length >= MAX_PREWARMED_WORKERS) break;
    events.push({ kind: 'WorkerRequested', worker: run.workersLaunched + events.length + 1, step: step.spec.id });
  }
  return events;
}

const releaseWorker = ({ number }: WorkerState): RunEvent => ({ kind: 'WorkerReleased', worker: number });

/** A run that waits for a user keeps no pods, and an idle worker must not use quota that a blocked attempt needs. */
function expectsWork(run: Run): boolean {
  if (isPaused(run) || run.failed.size > 0 || run.running.size + run.awaitingPrecondition.size === 0) return false;
  for (const { live } of run.running) if (live?.startBlocked) return false;
  return true;
}

function scaleShared(context: DecisionContext): RunEvent[] {
  const { run } = context;
  const workers = getSharedWorkers(run);
  if (workers.length === 0) return [];
  const waiting = Math.min(run.ready.shared.size, countFreeSlots(run));
  const work = workers.reduce((sum, { attempts }) => sum + attempts.size, waiting);
  const wanted = Math.min(Math.max(Math.ceil(work / SHARED_WORKER_CAPACITY), 1), MAX_SHARED_WORKERS);
  if (wanted <= workers.length) {
    const idle = workers.filter(({ attempts }) => attempts.size === 0).reverse();
    return idle.slice(0, workers.length - wanted).map(releaseWorker);
  }
  const busySince = Math.min(...workers.map(({ attempts: [oldest] }) => oldest?.assigned?.at ?? Infinity));
  if (busySince === Infinity) return [];
  const allowedAt = Math.max(busySince + SLOW_STEP_MS, (run.prewarmedLostAt ?? -Infinity) + SCALE_UP_BACKOFF_MS);
  return isDue(allowedAt, context) ? [{ kind: 'WorkerRequested', worker: run.workersLaunched + 1 }] : [];
}
