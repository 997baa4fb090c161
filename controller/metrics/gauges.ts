import type { Gauge } from 'prom-client';
import type { WorkflowObject, WorkflowTemplateObject } from '../../core/api/crds/kinds.ts';
import type { Health } from '../../core/run/health.ts';
import { runPhases, type RunSummary } from '../../core/run/summary.ts';
import type { NamespacedName } from '../../kube/objects.ts';
import type { MetricFactory, MetricLabels } from './instruments.ts';

interface ActiveRunView extends NamespacedName {
  summary: RunSummary;
  /** Since when scheduling has been paused for a cause outside the run. */
  pausedAt?: number;
}

type Usage = { bytes: number; budget: number };

/** The leader's current view of the runs. A standby has none, and so exports no run gauges. */
export interface MetricsSource {
  listPhases(): Iterable<{ namespace: string; phase: string }>;
  listActiveRuns(): Iterable<ActiveRunView>;
  /** Usage and budget in etcd, for the install and for each namespace. */
  getStorageUsage(): Usage & { namespaces: (Usage & { namespace: string })[] };
}

/** The leader's informers and work queues. */
export interface WatchedResources {
  workflows: { list(): Iterable<WorkflowObject> };
  templates: { list(): Iterable<WorkflowTemplateObject> };
  queues: Record<string, { readonly depth: number }>;
}

const RUN_LABELS = ['namespace', 'workflow'];
const SCHEDULE_LABELS = ['namespace', 'template'];

/** `cap` is the maximum number of series. */
export const LEADER_GAUGES = {
  runs: { cap: 4000, labels: ['namespace', 'phase'], help: 'Workflows by phase.' },
  wave_steps: { cap: 2000, labels: [...RUN_LABELS, 'wave', 'health'], help: 'Steps of active runs.' },
  run_blocked_seconds: { cap: 500, labels: [...RUN_LABELS, 'reason'], help: 'How long a run has been blocked.' },
  run_budget_spent_ratio: { cap: 500, labels: [...RUN_LABELS, 'unit'], help: "Spent share of an active run's budget." },
  schedule_missed: { cap: 1000, labels: SCHEDULE_LABELS, help: 'Scheduled times that passed without a run.' },
  schedule_late_seconds: { cap: 1000, labels: SCHEDULE_LABELS, help: 'How overdue the next scheduled run is.' },
  queue_depth: { cap: Infinity, labels: ['queue'], help: 'Objects waiting to be reconciled.' },
  store_bytes: { cap: 1, labels: [], help: "Size of all runs' records, blobs and snapshots in etcd." },
  store_budget_bytes: { cap: 1, labels: [], help: 'The size at which no step or run starts.' },
  namespace_store_bytes: { cap: 500, labels: ['namespace'], help: "A namespace's part of store_bytes." },
  namespace_store_budget_bytes: { cap: 500, labels: ['namespace'], help: 'The size at which the namespace waits.' },
};

type GaugeName = keyof typeof LEADER_GAUGES;

/** The leader's gauges. They are computed on each scrape, so no series outlives its object and commits cost nothing. */
export class LeaderGauges {
  readonly #gauges = new Map<GaugeName, Gauge>();
  readonly #leftOut: Gauge;
  readonly #waits = new BlockedTimeSampler();

  constructor(factory: MetricFactory) {
    for (const [name, { help, labels }] of Object.entries(LEADER_GAUGES))
      this.#gauges.set(name as GaugeName, factory.gauge(name, help, labels));
    this.#leftOut = factory.gauge('series_left_out', 'Series that a gauge dropped at its cap.', ['metric']);
  }

  update(source: MetricsSource | undefined, watched: WatchedResources | undefined, now: number): void {
    const all = source && this.#sample(source, watched, now);
    this.#leftOut.reset();
    for (const [name, gauge] of this.#gauges) {
      const { cap } = LEADER_GAUGES[name];
      const samples = all?.[name] ?? [];
      gauge.reset();
      // Resetting a gauge without labels sets it to 0, which a standby must not report.
      gauge.remove({});
      for (const { labels, value } of samples.slice(0, cap)) gauge.set(labels, value);
      if (samples.length > cap) this.#leftOut.set({ metric: name }, samples.length - cap);
    }
  }

  #sample(source: MetricsSource, watched: WatchedResources | undefined, now: number): Record<GaugeName, Sample[]> {
    const runs = [...source.listActiveRuns()];
    const schedules = listScheduleStates(watched?.templates.list() ?? []);
    const queues = Object.entries(watched?.queues ?? {});
    const { bytes, budget, namespaces } = source.getStorageUsage();
    const largest = namespaces.toSorted((a, b) => b.bytes - a.bytes);
    const byNamespace = (field: 'bytes' | 'budget'): Sample[] =>
      largest.map((each) => ({ labels: { namespace: each.namespace }, value: each[field] }));
    return {
      runs: sampleRunsByPhase(source),
      wave_steps: sampleWaveSteps(runs),
      run_blocked_seconds: this.#waits.samples(runs, watched?.workflows.list() ?? [], now),
      run_budget_spent_ratio: sampleBudgetRatios(runs),
      schedule_missed: sampleSchedules(schedules, ({ missed }) => missed),
      // An invalid schedule has no next time, and counts as infinitely late.
      schedule_late_seconds: sampleSchedules(schedules, ({ dueAt = -Infinity }) => secondsSince(dueAt, now)),
      queue_depth: queues.map(([queue, { depth }]) => ({ labels: { queue }, value: depth })),
      store_bytes: [{ labels: {}, value: bytes }],
      store_budget_bytes: [{ labels: {}, value: budget }],
      namespace_store_bytes: byNamespace('bytes'),
      namespace_store_budget_bytes: byNamespace('budget'),
    };
  }
}

