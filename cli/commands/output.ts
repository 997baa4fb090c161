import { formatRunCommand } from '../../client/runs/next-command.ts';
import { buildPatch } from '../../client/runs/patch.ts';
import { RunReader } from '../../client/runs/reader.ts';
import type { LocationOptions } from '../../client/runs/stored-run.ts';
import { sanitizeText, withNewline } from '../../client/text.ts';
import { getRunOutput } from '../../core/run/run.ts';
import { openRuns } from '../connect/runs.ts';
import { exitCode, type ExitCode, type Terminal } from '../output/terminal.ts';

export interface OutputCommandOptions extends LocationOptions {
  patch?: boolean;
}

/** Prints the full output, or the file changes. In a pipe the text is exact, with no newline added. */
export async function output(
  name: string,
  id: string | undefined,
  options: OutputCommandOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  const view = await RunReader.open(await (await openRuns(options, terminal)).find(name), terminal.signal);
  view.requireLog();
  const { run, stored } = view;
  const step = id === undefined ? undefined : view.getStep(id);
  const body = step ? step.output : getRunOutput(run);
  const text = options.patch ? await buildPatch(view, id) : body && (await view.readText(body));
  if (text) terminal.stdout.write(terminal.stdout.isTTY ? withNewline(sanitizeText(text)) : text);

  const { phase } = step ?? view.view();
  if (phase === 'Succeeded') return exitCode.success;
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
    `${what} is ${phase}, and ${options.patch ? ofPatch : ofOutput}. See: ${formatRunCommand(stored, 'get')}\n`,
  );
  return exitCode.failed;
}
