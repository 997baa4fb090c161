import { readdirSync, readFileSync } from 'node:fs';

function read(pid: string, file: string) {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

/** The Node processes of a pod of the one-node test cluster, which shares this machine's kernel. */
export function nodeProcessesOf(podUid: string) {
  return readdirSync('/proc')
    .filter((pid) => /^\d+$/.test(pid) && read(pid, 'cgroup').includes(`/pod${podUid}/`))
    .filter((pid) => /\/app\/dist\/(worker|controller)\.js/.test(read(pid, 'cmdline')))
    .map((pid) => {
      const mebibytes = (field: string) =>
        Number(new RegExp(`${field}:\\s*(\\d+)`).exec(read(pid, 'status'))?.[1]) / 1024;
      return { pid: Number(pid), residentMiB: mebibytes('VmRSS'), peakMiB: mebibytes('VmHWM') };
    });
}
