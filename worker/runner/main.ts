// The program in the tool container. It serves one worker, at the socket that it is given or else on its standard
// streams, and ends with that worker.
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { memoryKills } from './memory.ts';
import { Service } from './service.ts';

/** The socket is gone before any command runs, so nothing but the worker is ever served. */
async function firstConnection(path: string): Promise<Socket> {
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
function endingOnMemoryKill(): () => void {
  const before = memoryKills();
  return () => {
    if (memoryKills() > before) process.exit(137);
  };
}

const [path] = process.argv.slice(2);
const service = new Service(process.env, path === undefined ? undefined : endingOnMemoryKill());
// A signal's default action would leave the commands running.
for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => process.exit(0));
process.on('exit', () => service.abandon());

const socket = path === undefined ? undefined : await firstConnection(path);
await service.serve(socket ?? process.stdin, socket ?? process.stdout);
process.exit(0);
