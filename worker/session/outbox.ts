import { gzipSync } from 'node:zlib';
import { blobName, INLINE_BYTES } from '../../core/run/blob.ts';
import type { Report } from '../../proto/generated/skillwave/v1/worker.ts';

interface Held {
  report: Report;
  /** Its long texts, compressed, by their names. */
  packed: Map<string, Buffer>;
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
  add(unnumbered: Omit<Report, 'sequence' | 'blobs'>, canWait = false): Promise<void> {
    const { report, packed } = withBlobs({ ...unnumbered, sequence: ++this.#sequence, blobs: {} });
    return new Promise((acknowledged) => {
      this.#held.push({ report, packed, acknowledged });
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
  blob(name: string): Buffer | undefined {
    return this.#held.find(({ packed }) => packed.has(name))?.packed.get(name);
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

/** Takes the long texts out of a report. The controller fetches each once it has room, and stores it as it comes. */
function withBlobs(report: Report): Omit<Held, 'acknowledged'> {
  const packed = new Map<string, Buffer>();
  const short = <Text extends string | undefined>(field: string, text: Text): Text | '' => {
    if (text === undefined || Buffer.byteLength(text) <= INLINE_BYTES) return text;
    const content = Buffer.from(text);
    const [name, bytes] = [blobName(content), gzipSync(content)];
    packed.set(name, bytes);
    report.blobs[field] = { name, bytes: content.length, packedBytes: bytes.length };
    return '';
  };
  const { body } = report;
  if (body?.$case === 'checkpoint')
    report.body = { ...body, value: { ...body.value, json: short('json', body.value.json) } };
  if (body?.$case === 'result') {
    const { output, changes, snapshot } = body.value;
    const texts = {
      output: short('output', output),
      changes: short('changes', changes),
      snapshot: short('snapshot', snapshot),
    };
    report.body = { ...body, value: { ...body.value, ...texts } };
  }
  return { report, packed };
}
