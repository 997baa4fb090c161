import { count } from '../../core/input/text.ts';
import type { Entry } from '../../core/run/entry.ts';
import type { Run, StepState } from '../../core/run/run.ts';
import { judgeAttempt } from './attempt.ts';
import type { Action, Decision, Facts } from './decision.ts';

/**
 * What follows from the run's log and the facts. It is pure, and looks only at the steps that are running or next.
 * The caller applies the entries and asks again; once there are none, the actions and the wake-up hold.
 */
export function decide(run: Run, facts: Facts, now: number): Decision {
  if (!run.started || run.finished) return { entries: [], actions: actionsFor(run, facts) };
  const ended: Entry[] = [];
  const due: StepState[] = [];
  let wakeAt = Infinity;
  for (const state of run.running) {
    const { live, readyAt = now } = state;
    const judged = live
      ? judgeAttempt(state, live, facts.workers.get(live.worker) ?? { silentSince: now }, now)
      : { wakeAt: readyAt };
    if ('entry' in judged) ended.push(judged.entry);
    else if (!live && readyAt <= now) due.push(state);
    else wakeAt = Math.min(wakeAt, judged.wakeAt);
  }
  // A failure may stop further steps, so it is applied before anything is launched.
  const entries =
    [ended, expansions(run, facts), launches(run, due, run.started.parallelism), ending(run)].find(
      (found) => found.length > 0,
    ) ?? [];
  if (entries.length > 0) return { entries, actions: [] };
  return { entries, actions: actionsFor(run, facts), wakeAt: Number.isFinite(wakeAt) ? wakeAt : undefined };
}

function expansions(run: Run, facts: Facts): Entry[] {
  for (const { step } of run.unexpanded) {
    const expansion = facts.expansions.get(step.spec.id);
    if (!expansion) continue;
    return 'failure' in expansion
      ? [{ kind: 'Finished', phase: 'Failed', cause: expansion.failure }]
      : [{ kind: 'Expanded', from: step.spec.id, ...expansion }];
  }
  return [];
}

/** A step that is due for a retry has its slot already. After a failure, no other step gets one. */
function launches(run: Run, retries: readonly StepState[], parallelism: number): Entry[] {
  const chosen = [...retries];
  let free = run.failed.size > 0 ? 0 : parallelism - run.running.size;
  for (const state of run.ready) {
    if (free-- <= 0) break;
    chosen.push(state);
  }
  return chosen.map(({ step, attempts }, index) => ({
    kind: 'Launched',
    step: step.spec.id,
    attempt: attempts + 1,
    worker: run.workersLaunched + index + 1,
  }));
}

function ending(run: Run): Entry[] {
  if (run.running.size > 0 || run.unexpanded.size > 0) return [];
  const [first] = run.failed;
  if (first) {
    const others = run.failed.size > 1 ? ` (${count(run.failed.size - 1, 'other step')} failed too)` : '';
    const message = `step "${first.step.spec.id}" failed: ${first.cause?.message}${others}`;
    return [{ kind: 'Finished', phase: 'Failed', cause: { reason: first.cause?.reason ?? 'StepFailed', message } }];
  }
  if (run.ready.size > 0) return [];
  const cause = { reason: 'Succeeded', message: 'every step has succeeded' };
  return [{ kind: 'Finished', phase: 'Succeeded', cause }];
}

/** Launches come first: they are what the run waits for. */
function actionsFor(run: Run, facts: Facts): Action[] {
  const actions: Action[] = [];
  for (const worker of run.live.keys()) if (!facts.workers.has(worker)) actions.push({ kind: 'launch', worker });
  for (const worker of facts.workers.keys()) if (!run.live.has(worker)) actions.push({ kind: 'stop', worker });
  for (const { step } of run.finished ? [] : run.unexpanded) {
    if (!facts.expansions.has(step.spec.id)) actions.push({ kind: 'expand', step: step.spec.id });
  }
  return actions;
}
