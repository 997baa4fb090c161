import type { ListedRun, LocationOptions } from '../../client/runs/stored-run.ts';
import { sanitizeLine } from '../../client/text.ts';
import { truncate } from '../../core/text.ts';
import { openRuns } from '../connect/runs.ts';
import { sharedFlags } from '../input/flags.ts';
import { exitCode, printJson, toIo, type ExitCode, type OutputOptions, type Terminal } from '../output/terminal.ts';
import type { CommandDefinition } from './command.ts';

export const listCommand = {
  usage: 'list',
  summary: 'list runs, newest first',
  flags: () => [sharedFlags.location(), sharedFlags.output()],
  action: list,
} satisfies CommandDefinition;

async function list(options: LocationOptions & OutputOptions, terminal: Terminal): Promise<ExitCode> {
  const runs = await (await openRuns(options, toIo(terminal))).list();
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
    terminal.stdout.write(await formatRuns(runs));
  }
  return exitCode.success;
}

async function formatRuns(runs: readonly ListedRun[]): Promise<string> {
  const { isQuestion } = await import('../../client/runs/advice.ts');
  const { formatAge } = await import('../output/progress.ts');
  const { formatTable } = await import('../output/table.ts');
  // A run can wait for a reply while its other steps are still running.
  const formatWait = ({ phase, reason, message = '', waits }: ListedRun): string =>
    waits || phase === 'Blocked' || phase === 'Pending' || isQuestion(reason)
      ? truncate(sanitizeLine(message), 80)
      : '';
  const rows = runs.map((run) => [run.name, formatPhase(run), run.progress, formatAge(run.createdAt), formatWait(run)]);
  return formatTable(['NAME', 'PHASE', 'STEPS', 'AGE', runs.some(formatWait) ? 'WAITS FOR' : ''], rows);
}

function formatPhase({ phase, reason }: ListedRun): string {
  return reason && reason !== phase ? `${phase} (${sanitizeLine(reason)})` : phase;
}
