import { getStep, type LiveAttempt, type Run, type WorkerState } from '../../core/run/run.ts';
import type { BlobChunk } from '../../proto/generated/skillwave/v1/worker.ts';
import type { AttemptId, CallRequest, ObservedWorker } from '../decide/context.ts';
import { findRequester } from '../decide/model-calls.ts';
import type { WorkerIdentity } from '../decide/reports.ts';
import type { Launcher, WorkerStatus } from '../launcher.ts';
import type { PreparedAssignment } from './assignment.ts';

/** One stream from a worker, whatever carries it. Calls after its end do nothing. */
export interface WorkerStream extends WorkerIdentity {
  /** Whether it fetches an assignment's long texts. */
  takesBlobs: boolean;
  /** This and `sendChunk` resolve once the message has left the controller's memory. */
  assign(assignment: PreparedAssignment): Promise<void>;
  sendChunk(chunk: BlobChunk): Promise<void>;
  requestBlob(name: string): void;
  acknowledge(report: AttemptId & { sequence: number }): void;
  /** Tells the worker to stop one attempt. */
  revoke(attempt: AttemptId): void;
  suspend(suspended: boolean): void;
  /** Tells the worker to stop, and ends the stream. */
  dismiss(reason: string): void;
  /** Ends the stream, so that the worker dials again and resends what is not acknowledged. */
  disconnect(): void;
}

/** What a worker has been told on its present stream. */
interface Connection {
  stream: WorkerStream;
  /** The attempts that it holds, by the step's id. */
  held: Map<string, number>;
  suspended: boolean;
}

interface RegisteredWorker extends ObservedWorker {
  prewarmed: boolean;
  connection?: Connection;
}

export interface WorkerRegistryOptions {
  launcher: Launcher;
  /** Called when a fact has changed. */
  onChange(): void;
  assign(stream: WorkerStream, live: LiveAttempt): void;
}

/** One run's workers as this controller knows them: which it has had launched, what is seen of them, and their streams. */
export class WorkerRegistry {
  readonly #options: WorkerRegistryOptions;
  readonly #workers = new Map<number, RegisteredWorker>();
  readonly #requests = new Map<string, CallRequest & { stream: WorkerStream }>();
  /** Also those that are not judged yet, or were refused. */
  readonly #streams = new Set<WorkerStream>();

  constructor(options: WorkerRegistryOptions) {
    this.#options = options;
  }

  get workers(): ReadonlyMap<number, ObservedWorker> {
    return this.#workers;
  }

  get requests(): ReadonlyMap<string, CallRequest> {
    return this.#requests;
  }

  launch(run: Run, number: number, now: number): void {
    const { started, pin } = run;
    const worker = run.workers.get(number);
    if (!started || !pin || !worker) return;
    const state = worker.step === undefined ? undefined : getStep(run, worker.step);
    const prewarmed = worker.attempts.size === 0 && worker.instance === undefined;
    this.#workers.set(number, { disconnectedAt: now, prewarmed });
    this.#options.launcher.launch({
      worker: number,
      step: state?.step,
      attempt: state && (state.live?.number ?? state.attempts + 1),
      findStep: (id) => run.steps.get(id)?.step,
      prewarmed,
      pin,
      workspace: started.workspace,
      image: started.image,
      instance: worker.instance,
      onStatus: (status) => this.onStatus(number, status),
    });
  }

  stop(worker: number): void {
    this.#workers.get(worker)?.connection?.stream.dismiss('Ended');
    this.#workers.delete(worker);
    this.#options.launcher.stop(worker);
  }

  onStatus(worker: number, status: WorkerStatus): void {
    const registered = this.#workers.get(worker);
    if (!registered) return;
    registered.status = status;
    this.#options.onChange();
  }

  onStreamOpened(stream: WorkerStream): void {
    this.#streams.add(stream);
  }

  /** Makes this the worker's one stream. */
  attach(stream: WorkerStream, held: readonly AttemptId[], now: number): void {
    const registered = this.#workers.get(stream.worker);
    if (!registered) return stream.disconnect();
    registered.connection?.stream.disconnect();
    registered.connection = { stream, held: new Map(), suspended: false };
    for (const id of held) this.#recordHeld(registered.connection, id);
    if (held.length > 0) registered.reconnectedAt ??= now;
    Object.assign(registered, { instance: stream.instance, disconnectedAt: undefined });
  }

  onCallRequested(stream: WorkerStream, request: CallRequest): void {
    if (this.#findConnection(stream)) this.#requests.set(request.step, { ...request, stream });
  }

  /** The worker knows that its attempt is over, so it needs no revocation. */
  onAttemptEnded(stream: WorkerStream, { step, attempt }: AttemptId): void {
    const held = this.#findConnection(stream)?.held;
    if (held?.get(step) === attempt) held.delete(step);
  }

  onStreamClosed(stream: WorkerStream, now: number): void {
    this.#streams.delete(stream);
    for (const [step, request] of this.#requests) if (request.stream === stream) this.#requests.delete(step);
    const registered = this.#workers.get(stream.worker);
    if (registered?.connection?.stream === stream)
      Object.assign(registered, { connection: undefined, instance: undefined, disconnectedAt: now });
  }

  /** Tells the workers and the launcher what the log now holds for them. All of the run must be committed. */
  sync(run: Run, suspended: boolean): void {
    for (const [step, request] of this.#requests) {
      if (findRequester(run, request)) continue;
      this.#requests.delete(step);
      if (getStep(run, step).live?.number === request.attempt) request.stream.acknowledge(request);
    }
    for (const worker of run.workers.values()) {
      const registered = this.#workers.get(worker.number);
      if (registered?.connection) this.#syncWorker(run, worker, registered.connection, suspended);
      if (!registered?.prewarmed || worker.attempts.size === 0) continue;
      registered.prewarmed = false;
      this.#options.launcher.markNeeded(worker.number);
    }
  }

  /** The workers go on, and dial whoever carries the run next. */
  disconnectAll(): void {
    for (const stream of this.#streams) stream.disconnect();
  }

  #syncWorker(run: Run, { attempts }: WorkerState, connection: Connection, suspended: boolean): void {
    const { stream, held } = connection;
    if (connection.suspended !== suspended) stream.suspend((connection.suspended = !connection.suspended));
    for (const live of attempts) {
      if (!live.assigned || held.get(live.step) === live.number) continue;
      this.#recordHeld(connection, { step: live.step, attempt: live.number });
      this.#options.assign(stream, live);
    }
    if (held.size === attempts.size) return;
    for (const [step, attempt] of held) {
      if (run.steps.get(step)?.live?.number === attempt) continue;
      held.delete(step);
      stream.revoke({ step, attempt });
    }
  }

  /** Of two attempts at one step, the earlier is over. */
  #recordHeld({ stream, held }: Connection, { step, attempt }: AttemptId): void {
    const other = held.get(step);
    if (other !== undefined) stream.revoke({ step, attempt: Math.min(other, attempt) });
    held.set(step, Math.max(other ?? 0, attempt));
  }

  #findConnection(stream: WorkerStream): Connection | undefined {
    const connection = this.#workers.get(stream.worker)?.connection;
    return connection?.stream === stream ? connection : undefined;
  }
}
