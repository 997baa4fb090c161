import { gzipSync } from 'node:zlib';
import { computeBlobName, MAX_INLINE_BYTES } from '../../core/run/payload.ts';
import type { Report } from '../../proto/generated/skillwave/v1/worker.ts';

interface PendingReport {
  report: Report;
  /** Its long texts, compressed, by their names. */
  packed: Map<string, Buffer>;
  onAcknowledged: () => void;
}

/** An attempt's reports, each kept until the controller has committed it. */
export class ReportOutbox {
  readonly #pending: PendingReport[] = [];
  #sequence = 0;
  /** The last report that is on the present stream. */
  #sent = 0;
  #send?: (report: Report) => void;

  /** Resolves once the report is acknowledged. One that can wait is sent with the next, or by `flush`. */
  add(unnumbered: Omit<Report, 'sequence' | 'blobs'>, canWait = false): Promise<void> {
    const { report, packed } = extractBlobs({ ...unnumbered, sequence: ++this.#sequence, blobs: {} });
    return new Promise((onAcknowledged) => {
      this.#pending.push({ report, packed, onAcknowledged });
      if (!canWait) this.flush();
    });
  }

  /** Sends all that is held on a new stream, and later reports as they come. Without a stream they wait. */
  useStream(send: ((report: Report) => void) | undefined): void {
    this.#send = send;
    this.#sent = 0;
    this.flush();
  }

  /** A long text of a report that is not acknowledged yet. */
  findBlob(name: string): Buffer | undefined {
    return this.#pending.find(({ packed }) => packed.has(name))?.packed.get(name);
  }

  acknowledge(sequence: number): void {
    while ((this.#pending[0]?.report.sequence ?? Infinity) <= sequence) this.#pending.shift()?.onAcknowledged();
    this.flush();
  }

  /** A reservation is committed only when it is granted, so nothing may follow it until then. */
  flush(): void {
    for (const { report } of this.#send ? this.#pending : []) {
      if (report.sequence > this.#sent) this.#send?.(report);
      this.#sent = Math.max(this.#sent, report.sequence);
      if (report.body?.$case === 'reservation') return;
    }
  }
}

/** Takes the long texts out of a report. The controller fetches each once it has room, and stores it as it comes. */
function extractBlobs(report: Report): Omit<PendingReport, 'acknowledged'> {
  const packed = new Map<string, Buffer>();
  const extract = <Text extends string | undefined>(field: string, text: Text): Text | '' => {
    if (text === undefined || Buffer.byteLength(text) <= MAX_INLINE_BYTES) return text;
    const content = Buffer.from(text);
    const [name, bytes] = [computeBlobName(content), gzipSync(content)];
    packed.set(name, bytes);
    report.blobs[field] = { name, bytes: content.length, packedBytes: bytes.length };
    return '';
  };
  const { body } = report;
  if (body?.$case === 'checkpoint')
    report.body = { ...body, value: { ...body.value, json: extract('json', body.value.json) } };
  if (body?.$case === 'result') {
    const { output, changes, snapshot } = body.value;
    const texts = {
      output: extract('output', output),
      changes: extract('changes', changes),
      snapshot: extract('snapshot', snapshot),
    };
    report.body = { ...body, value: { ...body.value, ...texts } };
  }
  return { report, packed };
}
