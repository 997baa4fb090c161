import { spawn, type ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, realpathSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Environment } from '../../core/environment.ts';
import { WORKER_SETTINGS, type RunRef, type WorkerSettings } from '../../core/run/worker-settings.ts';
import type { WorkerIdentity } from '../../engine/decide/reports.ts';
import { needsFolders, type Launcher, type LaunchRequest } from '../../engine/launcher.ts';

export interface ProcessLauncherOptions {
  run: RunRef;
  /** The worker's program. */
  script: string;
  /** With `SKILLWAVE_CATALOG_DIR`, and `SKILLWAVE_SECRETS_DIR` where there are Secrets. */
  env: Environment;
  controller: WorkerSettings['controller'];
  /** Why a step may not run on this machine. */
  whyRefused(order: LaunchRequest): string | undefined;
}

/** What Node and its libraries read by themselves, from a process's own environment. */
const NODE_VARIABLE =
  /^(PATH|HOME|TMPDIR|TE?MP|TZ|LANG|LC_\w+|SYSTEMROOT|(DY)?LD_LIBRARY_PATH|OPENSSL_(CONF|MODULES)|SSL_CERT_(FILE|DIR)|(HTTPS?|NO)_PROXY|NODE_(OPTIONS|EXTRA_CA_CERTS|TLS_REJECT_UNAUTHORIZED|USE_\w+|COMPILE_CACHE|V8_COVERAGE|ICU_DATA|NO_WARNINGS))$/i;

/** A child process a worker. Each ends when its parent does, however that happens. */
export class ProcessLauncher implements Launcher {
  readonly #options: ProcessLauncherOptions;
  readonly #children = new Map<number, ChildProcess>();
  readonly #callers = new Map<string, WorkerIdentity>();
  readonly #exiting = new Set<Promise<unknown>>();

  constructor(options: ProcessLauncherOptions) {
    this.#options = options;
  }

  /** The worker that was given this token. */
  identify(token: string): WorkerIdentity | undefined {
    return this.#callers.get(token);
  }

  launch(order: LaunchRequest): void {
    const refusal = this.#options.whyRefused(order);
    if (order.instance !== undefined) {
      order.onStatus({
        state: 'lost',
        cause: { reason: 'Interrupted', message: 'the command that ran it was stopped' },
      });
    } else if (refusal !== undefined) {
      order.onStatus({ state: 'crashed', cause: { reason: 'ShellNotAllowed', message: refusal }, retryable: false });
    } else {
      this.#start(order);
    }
  }

  /** No process gives way to another. */
  markNeeded(): void {}

  stop(worker: number): void {
    this.#children.get(worker)?.kill('SIGKILL');
    this.#children.delete(worker);
  }

  /** Resolves once every worker has ended, and its folder is gone. */
  async stopAll(): Promise<void> {
    for (const worker of this.#children.keys()) this.stop(worker);
    await Promise.all(this.#exiting);
  }

  #start(order: LaunchRequest): void {
    const { worker, onStatus: sighted } = order;
    const { run, script, env, controller } = this.#options;
    const token = randomUUID();
    const folder = needsFolders(order) ? realpathSync(mkdtempSync(join(tmpdir(), 'skillwave-'))) : undefined;
    const hasAgent = !order.step || order.step.spec.agent !== undefined;
    const settings: WorkerSettings = { run, worker, controller, hasAgent, token: { value: token }, child: { folder } };
    const child = spawn(process.execPath, [script], {
      env: Object.fromEntries(Object.entries(env).filter(([name]) => NODE_VARIABLE.test(name))),
      stdio: ['pipe', 'ignore', 'pipe'],
      // Ctrl-C is for the command, which commits the cancellation before any worker stops.
      detached: true,
      windowsHide: true,
    });
    // Any process of this user can read another's environment, so the worker gets its keys on standard input.
    const variables = { ...env, ...createWorkFolders(folder), SKILLWAVE_RUNNER: undefined };
    // A write fails where the worker has ended, and its ending tells why.
    child.stdin.on('error', () => {});
    child.stdin.write(`${JSON.stringify({ ...variables, [WORKER_SETTINGS]: JSON.stringify(settings) })}\n`);
    this.#children.set(worker, child);
    this.#callers.set(token, { worker, instance: randomUUID() });
    const ending: Promise<unknown> = waitForExit(child).then(async (how) => {
      this.#callers.delete(token);
      if (this.#children.delete(worker))
        sighted({ state: 'crashed', cause: { reason: 'WorkerCrashed', message: how }, retryable: true });
      // A step may have left files that can't be removed. They are in the temporary folder, and fail nothing.
      if (folder) await rm(folder, { recursive: true, force: true, maxRetries: 5 }).catch(() => {});
      this.#exiting.delete(ending);
    });
    this.#exiting.add(ending);
  }
}

function createWorkFolders(folder: string | undefined): Environment {
  if (folder === undefined) return {};
  const folders = { SKILLWAVE_WORK_DIR: join(folder, 'work'), SKILLWAVE_PRIVATE_DIR: join(folder, 'private') };
  for (const each of Object.values(folders)) mkdirSync(each);
  return folders;
}

/** Resolves with how the process ended, and the last that it said. */
function waitForExit(child: ChildProcess): Promise<string> {
  let stderrTail = '';
  child.stderr?.setEncoding('utf8').on('data', (text: string) => (stderrTail = (stderrTail + text).slice(-1000)));
  return new Promise((resolve) => {
    const ended = (how: string): void => resolve(`its worker ${how} before its result. ${stderrTail}`.trim());
    child.on('error', (error) => ended(`could not start (${error.message})`));
    child.on('close', (status, signal) => ended(signal ? `was killed by ${signal}` : `exited with status ${status}`));
  });
}
