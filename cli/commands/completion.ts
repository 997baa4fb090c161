import type { Command } from 'commander';
import { offersFor } from '../completion/offers.ts';
import { scripts } from '../completion/scripts.ts';
import type { Shell } from '../completion/scripts.ts';
import { exit } from '../terminal.ts';
import type { ExitStatus, Terminal } from '../terminal.ts';
import { oneLine } from '../text.ts';

export function completion(shell: Shell, _options: object, terminal: Terminal): ExitStatus {
  terminal.stdout.write(scripts[shell]);
  return exit.success;
}

/** The command that the scripts call at each Tab. */
export function completerOf(program: Command): (line: string, _: object, terminal: Terminal) => Promise<ExitStatus> {
  return async (line, _options, terminal) => {
    const offers = await offersFor(program, line, terminal);
    const lines =
      typeof offers === 'string'
        ? [offers]
        : [
            'words',
            ...offers.map(({ value, description = '' }) => `${oneLine(value)}\t${oneLine(description)}`.trim()),
          ];
    terminal.stdout.write(`${lines.join('\n')}\n`);
    return exit.success;
  };
}
