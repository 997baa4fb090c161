import type { PreparedAssignment } from '../../core/run/assignment.ts';
import { getStep, type LiveAttempt, type Run, type WorkerState } from '../../core/run/run.ts';
import type { BlobChunk } from '../../proto/generated/skillwave/v1/worker.ts';
import type { AttemptId, CallRequest, ObservedWorker } from '../decide/context.ts';
import { findRequester } from '../decide/model-calls.ts';
import type { WorkerIdentity } from '../decide/reports.ts';
import type { Launcher } from '../launcher.ts';

/** The engine's side of one worker stream, independent of the transport. Calls do nothing once the stream has ended. */
export interface WorkerStream extends WorkerIdentity {
  /** Like `sendChunk`, resolves once the message has left the controller's memory. */
  assign(assignment: PreparedAssignment): Promise<void>;
  /** Set for a worker of the previous release, and then used instead of `assign`. See legacy-worker.ts. */
  sendLegacyAssignment?: (json: string) => Promise<void>;
  sendChunk(chunk: BlobChunk): Promise<void>;
  requestBlob(name: string): void;
  acknowledge(report: AttemptId & { sequence: number }): void;
  /** Tells the worker to stop one attempt. */
  revoke(attempt: AttemptId): void;
  suspend(suspended: boolean): void;
  /** Tells the worker to exit, and ends the stream. */
  dismiss(reason: string): void;
  /** Ends the stream. The worker reconnects and resends its unacknowledged reports. */
  disconnect(): void;
}

/** What has been sent to a worker on its current stream. */
interface Connection {
  stream: WorkerStream;
  /** The attempt number that the worker holds, by step id. */
  held: Map<string, number>;
  suspended: boolean;
}

interface RegisteredWorker extends ObservedWorker {
  prewarmed: boolean;
  connection?: Connection;
}

interface WorkerRegistryOptions {
  launcher: Launcher;
  /** Called when the observed state of a worker changes. */
  onChange(): void;
  assign(stream: WorkerStream, live: LiveAttempt): void;
}

/** Tracks one run's workers: which ones this controller has launched, their status, and their streams. */
export class WorkerRegistry {
  readonly #options: WorkerRegistryOptions;
  readonly #workers = new Map<number, RegisteredWorker>();
  readonly #requests = new Map<string, CallRequest & { stream: WorkerStream }>();
  /** All open streams, including those whose Hello is not checked yet or was refused. */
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
      onStatus: (status) => {
        const registered = this.#workers.get(number);
        if (!registered) return;
        registered.status = status;
        this.#options.onChange();
      },
    });
  }

  stop(worker: number): void {
    this.#workers.get(worker)?.connection?.stream.dismiss('Ended');
    this.#workers.delete(worker);
    this.#options.launcher.stop(worker);
  }

  onStreamOpened(stream: WorkerStream): void {
    this.#streams.add(stream);
  }

  /** Makes this the worker's only stream, and disconnects any earlier one. */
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

  /** Records that the worker itself ended the attempt, so no revocation needs to be sent. */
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

  /** Brings the workers and the launcher up to date. Call it only when every applied event is committed. */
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

  /** The workers keep running, and reconnect to whichever controller opens the run next. */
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

  /** If the worker already holds another attempt of the step, the earlier of the two is revoked. */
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
