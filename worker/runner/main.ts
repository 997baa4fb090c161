// The runner, which is the tool container's program. It serves one worker, on the socket given as its argument or else
// on its standard streams, and exits when that worker disconnects.
import { once } from 'node:events';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { RunnerServer } from './server.ts';

/** The container's own counters, in cgroup v2 and v1. */
const OOM_COUNTERS = ['/sys/fs/cgroup/memory.events', '/sys/fs/cgroup/memory/memory.oom_control'];

/** Returns how many of this container's processes the kernel has killed for lack of memory, or 0 if unknown. */
function countOomKills(): number {
  const file = OOM_COUNTERS.find((path) => existsSync(path));
  return Number(/^oom_kill (\d+)$/m.exec(file ? readFileSync(file, 'utf8') : '')?.[1] ?? 0);
}

/** The socket is removed before any command runs, so only the worker can ever connect. */
async function acceptOnce(path: string): Promise<Socket> {
  rmSync(path, { force: true });
  // The worker may run as a different user.
  const server = createServer().listen({ path, readableAll: true, writableAll: true });
  const [socket] = (await once(server, 'connection')) as [Socket];
  server.close();
  return socket;
}

/**
 * With cgroup v2, an out-of-memory kill ends the whole container. With v1 it ends one process, and Kubernetes reports
 * nothing until the container exits. Exiting makes the reason OOMKilled on both.
 */
function createOomCheck(): () => void {
  const before = countOomKills();
  return () => {
    if (countOomKills() > before) process.exit(137);
  };
}

// A model that stops its own server with `pkill node` must not kill the runner too.
process.title = 'skillwave-runner';
const [path] = process.argv.slice(2);
const runner = new RunnerServer(process.env, path === undefined ? undefined : createOomCheck());
// A signal's default action would leave the commands running.
for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => process.exit(0));
process.on('exit', () => runner.killAll());

const socket = path === undefined ? undefined : await acceptOnce(path);
await runner.serve(socket ?? process.stdin, socket ?? process.stdout);
process.exit(0);
