import { backoff, sleep } from '../../core/clock.ts';
import type { Clock } from '../../core/clock.ts';
import type { Environment } from '../../core/environment.ts';
import { messageOf } from '../../core/input/problem.ts';
import { assignmentSchema } from '../../core/run/assignment.ts';
import type { Assignment } from '../../core/run/assignment.ts';
import type { WorkerSettings } from '../../core/run/worker-settings.ts';
import { chunksOf, Downloads, refusalChunk } from '../../proto/blobs.ts';
import type {
  Assignment as AssignmentMessage,
  AttemptId,
  ControllerMessage,
} from '../../proto/generated/skillwave/v1/worker.ts';
import { StepFailure } from '../attempt.ts';
import type { Attempt, Result } from '../attempt.ts';
import { isRefusal } from './dial.ts';
import type { Stream } from './dial.ts';
import { fetchInputs, putInput } from './inputs.ts';
import { Task } from './task.ts';

export interface SessionOptions {
  settings: Pick<WorkerSettings, 'run' | 'worker'>;
  /** The Service's address. */
  address: string;
  dial: (address: string) => Promise<Stream>;
  perform: (attempt: Attempt) => Promise<Result>;
  /** Called when a Hello is on its way, and there is nothing to do until the assignment comes. */
  waiting?: () => void;
  env: Environment;
  clock: Clock;
  log: (message: string, attempt?: AttemptId) => void;
  signal: AbortSignal;
}

interface Connection {
  stream: Stream;
  downloads: Downloads;
}

/** A worker's life: it dials until it is dismissed, and its attempts go on across broken streams. */
export class Session {
  readonly #options: SessionOptions;
  readonly #tasks = new Map<string, { id: AttemptId; task: Task }>();
  /** Also those that are over. A deposed leader may hand one out again. */
  readonly #begun = new Set<string>();
  readonly #ending = new AbortController();
  #stream?: Stream;
  #suspended = false;
  #failures = 0;

  constructor(options: SessionOptions) {
    this.#options = options;
    options.signal.addEventListener('abort', () => this.#ending.abort());
    this.#ending.signal.addEventListener('abort', () => {
      for (const { task } of this.#tasks.values()) task.stop();
      this.#stream?.close();
    });
  }

