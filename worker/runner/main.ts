import { once } from 'node:events';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { RunnerServer } from './server.ts';

/** A container's own counters, in cgroup v2 and v1. */
const OOM_COUNTERS = ['/sys/fs/cgroup/memory.events', '/sys/fs/cgroup/memory/memory.oom_control'];

/** How many of this container's processes the kernel has killed for lack of memory; 0 where it doesn't tell. */
function countOomKills(): number {
  const file = OOM_COUNTERS.find((path) => existsSync(path));
  return Number(/^oom_kill (\d+)$/m.exec(file ? readFileSync(file, 'utf8') : '')?.[1] ?? 0);
}

// The program in the tool container. It serves one worker, at the socket that it is given or else on its standard
// streams, and ends with that worker.

/** The socket is gone before any command runs, so nothing but the worker is ever served. */
async function acceptOnce(path: string): Promise<Socket> {
  rmSync(path, { force: true });
  // The worker may have another user id.
  const server = createServer().listen({ path, readableAll: true, writableAll: true });
  const [socket] = (await once(server, 'connection')) as [Socket];
  server.close();
  return socket;
}

// A model that ends its own server with `pkill node` should not end this too.
process.title = 'skillwave-runner';
/**
 * With cgroup v2, a container that runs out of memory is killed whole. With v1 one process is, and Kubernetes says
 * nothing until the container ends. Ending it gives every node the reason OOMKilled.
 */
function createOomCheck(): () => void {
  const before = countOomKills();
  return () => {
    if (countOomKills() > before) process.exit(137);
  };
}

const [path] = process.argv.slice(2);
const runner = new RunnerServer(process.env, path === undefined ? undefined : createOomCheck());
// A signal's default action would leave the commands running.
for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => process.exit(0));
process.on('exit', () => runner.killAll());

const socket = path === undefined ? undefined : await acceptOnce(path);
await runner.serve(socket ?? process.stdin, socket ?? process.stdout);
process.exit(0);
