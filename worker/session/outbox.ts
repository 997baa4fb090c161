import { gzipSync } from 'node:zlib';
import { computeBlobName, MAX_INLINE_BYTES } from '../../core/run/payload.ts';
import type { Report, SentBlob } from '../../proto/generated/skillwave/v1/worker.ts';

interface PendingReport {
  report: Report;
  /** The report's long texts, compressed, by blob name. */
  packed: Map<string, Buffer>;
  onAcknowledged: () => void;
}

/** Holds an attempt's reports until the controller acknowledges that it has committed them. */
export class ReportOutbox {
  readonly #pending: PendingReport[] = [];
  #sequence = 0;
  /** The sequence number of the last report sent on the current stream. */
  #sent = 0;
  #send?: (report: Report) => void;

  /** Resolves once the report is acknowledged. With `canWait`, it is sent with the next report or by `flush`. */
  add(unnumbered: Omit<Report, 'sequence'>, canWait = false): Promise<void> {
    const report = { ...unnumbered, sequence: ++this.#sequence };
    const packed = extractBlobs(report);
    return new Promise((onAcknowledged) => {
      this.#pending.push({ report, packed, onAcknowledged });
      if (!canWait) this.flush();
    });
  }

  /** Resends all pending reports on a new stream, and sends later ones there too. Without one, reports are queued. */
  useStream(send: ((report: Report) => void) | undefined): void {
    this.#send = send;
    this.#sent = 0;
    this.flush();
  }

  /** Finds a blob of an unacknowledged report. */
  findBlob(name: string): Buffer | undefined {
    return this.#pending.find(({ packed }) => packed.has(name))?.packed.get(name);
  }

  acknowledge(sequence: number): void {
    while ((this.#pending[0]?.report.sequence ?? Infinity) <= sequence) this.#pending.shift()?.onAcknowledged();
    this.flush();
  }

  /** Stops at a reservation: it is committed only when granted, so no later report may be sent before that. */
  flush(): void {
    for (const { report } of this.#send ? this.#pending : []) {
      if (report.sequence > this.#sent) this.#send?.(report);
      this.#sent = Math.max(this.#sent, report.sequence);
      if (report.body?.$case === 'reservation') return;
    }
  }
}

/** Moves a report's long texts into gzipped blobs, in place. The controller requests each when it has the memory. */
function extractBlobs({ body }: Report): Map<string, Buffer> {
  const packed = new Map<string, Buffer>();
  const extract = (text = ''): SentBlob | undefined => {
    if (Buffer.byteLength(text) <= MAX_INLINE_BYTES) return undefined;
    const content = Buffer.from(text);
    const [name, compressed] = [computeBlobName(content), gzipSync(content)];
    packed.set(name, compressed);
    return { name, bytes: content.length, packedBytes: compressed.length };
  };
  if (body?.$case === 'checkpoint') {
    const { value } = body;
    value.jsonBlob = extract(value.json);
    if (value.jsonBlob) value.json = '';
  }
  if (body?.$case === 'result') {
    const { value } = body;
    for (const field of ['output', 'changes', 'snapshot'] as const) {
      const blob = extract(value[field]);
      value[`${field}Blob`] = blob;
      if (blob) value[field] = '';
    }
  }
  return packed;
}
