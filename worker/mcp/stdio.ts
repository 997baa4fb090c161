import { ReadBuffer, serializeMessage, type JSONRPCMessage, type Transport } from '@modelcontextprotocol/client';
import type { McpTransport } from '../../core/catalog/catalog.ts';
import { messageOf } from '../../core/input/problem.ts';
import { formatBytes, MiB } from '../../core/limits.ts';
import { describeEnding, type Running } from '../runner/client.ts';
import { Ends } from '../tools/page.ts';
import type { Sandbox } from '../tools/sandbox.ts';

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
  readonly #buffer = new ReadBuffer({ maxBufferSize: MESSAGE_BYTES });
  readonly #stderr = new Ends(500, 1000);
  #running?: Running;
  #ended?: Promise<void>;
  #ending?: string;
  #closing = false;

  constructor(sandbox: Sandbox, address: StdioAddress) {
    this.#sandbox = sandbox;
    this.#address = address;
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
    this.#running?.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    this.#closing = true;
    this.#running?.stop();
    await this.#ended;
  }

  #receive(data: Buffer): 'enough' | void {
    try {
      this.#buffer.append(data);
    } catch {
      this.#ending = `it sent a message of more than ${formatBytes(MESSAGE_BYTES)}`;
      return 'enough';
    }
    for (;;) {
      try {
        const message = this.#buffer.readMessage();
        if (!message) return undefined;
        this.onmessage?.(message);
      } catch (error) {
        // Servers log to standard output too. Such a line is consumed, and the next may be sound.
        this.onerror?.(new Error(messageOf(error)));
      }
    }
  }
}