  /** Throws if the controller refuses this worker's identity, or assigns what it can't read. */
  async run(): Promise<void> {
    const { address, clock, log } = this.#options;
    const { signal } = this.#ending;
    let leader: string | undefined;
    while (!signal.aborted) {
      const redirected = leader !== undefined;
      try {
        leader = await this.#converse(leader ?? address);
      } catch (error) {
        leader = undefined;
        if (signal.aborted) return;
        if (isRefusal(error) || error instanceof UnreadableAssignment) {
          this.#ending.abort();
          throw error;
        }
        log(`dialling again: ${messageOf(error)}`);
      }
      if (leader === undefined || redirected) await sleep(clock, backoff(++this.#failures, 50, 1000), signal);
    }
  }

  /** Resolves with the leader's address where a standby answered. */
  async #converse(address: string): Promise<string | undefined> {
    const { settings, dial } = this.#options;
    const stream = (this.#stream = await dial(address));
    const closing = new AbortController();
    const downloads = new Downloads((name) => stream.send({ $case: 'blobRequest', value: { name } }), closing.signal);
    try {
      if (this.#ending.signal.aborted) return undefined;
      const { namespace, name, uid } = settings.run;
      const held = [...this.#tasks.values()].map(({ id }) => id);
      stream.send({
        $case: 'hello',
        value: { namespace, workflow: name, runUid: uid, worker: settings.worker, held, takesBlobs: true },
      });
      this.#suspended = false;
      for (const { task } of this.#tasks.values()) reportOn(stream, task);
      if (this.#begun.size === 0) this.#options.waiting?.();
      for await (const { message } of stream.messages) {
        if (message?.$case === 'redirect') return message.value.address;
        this.#failures = 0;
        this.#obey(message, { stream, downloads });
      }
      return undefined;
    } finally {
      for (const { task } of this.#tasks.values()) task.outbox.useStream(undefined);
      this.#stream = undefined;
      closing.abort();
      stream.close();
    }
  }

  #obey(message: ControllerMessage['message'], connection: Connection): void {
    switch (message?.$case) {
      case 'acknowledgement':
        return this.#tasks.get(keyOf(message.value))?.task.outbox.acknowledge(message.value.sequence);
      case 'assignment':
        return this.#receive(message.value, connection);
      case 'blobRequest':
        return this.#sendBlob(message.value.name, connection.stream);
      case 'blobChunk':
        return connection.downloads.receive(message.value);
      case 'revocation':
        this.#tasks.get(keyOf(message.value))?.task.stop();
        this.#tasks.delete(keyOf(message.value));
        return void this.#begun.add(keyOf(message.value));
      case 'suspension':
        return void (this.#suspended = message.value.suspended);
      case 'dismissal':
        this.#options.log(`dismissed: ${message.value.reason}`);
        return this.#ending.abort();
      default:
    }
  }

  /** Until its inputs are here the attempt is not held, so after a broken stream it is assigned again. */
  #receive({ json, blobs }: AssignmentMessage, { stream, downloads }: Connection): void {
    const assignment = readAssignment(json);
    const { perform } = this.#options;
    if (blobs.length === 0) return this.#begin(assignment, perform, stream);
    const load = async (): Promise<void> => {
      const texts = await fetchInputs(blobs, downloads);
      for (const [at, blob] of blobs.entries()) putInput(assignment, blob, texts[at] ?? Buffer.of());
      assignment.checkpoints = assignmentSchema.shape.checkpoints.parse(assignment.checkpoints);
    };
    void load().then(
      () => this.#begin(assignment, perform, stream),
      (error: unknown) => {
        const failure = StepFailure.lasting('LogDamaged', messageOf(error));
        this.#begin(assignment, () => Promise.reject(failure), stream);
      },
    );
  }

  #sendBlob(name: string, stream: Stream): void {
    const packed = [...this.#tasks.values()].map(({ task }) => task.outbox.blob(name)).find(Boolean);
    const chunks = packed ? chunksOf(name, packed) : [refusalChunk(name, `the worker holds no blob ${name}`)];
    for (const value of chunks) stream.send({ $case: 'blobChunk', value });
  }

  #begin(assignment: Assignment, perform: SessionOptions['perform'], stream: Stream): void {
    const { env, clock, log } = this.#options;
    const id = { step: assignment.step.spec.id, attempt: assignment.attempt };
    const key = keyOf(id);
    if (this.#begun.has(key) || this.#ending.signal.aborted || stream !== this.#stream) return;
    this.#begun.add(key);
    log('working', id);
    const task = new Task({
      assignment,
      env,
      clock,
      isSuspended: () => this.#suspended,
      progress: (activity) => this.#stream?.send({ $case: 'progress', value: { step: id.step, activity } }),
    });
    this.#tasks.set(key, { id, task });
    reportOn(stream, task);
    void task.run(perform).then(() => this.#tasks.delete(key));
  }
}

class UnreadableAssignment extends Error {}

function readAssignment(json: string): Assignment {
  const { data, error } = assignmentSchema.safeParse(JSON.parse(json));
  if (data) return data;
  const fields = error.issues.map(({ path }) => path.join('.')).join(', ');
  throw new UnreadableAssignment(
    `the assignment has fields that this worker's release can't read (${fields}). Start a new run, which takes the current image.`,
  );
}

const keyOf = ({ step, attempt }: AttemptId): string => `${attempt} ${step}`;

function reportOn(stream: Stream, { outbox }: Task): void {
  outbox.useStream((value) => stream.send({ $case: 'report', value }));
}
