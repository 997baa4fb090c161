import { backoff, sleep, type Clock } from '../../core/clock.ts';
import type { Environment } from '../../core/environment.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import type { Assignment } from '../../core/run/assignment.ts';
import type { WorkerSettings } from '../../core/run/worker-settings.ts';
import { fromAssignmentMessage, UnreadableAssignmentError } from '../../proto/assignment.ts';
import type { Assignment as AssignmentMessage } from '../../proto/generated/skillwave/v1/assignment.ts';
import type { AttemptId, ControllerMessage } from '../../proto/generated/skillwave/v1/worker.ts';
import { BlobDownloads, buildErrorChunk, PROTOCOL_VERSION, splitIntoChunks } from '../../proto/transport.ts';
import { StepFailure, type ExecuteAttempt } from '../attempt/attempt.ts';
import { loadAssignment } from './assignment.ts';
import { AttemptRunner } from './attempt-runner.ts';
import { isAuthError, type ControllerStream } from './connection.ts';

interface WorkerSessionOptions {
  settings: Pick<WorkerSettings, 'run' | 'worker'>;
  /** The address of the controller's Service. */
  address: string;
  connect: (address: string) => Promise<ControllerStream>;
  execute: ExecuteAttempt;
  /** Called after the Hello is sent, if the worker has no assignment yet. */
  onIdle?: () => void;
  env: Environment;
  clock: Clock;
  log: (message: string, attempt?: AttemptId) => void;
  signal: AbortSignal;
}

type Connection = { stream: ControllerStream; downloads: BlobDownloads };

/** A worker's session with the controller. It reconnects until dismissed, and attempts keep running meanwhile. */
export class WorkerSession {
  readonly #options: WorkerSessionOptions;
  readonly #running = new Map<string, { id: AttemptId; runner: AttemptRunner }>();
  /** Includes attempts that have ended, because a deposed leader may assign one again. */
  readonly #started = new Set<string>();
  readonly #ending = new AbortController();
  #stream?: ControllerStream;
  #suspended = false;
  #failures = 0;

  constructor(options: WorkerSessionOptions) {
    this.#options = options;
    options.signal.addEventListener('abort', () => this.#ending.abort());
    this.#ending.signal.addEventListener('abort', () => {
      for (const { runner } of this.#running.values()) runner.stop();
      this.#stream?.close();
    });
  }

  /** Throws if the controller rejects this worker's identity, or sends an assignment that it can't read. */
  async run(): Promise<void> {
    const { address, clock, log } = this.#options;
    const { signal } = this.#ending;
    let leader: string | undefined;
    while (!signal.aborted) {
      const redirected = leader !== undefined;
      try {
        leader = await this.#runStream(leader ?? address);
      } catch (error) {
        leader = undefined;
        if (signal.aborted) return;
        if (isAuthError(error) || error instanceof UnreadableAssignmentError) {
          this.#ending.abort();
          throw error;
        }
        log(`reconnecting: ${getErrorMessage(error)}`);
      }
      if (leader === undefined || redirected) await sleep(clock, backoff(++this.#failures, 50, 1000), signal);
    }
  }

  /** Handles one stream until it ends. Returns the leader's address if a standby replica redirected the worker. */
  async #runStream(address: string): Promise<string | undefined> {
    const { settings, connect } = this.#options;
    const stream = (this.#stream = await connect(address));
    const closing = new AbortController();
    const requestBlob = (name: string): void => stream.send({ $case: 'blobRequest', value: { name } });
    const downloads = new BlobDownloads(requestBlob, closing.signal);
    try {
      if (this.#ending.signal.aborted) return undefined;
      const { run, worker } = settings;
      const held = [...this.#running.values()].map(({ id }) => id);
      const identity = { namespace: run.namespace, workflow: run.name, runUid: run.uid, worker };
      stream.send({ $case: 'hello', value: { ...identity, held, protocolVersion: PROTOCOL_VERSION } });
      this.#suspended = false;
      for (const { runner } of this.#running.values()) attachStream(stream, runner);
      if (this.#started.size === 0) this.#options.onIdle?.();
      for await (const { message } of stream.messages) {
        if (message?.$case === 'redirect') return message.value.address;
        this.#failures = 0;
        this.#handleMessage(message, { stream, downloads });
      }
      return undefined;
    } finally {
      for (const { runner } of this.#running.values()) runner.outbox.useStream(undefined);
      this.#stream = undefined;
      closing.abort();
      stream.close();
    }
  }

  #handleMessage(message: ControllerMessage['message'], connection: Connection): void {
    switch (message?.$case) {
      case 'acknowledgement':
        return this.#running.get(toAttemptKey(message.value))?.runner.outbox.acknowledge(message.value.sequence);
      case 'assignment':
        return this.#onAssignment(message.value, connection);
      case 'blobRequest':
        return this.#sendBlob(message.value.name, connection.stream);
      case 'blobChunk':
        return connection.downloads.receive(message.value);
      case 'revocation':
        this.#running.get(toAttemptKey(message.value))?.runner.stop();
        this.#running.delete(toAttemptKey(message.value));
        return void this.#started.add(toAttemptKey(message.value));
      case 'suspension':
        return void (this.#suspended = message.value.suspended);
      case 'dismissal':
        this.#options.log(`dismissed: ${message.value.reason}`);
        return this.#ending.abort();
      default:
    }
  }

  /** A Hello lists the attempt only after its inputs are downloaded, so it is reassigned if the stream breaks first. */
  #onAssignment(message: AssignmentMessage, { stream, downloads }: Connection): void {
    const prepared = fromAssignmentMessage(message);
    void loadAssignment(prepared, (name, maxBytes) => downloads.fetch(name, maxBytes)).then(
      (assignment) => this.#startAttempt(assignment, this.#options.execute, stream),
      (error: unknown) => {
        // The attempt is started only to report its failure, so it needs no inputs.
        const assignment = { ...prepared, dependencies: [], checkpoints: [], workspace: undefined };
        const failure = StepFailure.permanent('LogDamaged', getErrorMessage(error));
        this.#startAttempt(assignment, () => Promise.reject(failure), stream);
      },
    );
  }

  #sendBlob(name: string, stream: ControllerStream): void {
    const packed = [...this.#running.values()].map(({ runner }) => runner.outbox.findBlob(name)).find(Boolean);
    const chunks = packed ? splitIntoChunks(name, packed) : [buildErrorChunk(name, `the worker holds no blob ${name}`)];
    for (const value of chunks) stream.send({ $case: 'blobChunk', value });
  }

  #startAttempt(assignment: Assignment, execute: ExecuteAttempt, stream: ControllerStream): void {
    const { env, clock, log } = this.#options;
    const id = { step: assignment.step.spec.id, attempt: assignment.attempt };
    const key = toAttemptKey(id);
    if (this.#started.has(key) || this.#ending.signal.aborted || stream !== this.#stream) return;
    this.#started.add(key);
    log('working', id);
    const runner = new AttemptRunner({
      assignment,
      env,
      clock,
      isSuspended: () => this.#suspended,
      progress: (activity) => this.#stream?.send({ $case: 'progress', value: { step: id.step, activity } }),
    });
    this.#running.set(key, { id, runner });
    attachStream(stream, runner);
    void runner.run(execute).then(() => this.#running.delete(key));
  }
}

const toAttemptKey = ({ step, attempt }: AttemptId): string => `${attempt} ${step}`;

function attachStream(stream: ControllerStream, { outbox }: AttemptRunner): void {
  outbox.useStream((value) => stream.send({ $case: 'report', value }));
}
