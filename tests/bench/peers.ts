// Starts Temporal and DBOS, each on a store on the same disk as the cluster's etcd.
import { execFileSync, fork, spawn } from 'node:child_process';
import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, mkdtempSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** The request that a peer's steps send. */
export interface Call {
  url: string;
  body: string;
}

export interface Peer {
  /** Resolves with the time of the last commit, in milliseconds since 1970. */
  run(shape: string, steps: number, call: Call): Promise<number>;
  stop(): Promise<void>;
}

function setting(name: string) {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set. Start this through npm run bench.`);
  return value;
}

const env = { PATH: process.env.PATH };

async function listening(port: number) {
  for (let tries = 0; tries < 300; tries++, await sleep(200)) {
    const socket = connect(port, '127.0.0.1');
    const open = await once(socket, 'connect').then(
      () => true,
      () => false,
    );
    socket.destroy();
    // The server accepts connections shortly before it can serve requests.
    if (open) return sleep(2000);
  }
  throw new Error(`Nothing listens on port ${port}.`);
}

async function peerOn(server: ChildProcess, folder: string, script: string, address: string): Promise<Peer> {
  const execPath = setting('SKILLWAVE_BENCH_NODE');
  const child = fork(join(import.meta.dirname, 'peers', script), [address], { env, execPath, execArgv: [] });
  const died = once(child, 'exit').then(() => Promise.reject(new Error(`${script} has ended.`)));
  const answer = async () => (await Promise.race([once(child, 'message'), died]))[0] as { endedAt: number };
  await answer();
  return {
    async run(shape, steps, call) {
      child.send({ shape, steps, call });
      return (await answer()).endedAt;
    },
    async stop() {
      child.kill('SIGKILL');
      server.kill('SIGINT');
      await once(server, 'exit');
      rmSync(folder, { recursive: true });
    },
  };
}

/** The dev server on a SQLite file. Its default polls the transfer queue 20 times a second, which alone costs 50 ms a task. */
export async function startTemporal() {
  const folder = mkdtempSync('/var/tmp/skillwave-temporal-');
  const settings = ['history.transferProcessorMaxPollRPS=10000', 'system.enableActivityEagerExecution=true'];
  const flags = ['--headless', '--ip', '127.0.0.1', '--port', '17233', '--db-filename', join(folder, 'temporal.db')];
  const tuned = settings.flatMap((each) => ['--dynamic-config-value', each]);
  const server = spawn(setting('SKILLWAVE_BENCH_TEMPORAL'), ['server', 'start-dev', ...flags, ...tuned], {
    env,
    stdio: 'ignore',
  });
  await listening(17233);
  return peerOn(server, folder, 'temporal.js', '127.0.0.1:17233');
}

/** On a PostgreSQL with its default, durable settings. */
export async function startDbos() {
  const folder = mkdtempSync('/var/tmp/skillwave-postgres-');
  const programs = setting('SKILLWAVE_BENCH_POSTGRES');
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : undefined;
  if (user) chownSync(folder, user.uid, user.gid);
  const options = { env, cwd: folder, stdio: 'ignore', ...user } as const;
  execFileSync(join(programs, 'initdb'), ['-D', folder, '-U', 'bench', '-A', 'trust'], options);
  const server = spawn(
    join(programs, 'postgres'),
    ['-D', folder, '-k', folder, '-h', '127.0.0.1', '-p', '15432'],
    options,
  );
  await listening(15432);
  return peerOn(server, folder, 'dbos.js', 'postgresql://bench:bench@127.0.0.1:15432/bench');
}
