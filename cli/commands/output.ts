import { outputOf } from '../../core/run/run.ts';
import { withNewline } from '../runs/report.ts';
import { runsAt } from '../runs/runs.ts';
import type { WhereOptions } from '../runs/runs.ts';
import { RunView } from '../runs/view.ts';
import { exit } from '../terminal.ts';
import type { ExitStatus, Terminal } from '../terminal.ts';

/** Prints the whole output. In a pipe it is exact, with no newline added. */
export async function output(
  name: string,
  id: string | undefined,
  options: WhereOptions,
  terminal: Terminal,
): Promise<ExitStatus> {
  const view = await RunView.of(await (await runsAt(options, terminal)).find(name), terminal.signal);
  const { phase } = id === undefined ? view.summary() : view.step(id);
  const body = id === undefined ? outputOf(view.run) : view.step(id).output;
  const what = id === undefined ? `run ${view.stored.name}` : `step "${id}"`;
  if (body) {
    const text = await view.text(body);
    terminal.stdout.write(terminal.stdout.isTTY ? withNewline(text) : text);
  }
  if (phase === 'Succeeded') return exit.success;
  const shown = body ? 'this is the output of its last step that has succeeded' : 'it has no output';
  terminal.stderr.write(
    `${what} is ${phase}, and ${shown}. See: skillwave get ${view.stored.name} ${view.stored.flags}\n`,
  );
  return exit.failed;
}
