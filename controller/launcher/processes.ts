import { spawn } from 'node:child_process';
import type { ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import type { Environment } from '../../core/environment.ts';
import { WORKER_SETTINGS } from '../../core/run/worker-settings.ts';
import type { RunRef, WorkerSettings } from '../../core/run/worker-settings.ts';
import type { Caller } from '../engine/decision.ts';
import type { Launcher, Order } from './launcher.ts';

export interface ProcessLauncherOptions {
  run: RunRef;
  /** The worker's program. */
  script: string;
  env: Environment;
  catalogDir: string;
  controller: WorkerSettings['controller'];
}

/** A child process a worker. Each ends when its parent does, however that happens. */
export class ProcessLauncher implements Launcher {
  readonly #options: ProcessLauncherOptions;
  readonly #children = new Map<number, ChildProcess>();
  readonly #callers = new Map<string, Caller>();
  readonly #ending = new Set<Promise<unknown>>();

  constructor(options: ProcessLauncherOptions) {
    this.#options = options;
  }

  /** The worker that was given this token. */
  identify(token: string): Caller | undefined {
    return this.#callers.get(token);
  }

  launch({ worker, instance, sighted }: Order): void {
    if (instance !== undefined) {
      return sighted({
        state: 'lost',
        cause: { reason: 'Interrupted', message: 'the command that ran it was stopped' },
      });
    }
    const { run, script, env, catalogDir, controller } = this.#options;
    const token = randomUUID();
    const settings: WorkerSettings = { run, worker, controller, token: { value: token }, exitWithParent: true };
    const child = spawn(process.execPath, [script], {
      env: { ...env, [WORKER_SETTINGS]: JSON.stringify(settings), SKILLWAVE_CATALOG_DIR: catalogDir },
      stdio: ['pipe', 'ignore', 'pipe'],
      // Ctrl-C is for the command, which commits the cancellation before any worker stops.
      detached: true,
      windowsHide: true,
    });
    this.#children.set(worker, child);
    const ending: Promise<unknown> = new Promise((resolve) => child.on('exit', resolve).on('error', resolve)).then(() =>
      this.#ending.delete(ending),
    );
    this.#ending.add(ending);
    this.#callers.set(token, { worker, instance: randomUUID() });
    let said = '';
    child.stderr?.setEncoding('utf8').on('data', (text: string) => (said = (said + text).slice(-1000)));
    const crashed = (how: string): void => {
      this.#callers.delete(token);
      if (!this.#children.delete(worker)) return;
      const message = `its worker ${how} before its result. ${said}`.trim();
      sighted({ state: 'crashed', cause: { reason: 'WorkerCrashed', message }, retryable: true });
    };
    child.on('error', (error) => crashed(`could not start (${error.message})`));
    child.on('close', (status, signal) => crashed(signal ? `was killed by ${signal}` : `exited with status ${status}`));
  }

  stop(worker: number): void {
    this.#children.get(worker)?.kill('SIGKILL');
    this.#children.delete(worker);
  }

  /** Resolves once every worker that was ever started has ended. */
  async stopAll(): Promise<void> {
    for (const worker of this.#children.keys()) this.stop(worker);
    await Promise.all(this.#ending);
  }
}
