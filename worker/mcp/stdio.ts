import {
  deserializeMessage,
  serializeMessage,
  type JSONRPCMessage,
  type Transport,
} from '@modelcontextprotocol/client';
import type { McpTransport } from '../../core/catalog/catalog.ts';
import { messageOf } from '../../core/input/problem.ts';
import { formatBytes, MiB } from '../../core/limits.ts';
import { describeEnding, type Running } from '../runner/client.ts';
import { Ends } from '../tools/page.ts';
import type { Sandbox } from '../tools/sandbox.ts';
import type { MessageCodec } from './messages.ts';

export const MESSAGE_BYTES = 16 * MiB;

type StdioAddress = Extract<McpTransport, { kind: 'stdio' }>;

/** A server that the runner starts. The SDK's own transport would start it beside the model's key. */
export class RunnerTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** Set where the program could not be started at all. */
  unstartable = false;

  readonly #sandbox: Sandbox;
  readonly #address: StdioAddress;
  readonly #codec: MessageCodec;
  readonly #stderr = new Ends(500, 1000);
  /** What has arrived of the current line. */
  #line = { chunks: [] as Buffer[], bytes: 0 };
  #running?: Running;
  #ended?: Promise<void>;
  #ending?: string;
  #closing = false;

  constructor(sandbox: Sandbox, address: StdioAddress, codec: MessageCodec) {
    this.#sandbox = sandbox;
    this.#address = address;
    this.#codec = codec;
  }

  /** How the server ended if it has, or else `otherwise`, and what it wrote to standard error. */
  explain(otherwise: string): string {
    const said = this.#stderr.text().trim();
    return `${this.#ending ?? otherwise}${said && `; it wrote: ${said}`}`;
  }

  async start(): Promise<void> {
    const { runner, roots, mask } = this.#sandbox;
    const { command, args } = this.#address;
    const env = { ...this.#sandbox.env, ...this.#address.env };
    const stderr = mask.stream();
    this.#running = runner.start({ kind: 'process', command, args, env, cwd: roots.workspace }, (data, channel) =>
      channel === 'stderr' ? this.#stderr.add(stderr.write(data)) : this.#receive(data),
    );
    this.#ended = this.#running.ended
      .then((ending) => {
        this.unstartable = ending.error !== undefined;
        return `it ${describeEnding(ending)}`;
      }, messageOf)
      .then((how) => {
        this.#stderr.add(stderr.end());
        if (!this.#closing) this.#ending ??= how;
        this.onclose?.();
      });
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#codec.track(message);
    this.#running?.write(this.#codec.encode(serializeMessage(message)));
  }

  async close(): Promise<void> {
    this.#closing = true;
    this.#running?.stop();
    await this.#ended;
  }

  #receive(data: Buffer): 'enough' | void {
    for (let start = 0; start < data.length;) {
      const end = data.indexOf('\n', start);
      const chunk = data.subarray(start, end < 0 ? undefined : end);
      this.#line.chunks.push(chunk);
      this.#line.bytes += chunk.length;
      if (this.#line.bytes > MESSAGE_BYTES) {
        this.#ending = `it sent a message of more than ${formatBytes(MESSAGE_BYTES)}`;
        return 'enough';
      }
      if (end < 0) break;
      this.#onLine(Buffer.concat(this.#line.chunks).toString());
      this.#line = { chunks: [], bytes: 0 };
      start = end + 1;
    }
  }

  #onLine(line: string): void {
    try {
      this.onmessage?.(deserializeMessage(this.#codec.decode(line)));
    } catch (error) {
      // Servers log to standard output too. Such a line is skipped, and the next may be sound.
      if (!(error instanceof SyntaxError)) this.onerror?.(new Error(messageOf(error)));
    }
  }
}
