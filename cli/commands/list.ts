import { truncate } from '../../core/input/text.ts';
import { ageOf } from '../progress/display.ts';
import { runsAt } from '../runs/runs.ts';
import type { ListedRun, WhereOptions } from '../runs/runs.ts';
import { isQuestion } from '../runs/shown.ts';
import { formatTable } from '../table.ts';
import { exit, printJson } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { oneLine } from '../text.ts';

function phaseOf({ phase, reason }: ListedRun): string {
  return reason && reason !== phase ? `${phase} (${oneLine(reason)})` : phase;
}

/** Also of a run whose other steps still work. */
function waitOf({ phase, reason, message = '', waits }: ListedRun): string {
  return waits || phase === 'Blocked' || phase === 'Pending' || isQuestion(reason)
    ? truncate(oneLine(message), 80)
    : '';
}

export async function list(options: WhereOptions & OutputOptions, terminal: Terminal): Promise<ExitStatus> {
  const runs = await (await runsAt(options, terminal)).list();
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
    const rows = runs.map((run) => [run.name, phaseOf(run), run.progress, ageOf(run.createdAt), waitOf(run)]);
    const head = ['NAME', 'PHASE', 'STEPS', 'AGE', runs.some(waitOf) ? 'WAITS FOR' : ''];
    terminal.stdout.write(formatTable(head, rows));
  }
  return exit.success;
}
