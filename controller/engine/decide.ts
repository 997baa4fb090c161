import { count } from '../../core/input/text.ts';
import type { Entry } from '../../core/run/entry.ts';
import type { Run } from '../../core/run/run.ts';
import { judgeWorkers, writeHeartbeat } from './attempt.ts';
import { grantCalls } from './calls.ts';
import { deadlineExceeded } from './deadline.ts';
import { derivationKey, isDue } from './decision.ts';
import type { Action, Decision, Facts, Moment } from './decision.ts';
import { passGates } from './gates.ts';
import { haltForDebt } from './halt.ts';
import { hireAhead } from './hire.ts';
import { assignAttempts, launchAttempts } from './launch.ts';

/** Each sees the entries of those before it applied: a failure, for one, may stop further steps. */
const STAGES = [
  keepHold,
  judgeWorkers,
  failOnceIdle,
  haltForDebt,
  passGates,
  launchAttempts,
  assignAttempts,
  endRun,
  grantCalls,
  hireAhead,
  writeHeartbeat,
];

/**
 * What follows from the run's log and the facts. It is pure, and looks only at the steps that are running or next.
 * The caller applies the entries and asks again; once there are none, the actions and the wake-up hold.
 */
export function decide(run: Run, facts: Facts, now: number): Decision {
  const derivations: Action[] = [];
  let wakeAt = Infinity;
  const moment: Moment = {
    run,
    facts,
    now,
    wake: (at) => void (wakeAt = Math.min(wakeAt, at)),
    derive(derivation) {
      const key = derivationKey(derivation);
      if (!facts.derived.has(key)) derivations.push({ kind: 'derive', ...derivation });
      return facts.derived.get(key) ?? [];
    },
  };
  for (const stage of run.started && !run.finished ? STAGES : []) {
    const entries = stage(moment);
    if (entries.length > 0) return { entries, actions: [] };
  }
  const actions = [...workerActions(run, facts), ...derivations];
  return { entries: [], actions, wakeAt: Number.isFinite(wakeAt) ? wakeAt : undefined };
}

function failOnceIdle({ run, facts: { failing } }: Moment): Entry[] {
  if (!failing || [...run.running].some(({ live }) => live)) return [];
  return [{ kind: 'Finished', phase: 'Failed', cause: failing }];
}

function keepHold({ run, facts }: Moment): Entry[] {
  const hold = facts.failing ?? facts.hold;
  const same = hold?.reason === run.held?.reason && hold?.message === run.held?.message;
  return same ? [] : [{ kind: 'Held', cause: hold }];
}

function endRun(moment: Moment): Entry[] {
  const { run } = moment;
  if (run.running.size > 0 || run.unexpanded.size > 0) return timeOut(moment);
  const [first] = run.failed;
  if (first) {
    const others = run.failed.size > 1 ? ` (${count(run.failed.size - 1, 'other step')} failed too)` : '';
    const message = `step "${first.step.spec.id}" failed: ${first.cause?.message}${others}`;
    return [{ kind: 'Finished', phase: 'Failed', cause: { reason: first.cause?.reason ?? 'StepFailed', message } }];
  }
  const { gated, ready, asking, unfunded } = run;
  if ([gated, ready.own, ready.shared, asking, unfunded].some(({ size }) => size > 0)) return timeOut(moment);
  return [{ kind: 'Finished', phase: 'Succeeded', cause: { reason: 'Succeeded', message: describeSuccess(run) } }];
}

function timeOut(moment: Moment): Entry[] {
  const { run } = moment;
  if (run.deadline === undefined || run.suspended || !isDue(run.deadline, moment)) return [];
  return [deadlineExceeded(run)];
}

function describeSuccess({ steps }: Run): string {
  const among = (wanted: string): number => [...steps.values()].filter(({ phase }) => phase === wanted).length;
  const [skipped, failed] = [among('Skipped'), among('Failed')];
  const others = [skipped > 0 && `${skipped} skipped`, failed > 0 && `${failed} failed, as allowed`].filter(Boolean);
  return others.length > 0 ? `every required step has succeeded (${others.join('; ')})` : 'every step has succeeded';
}

/** Launches come first: they are what the run waits for. */
function workerActions(run: Run, facts: Facts): Action[] {
  const actions: Action[] = [];
  for (const worker of run.workers.keys()) if (!facts.workers.has(worker)) actions.push({ kind: 'launch', worker });
  for (const worker of facts.workers.keys()) if (!run.workers.has(worker)) actions.push({ kind: 'stop', worker });
  return actions;
}
