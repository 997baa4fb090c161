import type { Report } from '../../proto/generated/skillwave/v1/worker.ts';

interface Held {
  report: Report;
  acknowledged: () => void;
}

/** An attempt's reports, each kept until the controller has committed it. */
export class Outbox {
  readonly #held: Held[] = [];
  #sequence = 0;
  #send?: (report: Report) => void;

  /** Resolves once the report is acknowledged. */
  add(unnumbered: Omit<Report, 'sequence'>): Promise<void> {
    const report = { ...unnumbered, sequence: ++this.#sequence };
    return new Promise((acknowledged) => {
      this.#held.push({ report, acknowledged });
      this.#send?.(report);
    });
  }

  /** Sends all that is held on a new stream, and later reports as they come. Without a stream they wait. */
  useStream(send: ((report: Report) => void) | undefined): void {
    this.#send = send;
    for (const { report } of this.#held) send?.(report);
  }

  acknowledge(sequence: number): void {
    while ((this.#held[0]?.report.sequence ?? Infinity) <= sequence) this.#held.shift()?.acknowledged();
  }
}
