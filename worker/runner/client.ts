import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { z } from 'zod';
import { backoff, sleep, systemClock } from '../../core/clock.ts';
import type { Environment } from '../../core/environment.ts';
import { getErrorCode, getErrorMessage } from '../../core/parse/diagnostics.ts';
import { tryParseJson } from '../../core/parse/json.ts';
import { StepFailure, type Attempt } from '../attempt/attempt.ts';
import { MAX_RUNNER_ERROR_CHARS, MAX_RUNNER_RESPONSE_BYTES, readBoundedLines } from './protocol.ts';
import type { OperationStatus, OutputChannel, RunnerOperation, RunnerRequest, RunnerResponse } from './protocol.ts';

const endingSchema = z.object({
  status: z.int().optional(),
  signal: z.string().max(16).optional(),
  error: z.string().max(MAX_RUNNER_ERROR_CHARS).optional(),
});
const responseSchema: z.ZodType<RunnerResponse> = z.union([
  z.object({ id: z.int(), channel: z.enum(['stdout', 'stderr']), data: z.string() }),
  z.object({ id: z.int(), ending: endingSchema }),
]);

/** How long the runner has to end an operation after a stop request. */
const STOP_TIMEOUT_MS = 15_000;

/** Receives an operation's output. It must bound what it keeps, and may return `enough` to stop the operation. */
export type OutputSink = (data: Buffer, channel: OutputChannel) => 'enough' | void;

export interface OperationHandle {
  /** Rejects with a StepFailure if the runner is lost. */
  ended: Promise<OperationStatus>;
  write(text: string): void;
  stop(): void;
}

export interface OperationResult extends OperationStatus {
  timedOut: boolean;
}

interface PendingOperation {
  sink?: OutputSink;
  stop(): void;
  resolve(ending: OperationStatus): void;
  reject(failure: StepFailure): void;
}

/** The worker's end of the connection. A model's commands can take over the runner, so it is not trusted. */
export class RunnerClient {
  readonly #input: Readable;
  readonly #output: Writable;
  readonly #stopMs: number;
  readonly #pending = new Map<number, PendingOperation>();
  #lastId = 0;
  #lost?: StepFailure;

  constructor(input: Readable, output: Writable, stopMs = STOP_TIMEOUT_MS) {
    this.#input = input;
    this.#output = output;
    this.#stopMs = stopMs;
    const ended = 'it ended. It may have run out of memory, or a command may have killed it';
    output.on('error', () => this.#disconnect(ended));
    this.#listen().then(
      () => this.#disconnect(ended),
      (error: unknown) => this.#disconnect(getErrorMessage(error)),
    );
  }

  start(operation: RunnerOperation, sink: OutputSink): OperationHandle {
    if (this.#lost) throw this.#lost;
    const id = ++this.#lastId;
    let deadline: NodeJS.Timeout | undefined;
    const stop = (): void => {
      if (deadline || !this.#pending.has(id)) return;
      this.#send({ id, stop: true });
      deadline = setTimeout(() => this.#disconnect('it no longer answers'), this.#stopMs);
    };
    const pending = this.#pending;
    const ended = new Promise<OperationStatus>((resolve, reject) => pending.set(id, { sink, stop, resolve, reject }));
    this.#send({ id, start: operation });
    return { ended: ended.finally(() => clearTimeout(deadline)), write: (input) => this.#send({ id, input }), stop };
  }

  /** Runs one operation until it ends, times out or is aborted. */
  async run(op: RunnerOperation, sink: OutputSink, signal: AbortSignal, timeoutMs?: number): Promise<OperationResult> {
    signal.throwIfAborted();
    const running = this.start(op, sink);
    const stop = (): void => running.stop();
    let timedOut = false;
    const expire = (): void => {
      timedOut = true;
      stop();
    };
    const timer = timeoutMs === undefined ? undefined : setTimeout(expire, timeoutMs);
    signal.addEventListener('abort', stop);
    try {
      return { ...(await running.ended), timedOut };
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', stop);
      signal.throwIfAborted();
    }
  }

  /** Closes the connection. The runner then exits and kills all its processes. */
  close(): void {
    this.#disconnect('it was closed');
  }

  async #listen(): Promise<void> {
    for await (const line of readBoundedLines(this.#input, MAX_RUNNER_RESPONSE_BYTES)) {
      const response = responseSchema.safeParse(tryParseJson(line)).data;
      if (!response) throw new Error('it sent a malformed message');
      const pending = this.#pending.get(response.id);
      if (!pending) throw new Error('it answered an unknown request');
      if ('ending' in response) {
        this.#pending.delete(response.id);
        pending.resolve(response.ending);
      } else if (pending.sink?.(Buffer.from(response.data, 'base64'), response.channel) === 'enough') {
        pending.sink = undefined;
        pending.stop();
      }
    }
  }

  #send(request: RunnerRequest): void {
    if (!this.#lost) this.#output.write(`${JSON.stringify(request)}\n`);
  }

  #disconnect(why: string): void {
    const message = `The program that runs the step's commands is lost: ${why}.`;
    this.#lost ??= StepFailure.retryable('ToolRunnerLost', message);
    this.#input.destroy();
    this.#output.destroy();
    for (const pending of this.#pending.values()) pending.reject(this.#lost);
    this.#pending.clear();
  }
}

/** Describes how a command ended, such as `exited with status 1`. */
export function describeExit({ status, signal, error }: OperationStatus): string {
  if (error !== undefined) return `could not start (${error})`;
  if (signal === undefined) return `exited with status ${status}`;
  return `was killed by ${signal}`;
}

/** The socket does not exist yet, has no listener yet, or has not been made accessible yet. */
const NOT_LISTENING: ReadonlySet<unknown> = new Set(['ENOENT', 'ECONNREFUSED', 'EACCES', 'EAGAIN']);

/** Waits for the tool container, whose image may take minutes to pull. The controller's deadlines end the wait. */
export async function dialRunner(path: string, attempt: Pick<Attempt, 'signal' | 'progress'>): Promise<RunnerClient> {
  for (let failures = 1; ; failures++) {
    attempt.signal.throwIfAborted();
    const socket = connect(path);
    try {
      await once(socket, 'connect');
      return new RunnerClient(socket, socket);
    } catch (error) {
      if (!NOT_LISTENING.has(getErrorCode(error))) {
        throw StepFailure.retryable('ToolRunnerLost', `The tool container can't be reached: ${getErrorMessage(error)}`);
      }
    }
    if (failures === 1) attempt.progress('waiting for the tool container');
    await sleep(systemClock, backoff(failures, 5, 50), attempt.signal);
  }
}

/**
 * Starts a runner on this machine with exactly these variables. It communicates over its standard streams, so it exits
 * whenever this process does, and the length limit on socket paths does not apply.
 */
export function spawnRunner(env: Environment, program = join(import.meta.dirname, 'runner.js')): RunnerClient {
  const child = spawn(process.execPath, [program], { env, stdio: ['pipe', 'pipe', 'ignore'], detached: true });
  child.on('error', (error) => child.stdout.destroy(error));
  return new RunnerClient(child.stdout, child.stdin);
}
