import { existsSync, readFileSync } from 'node:fs';

/** A container's own counters, in cgroup v2 and v1. */
const COUNTERS = ['/sys/fs/cgroup/memory.events', '/sys/fs/cgroup/memory/memory.oom_control'];

/** How many of this container's processes the kernel has killed for lack of memory; 0 where it doesn't tell. */
export function memoryKills(): number {
  const file = COUNTERS.find((path) => existsSync(path));
  return Number(/^oom_kill (\d+)$/m.exec(file ? readFileSync(file, 'utf8') : '')?.[1] ?? 0);
}
