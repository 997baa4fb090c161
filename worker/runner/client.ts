import type { Readable, Writable } from 'node:stream';
import { z } from 'zod';
import { messageOf } from '../../core/input/problem.ts';
import { StepFailure } from '../attempt.ts';
import { ANSWER_BYTES, ERROR_CHARS, linesOf } from './protocol.ts';
import type { Answer, Channel, Ending, Operation, Request } from './protocol.ts';

const answerSchema: z.ZodType<Answer> = z.union([
  z.object({ id: z.int(), channel: z.enum(['stdout', 'stderr']), data: z.string() }),
  z.object({
    id: z.int(),
    ending: z.object({
      status: z.int().optional(),
      signal: z.string().max(16).optional(),
      error: z.string().max(ERROR_CHARS).optional(),
    }),
  }),
]);

/** How long a runner has to end an operation that it was told to stop. */
const STOP_MS = 15_000;

/** Takes an operation's output. It must bound what it keeps, and may answer `enough` to stop the operation. */
export type Sink = (data: Buffer, channel: Channel) => 'enough' | void;

export interface Running {
  /** Rejects with a StepFailure if the runner is lost. */
  ended: Promise<Ending>;
  write(text: string): void;
  stop(): void;
}

export interface Outcome extends Ending {
  timedOut: boolean;
}

interface Awaited {
  sink?: Sink;
  stop(): void;
  resolve(ending: Ending): void;
  reject(failure: StepFailure): void;
}

/** The worker's end of the connection. A model's commands can take the runner over, so nothing it says is trusted. */
export class Runner {
  readonly #input: Readable;
  readonly #output: Writable;
  readonly #stopMs: number;
  readonly #awaited = new Map<number, Awaited>();
  #lastId = 0;
  #lost?: StepFailure;

  constructor(input: Readable, output: Writable, stopMs = STOP_MS) {
    this.#input = input;
    this.#output = output;
    this.#stopMs = stopMs;
    const ended = 'it ended. It may have run out of memory, or a command may have killed it';
    output.on('error', () => this.#lose(ended));
    this.#listen().then(
      () => this.#lose(ended),
      (error: unknown) => this.#lose(messageOf(error)),
    );
  }

  start(operation: Operation, sink: Sink): Running {
    if (this.#lost) throw this.#lost;
    const id = ++this.#lastId;
    let deadline: NodeJS.Timeout | undefined;
    const stop = (): void => {
      if (deadline || !this.#awaited.has(id)) return;
      this.#send({ id, stop: true });
      deadline = setTimeout(() => this.#lose('it no longer answers'), this.#stopMs);
    };
    const ended = new Promise<Ending>((resolve, reject) => this.#awaited.set(id, { sink, stop, resolve, reject }));
    this.#send({ id, start: operation });
    return { ended: ended.finally(() => clearTimeout(deadline)), write: (input) => this.#send({ id, input }), stop };
  }

  /** Does one operation to its end, its time-out or the signal. */
  async run(operation: Operation, sink: Sink, signal: AbortSignal, timeoutMs?: number): Promise<Outcome> {
    signal.throwIfAborted();
    const running = this.start(operation, sink);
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

  /** The runner then ends, and all its processes with it. */
  close(): void {
    this.#lose('it was closed');
  }

  async #listen(): Promise<void> {
    for await (const line of linesOf(this.#input, ANSWER_BYTES)) {
      const answer = parse(line);
      const awaited = this.#awaited.get(answer.id);
      if (!awaited) throw new Error('it answered what was not asked');
      if ('ending' in answer) {
        this.#awaited.delete(answer.id);
        awaited.resolve(answer.ending);
      } else if (awaited.sink?.(Buffer.from(answer.data, 'base64'), answer.channel) === 'enough') {
        awaited.sink = undefined;
        awaited.stop();
      }
    }
  }

  #send(request: Request): void {
    if (!this.#lost) this.#output.write(`${JSON.stringify(request)}\n`);
  }

  #lose(why: string): void {
    this.#lost ??= StepFailure.passing('ToolRunnerLost', `The program that runs the step's commands is lost: ${why}.`);
    this.#input.destroy();
    this.#output.destroy();
    for (const awaited of this.#awaited.values()) awaited.reject(this.#lost);
    this.#awaited.clear();
  }
}

function parse(line: string): Answer {
  try {
    return answerSchema.parse(JSON.parse(line));
  } catch {
    throw new Error('it sent a malformed message');
  }
}

/** How a command ended, to follow its name: `exited with status 1`. */
export function describeEnding({ status, signal, error }: Ending): string {
  if (error !== undefined) return `could not start (${error})`;
  if (signal === undefined) return `exited with status ${status}`;
  return `was killed by ${signal}`;
}
