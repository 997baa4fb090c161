import { createServer, type Server } from 'node:http';
import { collectDefaultMetrics, Registry } from 'prom-client';
import { systemClock, type Clock } from '../../core/clock.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import type { Commit } from '../../core/run/events.ts';
import type { Run } from '../../core/run/run.ts';
import type { WorkerRefusal } from '../../engine/decide/reports.ts';
import { RunCounters } from './counters.ts';
import { LeaderGauges, type MetricsSource, type WatchedResources } from './gauges.ts';
import { MetricFactory } from './instruments.ts';

const COMMIT_BUCKETS = [0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10];

const WORKER_REFUSALS: WorkerRefusal[] = ['Superseded', 'NotOwner', 'Revoked', 'OutOfOrder', 'UnknownWorker'];
const REFUSALS = [...WORKER_REFUSALS, 'Unauthenticated', 'PermissionDenied'] as const;

/** Not errors: the controller gets objects that may be gone, creates objects that may exist, and watches expire. */
const EXPECTED_STATUSES = new Set([404, 409, 410]);
const API_CODES = ['401', '403', '429', '4xx', '5xx', 'none'];

/** Node.js gauges that are named like counters, which `promtool` rejects. Each is the sum of a gauge that is kept. */
const MISNAMED = ['handles', 'requests', 'resources'].map((what) => `nodejs_active_${what}_total`);

/** All the metrics that one replica exports. */
export class ControllerMetrics {
  readonly registry = new Registry();
  /** Set while this replica is the leader. */
  source?: MetricsSource;
  #watched?: WatchedResources;
  readonly #clock: Clock;
  readonly #factory = new MetricFactory(this.registry);
  readonly #counters = new RunCounters(this.#factory);
  readonly #gauges = new LeaderGauges(this.#factory);
  readonly #leader = this.#factory.gauge('leader', 'Whether this replica is the leader.');
  readonly #commit = this.#factory.histogram('commit_seconds', 'Time to commit a record.', [], COMMIT_BUCKETS);
  readonly #refusals = this.#factory.counter('refusals_total', "Workers' refused streams and reports.", ['reason']);
  readonly #apiErrors = this.#factory.counter('api_errors_total', 'Requests to the API server that failed.', ['code']);
  readonly #spans = this.#factory.counter('spans_total', 'Spans sent to the OTLP receiver.', ['outcome']);

  constructor(clock = systemClock) {
    this.#clock = clock;
    collectDefaultMetrics({ register: this.registry });
    for (const name of MISNAMED) this.registry.removeSingleMetric(name);
    for (const reason of REFUSALS) this.#refusals.inc({ reason }, 0);
    for (const code of API_CODES) this.#apiErrors.inc({ code }, 0);
    for (const outcome of ['Sent', 'Deferred', 'Refused']) this.#spans.inc({ outcome }, 0);
  }

  text(): Promise<string> {
    this.#leader.set(this.source ? 1 : 0);
    this.#gauges.update(this.source, this.#watched, this.#clock.now());
    return this.registry.metrics();
  }

  /** Reports on these resources until the signal aborts. */
  watch(watched: WatchedResources, signal: AbortSignal): void {
    this.#watched = watched;
    signal.addEventListener('abort', () => (this.#watched = undefined));
  }

  /** Called right after the commit is written. */
  committed(namespace: string, run: Run, commit: Commit): void {
    this.#commit.observe(Math.max(0, this.#clock.now() - commit.at) / 1000);
    this.#counters.committed(namespace, run, commit);
  }

  refused(reason: (typeof REFUSALS)[number]): void {
    this.#refusals.inc({ reason });
  }

  /** `status` is absent if the API server did not respond. */
  apiFailed(status?: number): void {
    if (status === undefined) return this.#apiErrors.inc({ code: 'none' });
    if (EXPECTED_STATUSES.has(status)) return;
    const code = API_CODES.includes(String(status)) ? String(status) : status >= 500 ? '5xx' : '4xx';
    this.#apiErrors.inc({ code });
  }

  exported(outcome: 'Sent' | 'Deferred' | 'Refused', spans: number): void {
    this.#spans.inc({ outcome }, spans);
  }
}

/** Serves `/metrics` and the probes. A standby also reports ready, or a rolling update would never finish. */
export function serveMetrics(port: number, metrics: ControllerMetrics, isReady: () => boolean): Server {
  return createServer((request, response) => {
    const answer = (status: number, text: string, type = 'text/plain'): void => {
      response.writeHead(status, { 'content-type': type }).end(text);
    };
    const path = request.url?.split('?')[0];
    if (path === '/healthz') return answer(200, 'ok\n');
    if (path === '/readyz') return isReady() ? answer(200, 'ok\n') : answer(503, 'not serving workers\n');
    if (path !== '/metrics') return answer(404, 'try /metrics, /healthz or /readyz\n');
    metrics.text().then(
      (text) => answer(200, text, metrics.registry.contentType),
      (error: unknown) => answer(500, getErrorMessage(error)),
    );
  }).listen(port);
}
