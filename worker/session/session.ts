import { backoff, sleep } from '../../core/clock.ts';
import type { Clock } from '../../core/clock.ts';
import type { Environment } from '../../core/environment.ts';
import { messageOf } from '../../core/input/problem.ts';
import { assignmentSchema } from '../../core/run/assignment.ts';
import type { WorkerSettings } from '../../core/run/worker-settings.ts';
import type { Attempt, Result } from '../attempt.ts';
import { isRefusal } from './dial.ts';
import type { Stream } from './dial.ts';
import { Outbox } from './outbox.ts';
import { workAndReport } from './report.ts';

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
  log: (message: string) => void;
  signal: AbortSignal;
}

/** A worker's life: it dials until it is dismissed, and its work goes on across broken streams. */
export class Session {
  readonly #options: SessionOptions;
  readonly #outbox = new Outbox();
  readonly #ending = new AbortController();
  #stream?: Stream;
  #assigned = false;
  #failures = 0;

  constructor(options: SessionOptions) {
    this.#options = options;
    options.signal.addEventListener('abort', () => this.#ending.abort());
    this.#ending.signal.addEventListener('abort', () => this.#stream?.close());
  }

  /** Throws if the controller refuses this worker's identity. */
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
        if (isRefusal(error)) {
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
    const { settings, dial, log } = this.#options;
    const stream = (this.#stream = await dial(address));
    try {
      if (this.#ending.signal.aborted) return undefined;
      const { namespace, name, uid } = settings.run;
      const hello = { namespace, workflow: name, runUid: uid, worker: settings.worker, assigned: this.#assigned };
      stream.send({ $case: 'hello', value: hello });
      this.#outbox.useStream((value) => stream.send({ $case: 'report', value }));
      if (!this.#assigned) this.#options.waiting?.();
      for await (const { message } of stream.messages) {
        if (message?.$case === 'redirect') return message.value.address;
        this.#failures = 0;
        if (message?.$case === 'acknowledgement') this.#outbox.acknowledge(message.value.sequence);
        if (message?.$case === 'assignment') this.#begin(message.value.json);
        if (message?.$case !== 'dismissal') continue;
        log(`dismissed: ${message.value.reason}`);
        this.#ending.abort();
      }
      return undefined;
    } finally {
      this.#outbox.useStream(undefined);
      this.#stream = undefined;
      stream.close();
    }
  }

  #begin(json: string): void {
    if (this.#assigned) return;
    const { env, perform, log } = this.#options;
    const assignment = assignmentSchema.parse(JSON.parse(json));
    this.#assigned = true;
    log(`working on step "${assignment.step.spec.id}", attempt ${assignment.attempt}`);
    const progress = (activity: string): void => this.#stream?.send({ $case: 'progress', value: { activity } });
    void workAndReport({ assignment, outbox: this.#outbox, env, signal: this.#ending.signal, progress }, perform);
  }
}
