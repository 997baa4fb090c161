import type { Command } from 'commander';
import { exitCode, toIo, type ExitCode, type Terminal } from '../output/terminal.ts';
import type { CommandDefinition } from './command.ts';

const SHELLS = ['bash', 'zsh', 'fish'] as const;

export const completionCommand = {
  usage: 'completion <shell>',
  summary: 'print the completion script for bash, zsh or fish',

  choices: { shell: SHELLS },
  action: completion,
} satisfies CommandDefinition;

async function completion(shell: (typeof SHELLS)[number], _options: object, terminal: Terminal): Promise<ExitCode> {
  const { completionScripts } = await import('../completion/scripts.ts');
  terminal.stdout.write(completionScripts[shell]);
  return exitCode.success;
}

/** The hidden command that the completion scripts call on each Tab. `completion/scripts.ts` describes its output. */
export function createCompleteCommand(program: Command): CommandDefinition {
  return {
    usage: '__complete <line>',
    summary: 'print what may come next on a command line',

    hidden: true,

    async action(line: string, _options: object, terminal: Terminal) {
      const { completeLine, formatCompletions } = await import('../completion/complete.ts');
      terminal.stdout.write(formatCompletions(await completeLine(program, line, toIo(terminal))));
      return exitCode.success;
    },
  };
}
