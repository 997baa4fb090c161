import type { Readable, Writable } from 'node:stream';
import type { Environment } from '../../core/environment.ts';
import { messageOf } from '../../core/input/problem.ts';
import { startProcess, startScript } from './command.ts';
import { edit } from './edit.ts';
import type { Emit, Job } from './job.ts';
import { DATA_BYTES, ERROR_CHARS, linesOf } from './protocol.ts';
import type { Answer, EditOperation, Ending, Operation, Request } from './protocol.ts';
import { read, type Piece } from './read.ts';

type Send = (answer: Answer) => Promise<void>;

/** Does a worker's operations, any number at once. */
export class Service {
  readonly #env: Environment;
  readonly #onEnded?: () => void;
  readonly #jobs = new Map<number, Job>();

  /** `onEnded` hears of each operation's end before the worker does. */
  constructor(env: Environment, onEnded?: () => void) {
    this.#env = env;
    this.#onEnded = onEnded;
  }

  /** Resolves when the worker has gone. */
  async serve(input: Readable, output: Writable): Promise<void> {
    output.on('error', () => input.destroy());
    const send: Send = (answer) => new Promise((sent) => output.write(`${JSON.stringify(answer)}\n`, () => sent()));
    try {
      for await (const line of linesOf(input, Infinity)) {
        const request = JSON.parse(line) as Request;
        if ('start' in request) void this.#perform(request.id, request.start, send);
        else if ('input' in request) this.#jobs.get(request.id)?.write?.(request.input);
        else this.#jobs.get(request.id)?.stop();
      }
    } catch {
      // A worker that is killed resets the connection, which is one more way of going.
    }
  }

  abandon(): void {
    for (const job of this.#jobs.values()) job.abandon?.();
  }

  async #perform(id: number, operation: Operation, send: Send): Promise<void> {
    const emit: Emit = async (data, channel = 'stdout') => {
      const bytes = typeof data === 'string' ? Buffer.from(data) : data;
      for (let at = 0; at < bytes.length; at += DATA_BYTES) {
        await send({ id, channel, data: bytes.toString('base64', at, at + DATA_BYTES) });
      }
    };
    let ending: Ending;
    try {
      const job = this.#start(operation, emit);
      this.#jobs.set(id, job);
      ending = await job.ended;
    } catch (error) {
      ending = { error: messageOf(error).slice(0, ERROR_CHARS) };
    }
    this.#jobs.delete(id);
    this.#onEnded?.();
    await send({ id, ending });
  }

  #start(operation: Operation, emit: Emit): Job {
    switch (operation.kind) {
      case 'script':
        return startScript(operation, this.#env, emit);
      case 'process':
        return startProcess(operation, this.#env, emit);
      case 'read':
        return streamed(read(operation), emit);
      case 'edit':
        return streamed(edited(operation), emit);
    }
  }
}

function edited(operation: EditOperation): Piece[] {
  const { said, written = '' } = edit(operation);
  return [said, { aside: written }];
}

function streamed(pieces: AsyncIterable<Piece> | Piece[], emit: Emit): Job {
  let stopped = false;
  const pour = async (): Promise<Ending> => {
    for await (const piece of pieces) {
      if (stopped) break;
      await (typeof piece === 'object' && 'aside' in piece ? emit(piece.aside, 'stderr') : emit(piece));
    }
    return { status: 0 };
  };
  return { ended: pour(), stop: () => void (stopped = true) };
}
