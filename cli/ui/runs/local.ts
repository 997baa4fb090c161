import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { unlessAbsent } from '../../../controller/store/folder.ts';
import { systemClock } from '../../../core/clock.ts';
import { messageOf } from '../../../core/input/problem.ts';
import { hasEnded } from '../../../core/run/summary.ts';
import { LocalRuns } from '../../runs/local.ts';
import type { LocalRun } from '../../runs/local.ts';
import type { MachineOptions } from '../../runs/machine.ts';
import type { Terminal } from '../../terminal.ts';
import type { RunList, RunRow } from '../api.ts';
import { Carrier } from './carrier.ts';
import { OpenRuns } from './open-runs.ts';
import { rowOf } from './source.ts';
import type { RunSource } from './source.ts';

/** The runs under `SKILLWAVE_HOME`. A list reads only those that have changed since the last. */
export function localSource(options: MachineOptions, terminal: Terminal): RunSource {
  const runs = new LocalRuns(terminal);
  const opened = new OpenRuns(runs, terminal.signal);
  const carrier = new Carrier(options, terminal);
  const rows = new Map<string, { stamp: string; row?: RunRow; staleAt: number }>();

  async function rowFor(local: LocalRun): Promise<RunRow | undefined> {
    const { name } = local;
    const records = await unlessAbsent(stat(join(local.folder, 'records')));
    const owner = await local.owner();
    const stamp = `${records?.mtimeMs} ${owner}`;
    const known = rows.get(name);
    // Two commits may share a folder's time, so that proves nothing of a run which is carried.
    if (known?.stamp === stamp && owner === undefined && systemClock.now() < known.staleAt) return known.row;
    const { view } = await opened.open(name);
    const shown = view.summary();
    const createdAt = shown.startedAt ?? shown.finishedAt;
    const row = createdAt === undefined ? undefined : rowOf(name, shown, createdAt);
    if (hasEnded(shown.phase) || owner === undefined) opened.release(name);
    // A run that waits passes its timeout without a commit.
    const staleAt = shown.waits && !view.run.suspended ? (view.run.deadline ?? Infinity) : Infinity;
    rows.set(name, { stamp, row, staleAt });
    return row;
  }

  return {
    async list() {
      const list: RunList = { runs: [], warnings: [] };
      for (const local of await runs.all()) {
        try {
          const row = await rowFor(local);
          if (row) list.runs.push(row);
        } catch (error) {
          list.warnings.push(`Run ${local.name} is left out: ${messageOf(error)}`);
        }
      }
      list.runs.sort((a, b) => b.createdAt - a.createdAt);
      return list;
    },
    open: (name) => opened.open(name),
    give: async ({ name }, order) => carrier.give(await runs.find(name), order),
    faultOf: (name) => carrier.faults.get(name),
    settled: () => carrier.settled(),
  };
}
