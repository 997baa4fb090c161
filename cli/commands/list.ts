import { formatDuration } from '../../core/clock.ts';
import { runsAt } from '../runs/runs.ts';
import type { WhereOptions } from '../runs/runs.ts';
import { formatTable } from '../table.ts';
import { exit, printJson } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';

export async function list(options: WhereOptions & OutputOptions, terminal: Terminal): Promise<ExitStatus> {
  const runs = await (await runsAt(options, terminal)).list();
  const ageOf = (at: number): string => formatDuration(Math.max(1, Math.round((Date.now() - at) / 1000)) * 1000);
  if (options.output === 'json') {
    printJson(terminal, {
      runs: runs.map(({ name, phase, createdAt }) => ({ name, phase, createdAt: new Date(createdAt) })),
    });
  } else if (runs.length === 0) {
    terminal.stderr.write('No runs.\n');
  } else {
    const rows = runs.map(({ name, phase, standstill, progress, createdAt }) => [
      name,
      standstill ? `${phase} (${standstill})` : phase,
      progress,
      ageOf(createdAt),
    ]);
    terminal.stdout.write(formatTable(['NAME', 'PHASE', 'STEPS', 'AGE'], rows));
  }
  return exit.success;
}