// The functions below sample the gauges that name a run or a template. Each returns the most important series first,
// since the cap drops the rest.

type Sample = { labels: MetricLabels; value: number };

/** States that alerts fire on come before Failed, which needs no action while its run continues. */
const URGENCY: readonly Health[] = ['Stalled', 'Blocked', 'Failed', 'Concern', 'Healthy', 'Waiting', 'Complete'];

const sortDescending = (samples: Sample[]): Sample[] => samples.sort((a, b) => b.value - a.value);
const secondsSince = (since: number, now: number): number => Math.max(0, now - since) / 1000;

/** Reports every phase for each namespace that has a Workflow, so that an empty phase reads 0. */
function sampleRunsByPhase(source: MetricsSource): Sample[] {
  const counts = new Map<string, Map<string, number>>();
  for (const { namespace, phase } of source.listPhases()) {
    const byPhase = counts.get(namespace) ?? new Map(runPhases.map((each): [string, number] => [each, 0]));
    counts.set(namespace, byPhase.set(phase, (byPhase.get(phase) ?? 0) + 1));
  }
  const samples = [...counts].flatMap(([namespace, byPhase]) =>
    [...byPhase].map(([phase, value]) => ({ labels: { namespace, phase }, value })),
  );
  return sortDescending(samples);
}

function sampleWaveSteps(runs: readonly ActiveRunView[]): Sample[] {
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

/** Returns, for each reason for which a step of the run is Blocked, the time when the wait began. */
function findBlockedSince({ summary, pausedAt }: ActiveRunView): Map<string, number> {
  const waits = new Map<string, number>();
  for (const { health, reason = '', since, items } of summary.steps) {
    if (health !== 'Blocked' || items !== undefined) continue;
    // A spent budget also blocks steps that were only queued, and their timestamps predate the wait.
    const pick = reason === 'BudgetSpent' ? Math.max : Math.min;
    waits.set(reason, pick(waits.get(reason) ?? since, since));
  }
  if (pausedAt !== undefined && summary.reason !== undefined) waits.set(summary.reason, pausedAt);
  return waits;
}

/** Measures how long runs have been blocked. The start time comes from the log, unless the run has no usable log. */
class BlockedTimeSampler {
  /** When this leader first saw each run with an unusable log, by UID. */
  #unusable = new Map<string, number>();

  samples(runs: readonly ActiveRunView[], workflows: Iterable<WorkflowObject>, now: number): Sample[] {
    const samples: Sample[] = [];
    const add = (namespace: string, workflow: string, reason: string, since: number): void =>
      void samples.push({ labels: { namespace, workflow, reason }, value: secondsSince(since, now) });
    for (const run of runs)
      for (const [reason, since] of findBlockedSince(run)) add(run.namespace, run.name, reason, since);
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
    return sortDescending(samples);
  }
}

function sampleBudgetRatios(runs: readonly ActiveRunView[]): Sample[] {
  const samples = runs.flatMap(({ namespace, name, summary: { budget } }) =>
    (['usd', 'tokens'] as const).flatMap((unit) => {
      const limit = budget?.limit[unit];
      if (!budget || limit === undefined) return [];
      return { labels: { namespace, workflow: name, unit }, value: limit > 0 ? budget.charged[unit] / limit : 1 };
    }),
  );
  return sortDescending(samples);
}

function sampleSchedules(all: readonly ScheduleState[], getValue: (each: ScheduleState) => number): Sample[] {
  const toLabels = ({ namespace, template }: ScheduleState): MetricLabels => ({ namespace, template });
  return sortDescending(all.map((each) => ({ labels: toLabels(each), value: getValue(each) })));
}

interface ScheduleState {
  namespace: string;
  template: string;
  /** Scheduled times that passed without a run. The count is in the status, so it survives a restart. */
  missed: number;
  /** When the next run is due. A past time means that it is late. Absent if the template is invalid. */
  dueAt?: number;
}

export function listScheduleStates(templates: Iterable<WorkflowTemplateObject>): ScheduleState[] {
  return [...templates]
    .filter(({ spec }) => typeof spec === 'object' && spec !== null && 'schedule' in spec)
    .map(({ metadata: { namespace, name }, status }) => ({
      namespace,
      template: name,
      missed: status?.missed ?? 0,
      dueAt: status?.nextScheduleTime === undefined ? undefined : Date.parse(status.nextScheduleTime),
    }));
}
