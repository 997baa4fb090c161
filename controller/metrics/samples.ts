// The series of the gauges that name a run or a template. Each list has first what must outlast a cap.
import type { Health } from '../../core/run/health.ts';
import { runPhases } from '../../core/run/summary.ts';
import type { WorkflowObject } from '../kubernetes/objects.ts';
import type { ScheduleStanding } from '../schedule/standing.ts';
import type { ActiveRunView, Census } from './census.ts';
import type { Labels } from './slots.ts';

export interface Sample {
  labels: Labels;
  value: number;
}

/** What an alert is about comes before a failure, which needs nobody while its run goes on. */
const URGENCY: readonly Health[] = ['Stalled', 'Blocked', 'Failed', 'Concern', 'Healthy', 'Waiting', 'Complete'];

const greatestFirst = (samples: Sample[]): Sample[] => samples.sort((a, b) => b.value - a.value);
const secondsFrom = (since: number, now: number): number => Math.max(0, now - since) / 1000;

/** Every phase of each namespace that has a Workflow, so that a phase with none reads 0. */
export function runsByPhase(census: Census): Sample[] {
  const counts = new Map<string, Map<string, number>>();
  for (const { namespace, phase } of census.phases()) {
    const its = counts.get(namespace) ?? new Map(runPhases.map((each): [string, number] => [each, 0]));
    counts.set(namespace, its.set(phase, (its.get(phase) ?? 0) + 1));
  }
  const samples = [...counts].flatMap(([namespace, its]) =>
    [...its].map(([phase, value]) => ({ labels: { namespace, phase }, value })),
  );
  return greatestFirst(samples);
}

export function waveSteps(runs: readonly ActiveRunView[]): Sample[] {
  const byHealth = new Map(URGENCY.map((health): [Health, Sample[]] => [health, []]));
  for (const { namespace, name, summary } of runs) {
    for (const { wave, steps } of summary.waves) {
      const counts = new Map<Health, number>();
      for (const { health } of steps) counts.set(health, (counts.get(health) ?? 0) + 1);
      for (const [health, value] of counts) {
        byHealth.get(health)?.push({ labels: { namespace, workflow: name, wave: String(wave), health }, value });
      }
    }
  }
  return [...byHealth.values()].flat();
}

/** For each reason why a step of the run is Blocked, since when. */
function waitsOf({ summary, heldSince }: ActiveRunView): Map<string, number> {
  const waits = new Map<string, number>();
  for (const { health, reason = '', since, items } of summary.steps) {
    if (health !== 'Blocked' || items !== undefined) continue;
    // A spent budget also blocks the steps that were only queued, whose time is older than the wait.
    const pick = reason === 'BudgetSpent' ? Math.max : Math.min;
    waits.set(reason, pick(waits.get(reason) ?? since, since));
  }
  if (heldSince !== undefined && summary.reason !== undefined) waits.set(summary.reason, heldSince);
  return waits;
}

/** How long runs have waited. The log has the time, but for a run that has none or can't use it. */
export class Waits {
  /** When this leader first saw each run whose log can't be used, by its UID. */
  #unusable = new Map<string, number>();

  samples(runs: readonly ActiveRunView[], workflows: Iterable<WorkflowObject>, now: number): Sample[] {
    const samples: Sample[] = [];
    const add = (namespace: string, workflow: string, reason: string, since: number): void =>
      void samples.push({ labels: { namespace, workflow, reason }, value: secondsFrom(since, now) });
    for (const run of runs) for (const [reason, since] of waitsOf(run)) add(run.namespace, run.name, reason, since);
    const unusable = new Map<string, number>();
    for (const { metadata, status: { phase, reason } = {} } of workflows) {
      const { namespace, name, uid, creationTimestamp } = metadata;
      if (phase === 'Pending' && reason) add(namespace, name, reason, Date.parse(creationTimestamp));
      if (reason !== 'LogDamaged' && reason !== 'LogUnwritable' && reason !== 'ControllerCrashed') continue;
      const since = this.#unusable.get(uid) ?? now;
      unusable.set(uid, since);
      if (phase === 'Blocked') add(namespace, name, reason, since);
    }
    this.#unusable = unusable;
    return greatestFirst(samples);
  }
}

export function budgetShares(runs: readonly ActiveRunView[]): Sample[] {
  const samples = runs.flatMap(({ namespace, name, summary: { budget } }) =>
    (['usd', 'tokens'] as const).flatMap((unit) => {
      const limit = budget?.limit[unit];
      if (!budget || limit === undefined) return [];
      return { labels: { namespace, workflow: name, unit }, value: limit > 0 ? budget.charged[unit] / limit : 1 };
    }),
  );
  return greatestFirst(samples);
}

export function bySchedule(all: readonly ScheduleStanding[], valueOf: (each: ScheduleStanding) => number): Sample[] {
  const samples = all.map((each) => ({
    labels: { namespace: each.namespace, template: each.template },
    value: valueOf(each),
  }));
  return greatestFirst(samples);
}

/** A schedule that can't be followed has no next time, and is late without end. */
export function lateness({ dueAt }: ScheduleStanding, now: number): number {
  return dueAt === undefined ? Infinity : secondsFrom(dueAt, now);
}
