import type { Gauge } from 'prom-client';
import { scheduleStandings } from '../schedule/standing.ts';
import type { Census, Watched } from './census.ts';
import type { Instruments } from './instruments.ts';
import { budgetShares, bySchedule, lateness, runsByPhase, Waits, waveSteps } from './samples.ts';
import type { Sample } from './samples.ts';

const run = ['namespace', 'workflow'];
const schedule = ['namespace', 'template'];

/** With the most series that each may have. */
export const GAUGES = {
  runs: { cap: 4000, labels: ['namespace', 'phase'], help: 'Workflows by phase.' },
  wave_steps: { cap: 2000, labels: [...run, 'wave', 'health'], help: 'Steps of active runs.' },
  run_blocked_seconds: { cap: 500, labels: [...run, 'reason'], help: 'How long a run has waited for this reason.' },
  run_budget_spent_ratio: { cap: 500, labels: [...run, 'unit'], help: "The share of an active run's budget spent." },
  schedule_missed: { cap: 1000, labels: schedule, help: 'Times of a schedule that have passed without a run.' },
  schedule_late_seconds: { cap: 1000, labels: schedule, help: 'How long the next run of a schedule is overdue.' },
  queue_depth: { cap: Infinity, labels: ['queue'], help: 'Objects that wait for a look by the leader.' },
  store_bytes: { cap: 1, labels: [], help: "What runs' records, blobs and snapshots take in etcd." },
  store_budget_bytes: { cap: 1, labels: [], help: 'At this much, no step and no run starts.' },
  namespace_store_bytes: { cap: 500, labels: ['namespace'], help: "A namespace's part of store_bytes." },
  namespace_store_budget_bytes: { cap: 500, labels: ['namespace'], help: 'At this much, the namespace waits.' },
};

type Name = keyof typeof GAUGES;

/** How things stand. They are worked out for each scrape, so none outlasts what it names and a commit costs nothing. */
export class LeaderGauges {
  readonly #gauges: [Name, Gauge][];
  readonly #leftOut: Gauge;
  readonly #waits = new Waits();

  constructor(make: Instruments) {
    this.#gauges = Object.entries(GAUGES).map(([name, { help, labels }]) => [
      name as Name,
      make.gauge(name, help, labels),
    ]);
    this.#leftOut = make.gauge('series_left_out', 'Series of a gauge that are past its cap.', ['metric']);
  }

  update(census: Census | undefined, watched: Watched | undefined, now: number): void {
    const all = census && this.#samples(census, watched, now);
    this.#leftOut.reset();
    for (const [name, gauge] of this.#gauges) {
      const { cap } = GAUGES[name];
      const samples = all?.[name] ?? [];
      gauge.reset();
      // A gauge without labels is reset to 0, which a standby must not report.
      gauge.remove({});
      for (const { labels, value } of samples.slice(0, cap)) gauge.set(labels, value);
      if (samples.length > cap) this.#leftOut.set({ metric: name }, samples.length - cap);
    }
  }

  #samples(census: Census, watched: Watched | undefined, now: number): Record<Name, Sample[]> {
    const runs = [...census.active()];
    const schedules = scheduleStandings(watched?.templates.all() ?? []);
    const queues = Object.entries(watched?.queues ?? {});
    const { bytes, budget, namespaces } = census.store();
    const largest = namespaces.toSorted((a, b) => b.bytes - a.bytes);
    const byNamespace = (field: 'bytes' | 'budget'): Sample[] =>
      largest.map((each) => ({ labels: { namespace: each.namespace }, value: each[field] }));
    return {
      runs: runsByPhase(census),
      wave_steps: waveSteps(runs),
      run_blocked_seconds: this.#waits.samples(runs, watched?.workflows.all() ?? [], now),
      run_budget_spent_ratio: budgetShares(runs),
      schedule_missed: bySchedule(schedules, ({ missed }) => missed),
      schedule_late_seconds: bySchedule(schedules, (each) => lateness(each, now)),
      queue_depth: queues.map(([queue, { depth }]) => ({ labels: { queue }, value: depth })),
      store_bytes: [{ labels: {}, value: bytes }],
      store_budget_bytes: [{ labels: {}, value: budget }],
      namespace_store_bytes: byNamespace('bytes'),
      namespace_store_budget_bytes: byNamespace('budget'),
    };
  }
}
