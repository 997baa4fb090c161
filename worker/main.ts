import { existsSync, readdirSync, rmSync } from 'node:fs';
import { sleep, systemClock } from '../core/clock.ts';
import type { Environment } from '../core/environment.ts';
import { getErrorMessage } from '../core/parse/diagnostics.ts';
import { WORKER_SETTINGS, workerSettingsSchema, type WorkerSettings } from '../core/run/worker-settings.ts';
import { deferringToKubelet } from './session/attempt-runner.ts';
import { connectToController, isAuthError } from './session/connection.ts';
import { WorkerSession } from './session/session.ts';
import { warmUp } from './session/warm-up.ts';
import { executeStep } from './steps/execute.ts';

/** Log lines are buffered, because each write wakes the container runtime, which competes with the step for CPU. */
const LOG_FLUSH_DELAY_MS = 100;

/** If its step is ready, a worker has its assignment within this time, and a warm-up would only delay it. */
const WARM_UP_DELAY_MS = 25;

async function main(): Promise<number> {
  const { [WORKER_SETTINGS]: settingsJson, ...env } =
    WORKER_SETTINGS in process.env ? process.env : await readEnvironmentFromStdin();
  const settings = workerSettingsSchema.parse(JSON.parse(settingsJson ?? '{}'));
  const log = createLogger(settings);
  const stopping = new AbortController();
  process.once('SIGTERM', () => stopping.abort());
  if (settings.child) exitWithParent(settings.child.folder);
  // Ask for work only once the tool container is up, so that a slow image pull does not count as working time.
  while (settings.awaits && !existsSync(settings.awaits) && !stopping.signal.aborted)
    await sleep(systemClock, 20, stopping.signal);
  const execute = settings.awaits ? deferringToKubelet(executeStep, systemClock) : executeStep;
  const idle = new AbortController();
  let warming: Promise<void> | undefined;
  try {
    await new WorkerSession({
      settings,
      address: settings.controller.address,
      connect: (address) => connectToController(settings, address),
      execute(attempt) {
        if (!idle.signal.aborted) idle.abort();
        return execute(attempt);
      },
      onIdle() {
        if (settings.hasAgent !== false) warming ??= warmUpWhileIdle(env, idle.signal);
      },
      env,
      clock: systemClock,
      log,
      signal: stopping.signal,
    }).run();
    return 0;
  } catch (error) {
    log(`${isAuthError(error) ? 'refused by the controller: ' : ''}${getErrorMessage(error)}`, {}, 'error');
    return 1;
  }
}

/** Imports every lazily loaded chunk of the bundle, so that the image's compile cache includes it. */
async function loadAllChunks(): Promise<void> {
  const chunks = readdirSync(import.meta.dirname).filter((name) => /^worker-.*\.js$/.test(name));
  await Promise.all(chunks.map((name) => import(new URL(name, import.meta.url).href)));
}

/** A local worker reads its environment as one line of JSON on standard input, which other processes can't inspect. */
function readEnvironmentFromStdin(): Promise<Environment> {
  return new Promise((resolve) => {
    let text = '';
    process.stdin.setEncoding('utf8').on('data', (more: string) => {
      text += more;
      if (text.endsWith('\n')) resolve(JSON.parse(text) as Environment);
    });
    process.stdin.on('end', () => resolve({}));
  });
}

/** A local worker's standard input closes when its parent process is gone. */
function exitWithParent(folder: string | undefined): void {
  process.stdin.resume().on('close', () => {
    try {
      if (folder) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
    } finally {
      process.exit(1);
    }
  });
}

async function warmUpWhileIdle(env: Environment, signal: AbortSignal): Promise<void> {
  await sleep(systemClock, WARM_UP_DELAY_MS, signal);
  if (signal.aborted) return;
  // Any error here recurs in the real step, which reports it.
  await warmUp(env, signal).catch(() => {});
}

/** Writes JSON lines in the controller's format. Loading a logging library would slow every worker's start. */
function createLogger({ run, worker }: WorkerSettings): (msg: string, attempt?: object, level?: string) => void {
  let buffered = '';
  const flush = (): void => {
    if (buffered) process.stdout.write(buffered);
    buffered = '';
  };
  process.on('exit', flush);
  return (msg, attempt, level = 'info') => {
    const line = `${JSON.stringify({ level, time: new Date().toISOString(), run: run.name, worker, ...attempt, msg })}\n`;
    if (level === 'error') return void process.stderr.write(line);
    if (!buffered) setTimeout(flush, LOG_FLUSH_DELAY_MS);
    buffered += line;
  };
}

if (process.argv.includes('--warm')) await loadAllChunks();
else process.exit(await main());
