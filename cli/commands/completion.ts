import type { Command } from 'commander';
import { sanitizeLine } from '../../client/text.ts';
import { completeLine } from '../completion/complete.ts';
import { completionScripts, type CompletionShell } from '../completion/scripts.ts';
import { exitCode, type ExitCode, type Terminal } from '../output/terminal.ts';

export function completion(shell: CompletionShell, _options: object, terminal: Terminal): ExitCode {
  terminal.stdout.write(completionScripts[shell]);
  return exitCode.success;
}

/** The hidden command that the completion scripts call on each Tab. */
export function completerOf(program: Command): (line: string, _: object, terminal: Terminal) => Promise<ExitCode> {
  return async (line, _options, terminal) => {
    const offers = await completeLine(program, line, terminal);
    const lines =
      typeof offers === 'string'
        ? [offers]
        : [
            'words',
            ...offers.map(({ value, description = '' }) =>
              `${sanitizeLine(value)}\t${sanitizeLine(description)}`.trim(),
            ),
          ];
    terminal.stdout.write(`${lines.join('\n')}\n`);
    return exitCode.success;
  };
}
