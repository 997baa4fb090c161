import { isQuestion } from '../../client/runs/advice.ts';
import type { ListedRun, LocationOptions } from '../../client/runs/stored-run.ts';
import { sanitizeLine } from '../../client/text.ts';
import { truncate } from '../../core/text.ts';
import { openRuns } from '../connect/runs.ts';
import { formatAge } from '../output/progress.ts';
import { formatTable } from '../output/table.ts';
import { exitCode, printJson, type ExitCode, type OutputOptions, type Terminal } from '../output/terminal.ts';

function formatPhase({ phase, reason }: ListedRun): string {
  return reason && reason !== phase ? `${phase} (${sanitizeLine(reason)})` : phase;
}

/** A run can wait for a reply while its other steps are still running. */
function formatWait({ phase, reason, message = '', waits }: ListedRun): string {
  return waits || phase === 'Blocked' || phase === 'Pending' || isQuestion(reason)
    ? truncate(sanitizeLine(message), 80)
    : '';
}

export async function list(options: LocationOptions & OutputOptions, terminal: Terminal): Promise<ExitCode> {
  const runs = await (await openRuns(options, terminal)).list();
  if (options.output === 'json') {
    printJson(terminal, {
      runs: runs.map(({ name, phase, reason = null, message = null, waits, createdAt }) => ({
        name,
        phase,
        reason,
        message,
        waits,
        createdAt: new Date(createdAt),
      })),
    });
  } else if (runs.length === 0) {
    terminal.stderr.write('No runs.\n');
  } else {
    const rows = runs.map((run) => [
      run.name,
      formatPhase(run),
      run.progress,
      formatAge(run.createdAt),
      formatWait(run),
    ]);
    const head = ['NAME', 'PHASE', 'STEPS', 'AGE', runs.some(formatWait) ? 'WAITS FOR' : ''];
    terminal.stdout.write(formatTable(head, rows));
  }
  return exitCode.success;
}
