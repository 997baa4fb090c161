import { Option } from 'commander';
import type { LocationOptions } from '../../client/runs/stored-run.ts';
import { sanitizeText, withNewline } from '../../client/text.ts';
import { openRunReader } from '../connect/runs.ts';
import { sharedFlags } from '../input/flags.ts';
import { exitCode, toIo, type ExitCode, type Terminal } from '../output/terminal.ts';
import type { CommandDefinition } from './command.ts';

export const outputCommand = {
  usage: 'output <run> [step]',
  summary: 'print the whole output',
  flags: () => [sharedFlags.location(), new Option('--patch', 'print the file changes, for git apply')],
  action: output,
} satisfies CommandDefinition;

interface OutputCommandOptions extends LocationOptions {
  patch?: boolean;
}

/** Prints the full output, or the file changes. In a pipe the text is exact, with no newline added. */
async function output(
  name: string,
  id: string | undefined,
  options: OutputCommandOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  const { formatRunCommand } = await import('../../client/runs/next-command.ts');
  const { buildPatch } = await import('../../client/runs/patch.ts');
  const { getRunOutput } = await import('../../core/run/run.ts');
  const reader = await openRunReader(name, options, toIo(terminal));
  reader.requireLog();
  const { run, stored } = reader;
  const step = id === undefined ? undefined : reader.getStep(id);
  const payload = step ? step.output : getRunOutput(run);
  const text = options.patch ? await buildPatch(reader, id) : payload && (await reader.readText(payload));
  if (text) terminal.stdout.write(terminal.stdout.isTTY ? withNewline(sanitizeText(text)) : text);

  const { phase } = step ?? reader.view();
  if (phase === 'Succeeded') return exitCode.success;
  const subject = step ? `step "${id}"` : `run ${stored.name}`;
  const outputNote = payload ? 'this is the output of its last step that has succeeded' : 'it has no output';
  const note = options.patch ? describePartialPatch(step !== undefined, !text) : outputNote;
  terminal.stderr.write(`${subject} is ${phase}, and ${note}. See: ${formatRunCommand(stored, 'get')}\n`);
  return exitCode.failed;
}

function describePartialPatch(isStep: boolean, isEmpty: boolean): string {
  if (isEmpty)
    return isStep ? 'it has checkpointed no changes' : 'the steps that have succeeded so far changed nothing';
  return isStep
    ? "these are the changes that it has checkpointed, which are not in the run's patch"
    : 'these are the changes so far, of the steps that have succeeded';
}
