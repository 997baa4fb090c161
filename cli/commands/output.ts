import { outputOf } from '../../core/run/run.ts';
import { hint } from '../runs/next.ts';
import { patchOf } from '../runs/patch.ts';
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
  const step = id === undefined ? undefined : view.step(id);
  const body = step ? step.output : outputOf(run);
  const text = options.patch ? await patchOf(view, id) : body && (await view.text(body));
  if (text) terminal.stdout.write(terminal.stdout.isTTY ? withNewline(plain(text)) : text);

  const { phase } = step ?? view.summary();
  if (phase === 'Succeeded') return exit.success;
  const what = step ? `step "${id}"` : `run ${stored.name}`;
  const ofOutput = body ? 'this is the output of its last step that has succeeded' : 'it has no output';
  const [some, none] = step
    ? [
        "these are the changes that it has checkpointed, which are not in the run's patch",
        'it has checkpointed no changes',
      ]
    : [
        'these are the changes so far, of the steps that have succeeded',
        'the steps that have succeeded so far changed nothing',
      ];
  const ofPatch = text ? some : none;
  terminal.stderr.write(
    `${what} is ${phase}, and ${options.patch ? ofPatch : ofOutput}. See: ${hint(stored, 'get')}\n`,
  );
  return exit.failed;
}
