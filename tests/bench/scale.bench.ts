// 5,000 steps against 500 on shared pods: the time from the first request to the last commit, and the bytes written.
import { checkTarget, report } from './measure.ts';
import { openBench, elapsedMs } from './runs.ts';

const bench = await openBench();

try {
  await bench.watch(1000, () => bench.skillwave('fan', 1000, 'Shared'));
  for (const shape of ['fan', 'chain'] as const) {
    const time: Record<string, number[]> = {};
    const size: Record<string, number[]> = {};
    for (const steps of [500, 5000, 500, 5000, 500]) {
      const work = await bench.watch(steps, () => bench.skillwave(shape, steps, 'Shared'));
      (time[steps] ??= []).push(elapsedMs(work));
      (size[steps] ??= []).push(work.bytes / 1024);
    }
    for (const [what, unit, samples] of [
      ['time', 'ms', time],
      ['records, blobs and statuses', 'KiB', size],
    ] as const) {
      const medians = report(`A ${shape}: ${what}`, unit, samples);
      checkTarget('5,000 steps against 500', medians[5000]! / medians[500]!, 12);
    }
  }
} finally {
  await bench.close();
}
