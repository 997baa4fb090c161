import { readdirSync, readFileSync } from 'node:fs';

function read(pid: string, file: string) {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

/** The Node processes of a pod of the one-node test cluster, which shares this machine's kernel. */
export function listNodeProcesses(podUid: string) {
  return readdirSync('/proc')
    .filter((pid) => /^\d+$/.test(pid) && read(pid, 'cgroup').includes(`/pod${podUid}/`))
    .filter((pid) => /\/app\/dist\/(worker|controller)\.js/.test(read(pid, 'cmdline')))
    .map((pid) => {
      const mebibytes = (field: string) =>
        Number(new RegExp(`${field}:\\s*(\\d+)`).exec(read(pid, 'status'))?.[1]) / 1024;
      return { pid: Number(pid), residentMiB: mebibytes('VmRSS'), peakMiB: mebibytes('VmHWM') };
    });
}

/** The peak memory of the process's whole container, which is what the memory limit applies to. */
export function containerPeakMiB(pid: number) {
  const group = /:memory:(.*)/.exec(read(String(pid), 'cgroup'))?.[1];
  return Number(readFileSync(`/sys/fs/cgroup/memory${group}/memory.max_usage_in_bytes`, 'utf8')) / 2 ** 20;
}
