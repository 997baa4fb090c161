import type { Report } from '../../proto/generated/skillwave/v1/worker.ts';

interface Held {
  report: Report;
  acknowledged: () => void;
}

/** An attempt's reports, each kept until the controller has committed it. */
export class Outbox {
  readonly #held: Held[] = [];
  #sequence = 0;
  /** The last report that is on the present stream. */
  #sent = 0;
  #send?: (report: Report) => void;

  /** Resolves once the report is acknowledged. One that can wait is sent with the next, or by `flush`. */
  add(unnumbered: Omit<Report, 'sequence'>, canWait = false): Promise<void> {
    const report = { ...unnumbered, sequence: ++this.#sequence };
    return new Promise((acknowledged) => {
      this.#held.push({ report, acknowledged });
      if (!canWait) this.flush();
    });
  }

  /** Sends all that is held on a new stream, and later reports as they come. Without a stream they wait. */
  useStream(send: ((report: Report) => void) | undefined): void {
    this.#send = send;
    this.#sent = 0;
    this.flush();
  }

  acknowledge(sequence: number): void {
    while ((this.#held[0]?.report.sequence ?? Infinity) <= sequence) this.#held.shift()?.acknowledged();
    this.flush();
  }

  /** A reservation is committed only when it is granted, so nothing may follow it until then. */
  flush(): void {
    for (const { report } of this.#send ? this.#held : []) {
      if (report.sequence > this.#sent) this.#send?.(report);
      this.#sent = Math.max(this.#sent, report.sequence);
      if (report.body?.$case === 'reservation') return;
    }
  }
}
