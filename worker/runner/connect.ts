import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import { backoff, sleep, systemClock } from '../../core/clock.ts';
import type { Environment } from '../../core/environment.ts';
import { codeOf, messageOf } from '../../core/input/problem.ts';
import { StepFailure, type Attempt } from '../attempt.ts';
import { Runner } from './client.ts';

/** The socket is absent, or is not yet listened on or open to all. */
const NOT_YET: ReadonlySet<unknown> = new Set(['ENOENT', 'ECONNREFUSED', 'EACCES', 'EAGAIN']);

/** Waits for the tool container, whose image may take minutes to pull. The controller's deadlines end the wait. */
export async function dialRunner(path: string, attempt: Pick<Attempt, 'signal' | 'progress'>): Promise<Runner> {
  for (let failures = 1; ; failures++) {
    attempt.signal.throwIfAborted();
    const socket = connect(path);
    try {
      await once(socket, 'connect');
      return new Runner(socket, socket);
    } catch (error) {
      if (!NOT_YET.has(codeOf(error))) {
        throw StepFailure.passing('ToolRunnerLost', `The tool container can't be reached: ${messageOf(error)}`);
      }
    }
    if (failures === 1) attempt.progress('waiting for the tool container');
    await sleep(systemClock, backoff(failures, 5, 50), attempt.signal);
  }
}

/**
 * A runner on this machine, with exactly these variables. It speaks on its standard streams, so it ends with this
 * process however that ends, and no path can be too long for a socket.
 */
export function spawnRunner(env: Environment, program = join(import.meta.dirname, 'runner.js')): Runner {
  const child = spawn(process.execPath, [program], { env, stdio: ['pipe', 'pipe', 'ignore'], detached: true });
  child.on('error', (error) => child.stdout.destroy(error));
  return new Runner(child.stdout, child.stdin);
}
