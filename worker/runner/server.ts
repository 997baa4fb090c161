import type { Readable, Writable } from 'node:stream';
import type { Environment } from '../../core/environment.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import { startProcess, startScript } from './command.ts';
import { editFile } from './edit.ts';
import { MAX_RUNNER_ERROR_CHARS, readBoundedLines, RUNNER_CHUNK_BYTES } from './protocol.ts';
import type {
  EmitOutput,
  OperationStatus,
  RunnerOperation,
  RunnerRequest,
  RunnerResponse,
  RunningOperation,
} from './protocol.ts';
import { readPath, type FileOutput } from './read.ts';

type Send = (response: RunnerResponse) => Promise<void>;

/** Executes a worker's operations concurrently. */
export class RunnerServer {
  readonly #env: Environment;
  readonly #onEnded?: () => void;
  readonly #operations = new Map<number, RunningOperation>();

  /** `onEnded` is called when an operation ends, before the worker is notified. */
  constructor(env: Environment, onEnded?: () => void) {
    this.#env = env;
    this.#onEnded = onEnded;
  }

  /** Resolves when the worker disconnects. */
  async serve(input: Readable, output: Writable): Promise<void> {
    output.on('error', () => input.destroy());
    const send: Send = (response) => new Promise((sent) => output.write(`${JSON.stringify(response)}\n`, () => sent()));
    try {
      for await (const line of readBoundedLines(input, Infinity)) {
        const request = JSON.parse(line) as RunnerRequest;
        if ('start' in request) void this.#execute(request.id, request.start, send);
        else if ('input' in request) this.#operations.get(request.id)?.write?.(request.input);
        else this.#operations.get(request.id)?.stop();
      }
    } catch {
      // A killed worker resets the connection, which also counts as a disconnect.
    }
  }

  killAll(): void {
    for (const running of this.#operations.values()) running.kill?.();
  }

  async #execute(id: number, operation: RunnerOperation, send: Send): Promise<void> {
    const emit: EmitOutput = async (data, channel = 'stdout') => {
      const bytes = typeof data === 'string' ? Buffer.from(data) : data;
      for (let at = 0; at < bytes.length; at += RUNNER_CHUNK_BYTES) {
        await send({ id, channel, data: bytes.toString('base64', at, at + RUNNER_CHUNK_BYTES) });
      }
    };
    let ending: OperationStatus;
    try {
      const running = this.#start(operation, emit);
      this.#operations.set(id, running);
      ending = await running.ended;
    } catch (error) {
      ending = { error: getErrorMessage(error).slice(0, MAX_RUNNER_ERROR_CHARS) };
    }
    this.#operations.delete(id);
    this.#onEnded?.();
    await send({ id, ending });
  }

  #start(operation: RunnerOperation, emit: EmitOutput): RunningOperation {
    switch (operation.kind) {
      case 'script':
        return startScript(operation, this.#env, emit);
      case 'process':
        return startProcess(operation, this.#env, emit);
      case 'read':
        return streamOutput(readPath(operation), emit);
      case 'edit': {
        const { summary, written = '' } = editFile(operation);
        return streamOutput([summary, { note: written }], emit);
      }
    }
  }
}

function streamOutput(pieces: AsyncIterable<FileOutput> | FileOutput[], emit: EmitOutput): RunningOperation {
  let stopped = false;
  const emitAll = async (): Promise<OperationStatus> => {
    for await (const piece of pieces) {
      if (stopped) break;
      await (typeof piece === 'object' && 'note' in piece ? emit(piece.note, 'stderr') : emit(piece));
    }
    return { status: 0 };
  };
  return { ended: emitAll(), stop: () => void (stopped = true) };
}
