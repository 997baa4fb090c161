import { existsSync, readdirSync, rmSync } from 'node:fs';
import { sleep, systemClock } from '../core/clock.ts';
import type { Environment } from '../core/environment.ts';
import { messageOf } from '../core/input/problem.ts';
import { WORKER_SETTINGS, workerSettingsSchema } from '../core/run/worker-settings.ts';
import { openLog } from './log.ts';
import { perform } from './perform.ts';
import { dial, isRefusal } from './session/dial.ts';
import { yieldingToKubelet } from './session/kubelet.ts';
import { Session } from './session/session.ts';
import { warmUp } from './warm/warm.ts';

/** A worker whose step is ready has its assignment by then, and would only be slowed by a rehearsal. */
const WARM_AFTER_MS = 25;

/** Loads every lazy part of the bundle, so that the image's compile cache holds it. */
async function loadAll(): Promise<void> {
  const chunks = readdirSync(import.meta.dirname).filter((name) => /^worker-.*\.js$/.test(name));
  await Promise.all(chunks.map((name) => import(new URL(name, import.meta.url).href)));
}

/** A child process gets its variables as one line of JSON on standard input, which no other process can look up. */
function readVariables(): Promise<Environment> {
  return new Promise((resolve) => {
    let text = '';
    process.stdin.setEncoding('utf8').on('data', (more: string) => {
      text += more;
      if (text.endsWith('\n')) resolve(JSON.parse(text) as Environment);
    });
    process.stdin.on('end', () => resolve({}));
  });
}

function exitWithParent(folder: string | undefined): void {
  process.stdin.resume().on('close', () => {
    try {
      if (folder) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
    } finally {
      process.exit(1);
    }
  });
}

async function warmWhileIdle(env: Environment, signal: AbortSignal): Promise<void> {
  await sleep(systemClock, WARM_AFTER_MS, signal);
  if (signal.aborted) return;
  // Whatever fails here fails again in the step that needs it, and is reported there.
  await warmUp(env, signal).catch(() => {});
}

async function main(): Promise<number> {
  const { [WORKER_SETTINGS]: given, ...env } = WORKER_SETTINGS in process.env ? process.env : await readVariables();
  const settings = workerSettingsSchema.parse(JSON.parse(given ?? '{}'));
  const log = openLog(settings);
  const stopping = new AbortController();
  process.once('SIGTERM', () => stopping.abort());
  if (settings.child) exitWithParent(settings.child.folder);
  while (settings.awaits && !existsSync(settings.awaits) && !stopping.signal.aborted)
    await sleep(systemClock, 20, stopping.signal);
  const work = settings.awaits ? yieldingToKubelet(perform, systemClock) : perform;
  const idle = new AbortController();
  let warming: Promise<void> | undefined;
  try {
    await new Session({
      settings,
      address: settings.controller.address,
      dial: (address) => dial(settings, address),
      perform(attempt) {
        if (!idle.signal.aborted) idle.abort();
        return work(attempt);
      },
      waiting() {
        if (settings.hasAgent !== false) warming ??= warmWhileIdle(env, idle.signal);
      },
      env,
      clock: systemClock,
      log,
      signal: stopping.signal,
    }).run();
    return 0;
  } catch (error) {
    log(isRefusal(error) ? `refused by the controller: ${messageOf(error)}` : messageOf(error), {}, 'error');
    return 1;
  }
}

if (process.argv.includes('--warm')) await loadAll();
else process.exit(await main());
