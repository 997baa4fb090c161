import { Counter, Gauge, Histogram } from 'prom-client';
import type { Registry } from 'prom-client';

/** Makes metrics in one registry, each named `skillwave_` and then its own name. */
export class Instruments {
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
