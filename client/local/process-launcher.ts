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

interface ProcessLauncherOptions {
  run: RunRef;
  /** The path of the worker's bundle. */
  script: string;
  /** Must include `SKILLWAVE_CATALOG_DIR`, and `SKILLWAVE_SECRETS_DIR` if there are Secrets. */
  env: Environment;
  controller: WorkerSettings['controller'];
  /** Returns the reason if a step may not run on this machine. */
  whyRefused(request: LaunchRequest): string | undefined;
}

/** The variables that Node and its libraries read directly from the process environment. */
const NODE_VARIABLE =
  /^(PATH|HOME|TMPDIR|TE?MP|TZ|LANG|LC_\w+|SYSTEMROOT|(DY)?LD_LIBRARY_PATH|OPENSSL_(CONF|MODULES)|SSL_CERT_(FILE|DIR)|(HTTPS?|NO)_PROXY|NODE_(OPTIONS|EXTRA_CA_CERTS|TLS_REJECT_UNAUTHORIZED|USE_\w+|COMPILE_CACHE|V8_COVERAGE|ICU_DATA|NO_WARNINGS))$/i;

/** Runs each worker as a child process. A worker exits when its parent does, for any reason. */
export class ProcessLauncher implements Launcher {
  readonly #options: ProcessLauncherOptions;
  readonly #children = new Map<number, ChildProcess>();
  readonly #callers = new Map<string, WorkerIdentity>();
  readonly #exiting = new Set<Promise<unknown>>();

  constructor(options: ProcessLauncherOptions) {
    this.#options = options;
  }

  /** Returns the worker that was issued this token. */
  identify(token: string): WorkerIdentity | undefined {
    return this.#callers.get(token);
  }

  launch(request: LaunchRequest): void {
    const refusal = this.#options.whyRefused(request);
    if (request.instance !== undefined) {
      const message = 'the command that ran it was stopped';
      request.onStatus({ state: 'lost', cause: { reason: 'Interrupted', message } });
    } else if (refusal !== undefined) {
      request.onStatus({ state: 'crashed', cause: { reason: 'ShellNotAllowed', message: refusal }, retryable: false });
    } else {
      this.#start(request);
    }
  }

  /** Processes are never preempted. */
  markNeeded(): void {}

  stop(worker: number): void {
    this.#children.get(worker)?.kill('SIGKILL');
    this.#children.delete(worker);
  }

  /** Resolves once every worker has exited and its folder is removed. */
  async stopAll(): Promise<void> {
    for (const worker of this.#children.keys()) this.stop(worker);
    await Promise.all(this.#exiting);
  }

  #start(request: LaunchRequest): void {
    const { worker, onStatus } = request;
    const { run, script, env, controller } = this.#options;
    const token = randomUUID();
    const folder = needsFolders(request) ? realpathSync(mkdtempSync(join(tmpdir(), 'skillwave-'))) : undefined;
    const hasAgent = !request.step || request.step.spec.agent !== undefined;
    const settings: WorkerSettings = { run, worker, controller, hasAgent, token: { value: token }, child: { folder } };
    const child = spawn(process.execPath, [script], {
      env: Object.fromEntries(Object.entries(env).filter(([name]) => NODE_VARIABLE.test(name))),
      stdio: ['pipe', 'ignore', 'pipe'],
      // Keep Ctrl-C from reaching the worker. The CLI commits the cancellation before it stops any worker.
      detached: true,
      windowsHide: true,
    });
    // Any process of the same user can read another's environment, so the worker gets its keys on standard input.
    const variables = { ...env, ...createWorkFolders(folder), SKILLWAVE_RUNNER: undefined };
    // The write fails if the worker has exited, and the exit is reported with its cause.
    child.stdin.on('error', () => {});
    child.stdin.write(`${JSON.stringify({ ...variables, [WORKER_SETTINGS]: JSON.stringify(settings) })}\n`);
    this.#children.set(worker, child);
    this.#callers.set(token, { worker, instance: randomUUID() });
    const exiting: Promise<unknown> = waitForExit(child).then(async (how) => {
      this.#callers.delete(token);
      if (this.#children.delete(worker))
        onStatus({ state: 'crashed', cause: { reason: 'WorkerCrashed', message: how }, retryable: true });
      // A step may leave files that can't be removed. They are in the temporary folder, so that is not an error.
      if (folder) await rm(folder, { recursive: true, force: true, maxRetries: 5 }).catch(() => {});
      this.#exiting.delete(exiting);
    });
    this.#exiting.add(exiting);
  }
}

function createWorkFolders(folder: string | undefined): Environment {
  if (folder === undefined) return {};
  const folders = { SKILLWAVE_WORK_DIR: join(folder, 'work'), SKILLWAVE_PRIVATE_DIR: join(folder, 'private') };
  for (const each of Object.values(folders)) mkdirSync(each);
  return folders;
}

/** Resolves to a message with how the process exited and the end of its standard error. */
function waitForExit(child: ChildProcess): Promise<string> {
  let stderrTail = '';
  child.stderr?.setEncoding('utf8').on('data', (text: string) => (stderrTail = (stderrTail + text).slice(-1000)));
  return new Promise((resolve) => {
    const ended = (how: string): void => resolve(`its worker ${how} before its result. ${stderrTail}`.trim());
    child.on('error', (error) => ended(`could not start (${error.message})`));
    child.on('close', (status, signal) => ended(signal ? `was killed by ${signal}` : `exited with status ${status}`));
  });
}
