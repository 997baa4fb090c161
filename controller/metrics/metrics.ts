import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Commit, Entry } from '../../core/run/entry.ts';
import { stepOf } from '../../core/run/run.ts';
import type { Run } from '../../core/run/run.ts';
import type { RunSummary } from '../../core/run/summary.ts';

/** What the leader knows of the runs now. A standby has none, and so exports no run gauge. */
export interface Census {
  phases(): Iterable<{ namespace: string; phase: string }>;
  active(): Iterable<{ namespace: string; name: string; summary: RunSummary }>;
  /** What the install has in etcd, and may have. */
  store(): { bytes: number; budget: number };
}

/** Past this many series, further active runs are left out of `wave_steps`. */
const WAVE_SERIES = 2000;

const WORK_BUCKETS = [0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600];
const START_BUCKETS = [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 300];

/** No run comes from a template yet. */
const template = '';

/** Counters move only when this process commits an entry, so reading a log again counts nothing twice. */
export class Metrics {
  readonly registry = new Registry();
  census?: Census;
  readonly #finished = this.#counter('runs_finished_total', 'Runs that have ended.', [
    'namespace',
    'template',
    'phase',
  ]);
  readonly #attempts = this.#counter('step_attempts_total', 'Attempts that have ended.', ['namespace', 'outcome']);
  readonly #tokens = this.#counter('tokens_total', 'Tokens that models reported.', ['namespace', 'model', 'direction']);
  readonly #skills = this.#counter('skill_uses_total', 'Steps that ended, by each skill they had.', [
    'skill',
    'outcome',
  ]);
  readonly #refusals = this.#counter('refusals_total', 'Streams and reports of workers that were refused.', ['reason']);
  readonly #wave = this.#histogram(
    'wave_duration_seconds',
    "From a wave's first start to its last result.",
    WORK_BUCKETS,
  );
  readonly #step = this.#histogram('step_duration_seconds', "From a step's first launch to its end.", WORK_BUCKETS);
  readonly #start = this.#histogram('step_start_seconds', 'From ready to working.', START_BUCKETS);
  readonly #leader = this.#gauge('leader', 'Whether this replica drives the runs.', []);
  readonly #runs = this.#gauge('runs', 'Workflows by phase.', ['namespace', 'phase']);
  readonly #waveSteps = this.#gauge('wave_steps', 'Steps of active runs.', ['namespace', 'workflow', 'wave', 'health']);
  readonly #stored = this.#gauge('store_bytes', "What runs' records, blobs and snapshots take in etcd.", []);
  readonly #budget = this.#gauge('store_budget_bytes', 'At this much, no step and no run starts.', []);

  constructor() {
    collectDefaultMetrics({ register: this.registry });
  }

  text(): Promise<string> {
    this.#leader.set(this.census ? 1 : 0);
    const store = this.census?.store();
    for (const [gauge, value] of [
      [this.#stored, store?.bytes],
      [this.#budget, store?.budget],
    ] as const) {
      if (value === undefined) gauge.remove({});
      else gauge.set(value);
    }
    this.#runs.reset();
    this.#waveSteps.reset();
    for (const labels of this.census?.phases() ?? []) this.#runs.inc(labels);
    const series = new Set<string>();
    for (const { namespace, name, summary } of this.census?.active() ?? []) {
      for (const { wave, health } of summary.steps) {
        const key = `${namespace}/${name}/${wave}/${health}`;
        if (series.size < WAVE_SERIES) series.add(key);
        if (series.has(key)) this.#waveSteps.inc({ namespace, workflow: name, wave, health });
      }
    }
    return this.registry.metrics();
  }

  refused(reason: string): void {
    this.#refusals.inc({ reason });
  }

  committed(namespace: string, run: Run, { at, entries }: Commit): void {
    for (const entry of entries) this.#count(namespace, run, entry, at);
  }

  /** Times the waves that are complete in `next` and were not in `previous`. */
  summarized(namespace: string, previous: RunSummary, next: RunSummary): void {
    const timed = new Set(previous.waves.filter(({ health }) => health === 'Complete').map(({ wave }) => wave));
    for (const { wave, health, steps } of next.waves) {
      if (health !== 'Complete' || timed.has(wave)) continue;
      const start = Math.min(...steps.map(({ startedAt }) => startedAt ?? Infinity));
      const end = Math.max(...steps.map(({ finishedAt }) => finishedAt ?? 0));
      if (end >= start) this.#wave.observe({ namespace, template }, (end - start) / 1000);
    }
  }

  #count(namespace: string, run: Run, entry: Entry, at: number): void {
    if (entry.kind === 'Finished') this.#finished.inc({ namespace, template, phase: entry.phase });
    if (entry.kind === 'Assigned') {
      this.#start.observe({ namespace, template }, (at - (stepOf(run, entry.step).live?.readyAt ?? at)) / 1000);
    }
    if (entry.kind === 'Checkpointed' && entry.usage) {
      const { model, inputTokens, outputTokens } = entry.usage;
      this.#tokens.inc({ namespace, model, direction: 'input' }, inputTokens);
      this.#tokens.inc({ namespace, model, direction: 'output' }, outputTokens);
    }
    // No worker made attempt 0: it is the end of a fan, or of an approval that stands alone.
    if ((entry.kind !== 'Succeeded' && entry.kind !== 'Failed') || entry.attempt === 0) return;
    const outcome = entry.kind === 'Failed' && entry.lost ? 'Lost' : entry.kind;
    this.#attempts.inc({ namespace, outcome });
    if (entry.kind === 'Failed' && entry.retryAt !== undefined) return;
    const { step, skills, startedAt = at } = stepOf(run, entry.step);
    this.#step.observe({ namespace, template }, (at - startedAt) / 1000);
    for (const skill of skills?.ids ?? step.spec.skills) this.#skills.inc({ skill, outcome });
  }

  #counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name: `skillwave_${name}`, help, labelNames, registers: [this.registry] });
  }

  #gauge(name: string, help: string, labelNames: string[]): Gauge {
    return new Gauge({ name: `skillwave_${name}`, help, labelNames, registers: [this.registry] });
  }

  #histogram(name: string, help: string, buckets: number[]): Histogram {
    const labelNames = ['namespace', 'template'];
    return new Histogram({ name: `skillwave_${name}`, help, labelNames, buckets, registers: [this.registry] });
  }
}
