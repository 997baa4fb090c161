import { InputError } from '../../core/input/problem.ts';
import { outputOf } from '../../core/run/run.ts';
import { PATCH_STEP } from '../../core/workflow/step.ts';
import { hint } from '../runs/next.ts';
import { runsAt } from '../runs/runs.ts';
import type { WhereOptions } from '../runs/runs.ts';
import { RunView } from '../runs/view.ts';
import { exit } from '../terminal.ts';
import type { ExitStatus, Terminal } from '../terminal.ts';
import { plain, withNewline } from '../text.ts';

export interface OutputCommandOptions extends WhereOptions {
  patch?: boolean;
}

/** Prints the whole output, or the file changes. In a pipe it is exact, with no newline added. */
export async function output(
  name: string,
  id: string | undefined,
  options: OutputCommandOptions,
  terminal: Terminal,
): Promise<ExitStatus> {
  const view = await RunView.of(await (await runsAt(options, terminal)).find(name), terminal.signal);
  view.needLog();
  const { run, stored } = view;
  if (options.patch && run.started && !run.started.workspace) {
    throw InputError.at(
      '--patch',
      `run ${stored.name} has no workspace. Give a run one with spec.workspace or --workspace DIR.`,
    );
  }
  const step = id === undefined ? undefined : view.step(id);
  const ofRun = options.patch ? run.steps.get(PATCH_STEP)?.output : outputOf(run);
  const body = step ? step[options.patch ? 'changes' : 'output'] : ofRun;
  if (body) {
    const text = await view.text(body);
    terminal.stdout.write(terminal.stdout.isTTY ? withNewline(plain(text)) : text);
  }

  const { phase } = step ?? view.summary();
  if (phase === 'Succeeded') return exit.success;
  const what = step ? `step "${id}"` : `run ${stored.name}`;
  const lacks = options.patch
    ? 'it has no patch; name a step that has succeeded to get its own changes'
    : 'it has no output';
  const shown = body ? 'this is the output of its last step that has succeeded' : lacks;
  terminal.stderr.write(`${what} is ${phase}, and ${shown}. See: ${hint(stored, 'get')}\n`);
  return exit.failed;
}
