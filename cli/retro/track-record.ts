import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { LogReader } from '../../controller/store/reader.ts';
import { messageOf } from '../../core/input/problem.ts';
import type { Showing } from '../../core/retro/showing.ts';
import { RECORD_RUNS, showingsOf, trackRecordOf } from '../../core/retro/track-record.ts';
import type { EntryOf } from '../../core/run/entry.ts';
import { fold } from '../../core/run/fold.ts';
import { LocalRuns } from '../runs/local.ts';
import type { LocalRun } from '../runs/local.ts';
import type { Surroundings } from '../runs/runs.ts';

type Started = EntryOf<'Started'>;

/** The first entry of a run with a goal, with what did well in this machine's latest runs. Any other stays as it is. */
export async function withLocalTrackRecord(entry: Started, world: Surroundings): Promise<Started> {
  if (entry.spec.goal === undefined) return entry;
  const showings: Showing[] = [];
  const warnings = [...entry.warnings];
  for (const { name, store } of await latest(await new LocalRuns(world).all())) {
    try {
      showings.push(...(showingsOf(fold(await new LogReader(store, world.signal).readOn())) ?? []));
    } catch (error) {
      warnings.push(`the planner is not shown how run ${name} went: ${messageOf(error)}`);
    }
  }
  return { ...entry, warnings, trackRecord: trackRecordOf(showings) };
}

/** By when each log last grew, which takes no reading. A run without a log, such as the one that is starting, is none. */
async function latest(runs: readonly LocalRun[]): Promise<LocalRun[]> {
  const stats = await Promise.all(runs.map(({ folder }) => stat(join(folder, 'records')).catch(() => undefined)));
  return runs
    .flatMap((run, index) => (stats[index] ? { run, at: stats[index].mtimeMs } : []))
    .sort((a, b) => b.at - a.at)
    .slice(0, RECORD_RUNS)
    .map(({ run }) => run);
}
