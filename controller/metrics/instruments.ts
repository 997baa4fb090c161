import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import { truncate } from '../../core/text.ts';

/** Creates metrics in one registry, with the prefix `skillwave_`. */
export class MetricFactory {
  readonly #registers: Registry[];

  constructor(registry: Registry) {
    this.#registers = [registry];
  }

  counter(name: string, help: string, labelNames: string[] = []): Counter {
    return new Counter({ name: `skillwave_${name}`, help, labelNames, registers: this.#registers });
  }

  gauge(name: string, help: string, labelNames: string[] = []): Gauge {
    return new Gauge({ name: `skillwave_${name}`, help, labelNames, registers: this.#registers });
  }

  histogram(name: string, help: string, labelNames: string[], buckets: number[]): Histogram {
    return new Histogram({ name: `skillwave_${name}`, help, labelNames, buckets, registers: this.#registers });
  }
}

/** The label value used once the limit is reached. It is not a valid namespace or template name. */
const OTHER = '_other';

/** A label set that is unused for this long may be evicted. */
export const LABEL_IDLE_MS = 86_400_000;
const MAX_VALUE_LENGTH = 253;

export type MetricLabels = Record<string, string>;

interface LabelLimiterOptions {
  limit: number;
  /** Initializes the series to zero, so that `increase` sees their first event. */
  open(labels: MetricLabels): void;
  close(labels: MetricLabels): void;
  onOverflow(): void;
}

/** Limits the cardinality of labels whose values users choose. */
export class LabelLimiter {
  readonly #options: LabelLimiterOptions;
  /** The least recently used first. */
  readonly #taken = new Map<string, { labels: MetricLabels; usedAt: number }>();
  #other?: MetricLabels;

  constructor(options: LabelLimiterOptions) {
    this.#options = options;
  }

  /** Returns the labels to use: the given ones, or `OTHER` for each if the limit is reached. */
  take(wanted: MetricLabels, now: number): MetricLabels {
    const labels = mapValues(wanted, (value) => truncate(value, MAX_VALUE_LENGTH));
    const key = JSON.stringify(labels);
    if (!this.#taken.delete(key)) {
      if (!this.#ensureCapacity(now)) return this.#overflow(labels);
      this.#options.open(labels);
    }
    this.#taken.set(key, { labels, usedAt: now });
    return labels;
  }

  #ensureCapacity(now: number): boolean {
    if (this.#taken.size < this.#options.limit) return true;
    const [oldest] = this.#taken;
    if (!oldest || now - oldest[1].usedAt < LABEL_IDLE_MS) return false;
    this.#options.close(oldest[1].labels);
    return this.#taken.delete(oldest[0]);
  }

  #overflow(labels: MetricLabels): MetricLabels {
    this.#options.onOverflow();
    if (!this.#other) this.#options.open((this.#other = mapValues(labels, () => OTHER)));
    return this.#other;
  }
}

function mapValues(labels: MetricLabels, change: (value: string) => string): MetricLabels {
  return Object.fromEntries(Object.entries(labels).map(([name, value]) => [name, change(value)]));
}
