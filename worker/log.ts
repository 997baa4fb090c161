import type { WorkerSettings } from '../core/run/worker-settings.ts';

/** A write wakes the container runtime, which would compete with the step that the line tells of. */
const LINE_WAITS_MS = 100;

export type Log = (message: string, attempt?: object, level?: 'info' | 'error') => void;

/** One JSON line a message, in the controller's form. Loading a logger would lengthen every step's start. */
export function openLog({ run, worker }: WorkerSettings): Log {
  let waiting = '';
  const flush = (): void => {
    if (waiting) process.stdout.write(waiting);
    waiting = '';
  };
  process.on('exit', flush);
  return (msg, attempt, level = 'info') => {
    const line = `${JSON.stringify({ level, time: new Date().toISOString(), run: run.name, worker, ...attempt, msg })}\n`;
    if (level === 'error') return void process.stderr.write(line);
    if (!waiting) setTimeout(flush, LINE_WAITS_MS);
    waiting += line;
  };
}
