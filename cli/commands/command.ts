import type { Command, Option } from 'commander';
import type { ExitCode, Terminal } from '../output/terminal.ts';

/**
 * A subcommand of `skillwave`.
 *
 * Every command's file is loaded at every start, for the help and for shell completion. So it statically imports only
 * types and small modules, and its action loads the rest with `import()`.
 */
export interface CommandDefinition {
  /** Shell completion depends on the placeholder names, such as `<run>`: see `completion/complete.ts`. */
  usage: string;
  summary: string;
  flags?: () => (Option | Option[])[];
  /** The allowed values of an argument, by its name. */
  choices?: Record<string, readonly string[]>;
  /** Omitted from the help. */
  hidden?: boolean;
  /** Receives the command's arguments, then its options, then the terminal. */
  action: (...parameters: never[]) => Promise<ExitCode> | ExitCode;
}

/** The help text of each argument, by its name. */
const ARGUMENT_DESCRIPTIONS: Readonly<Record<string, string | undefined>> = {
  file: 'a workflow file in any supported format, or - for standard input',
  run: "a run's name; with --local, a workflow's name selects its newest run",
  later: 'the later run; if omitted, the first must be a rerun, and is compared with its origin',
  runs: 'run names; defaults to the newest runs',
  event: "what happened to a step's work, or to its review",
  step: "a step's id",
  dir: 'a folder',
  text: 'text, as one argument: put it in quotes',
  shell: 'the shell to print the script for',
};

/** Adds the commands to `parent`. `onExit` receives the exit code of the one that runs. */
export function addCommands(
  parent: Command,
  definitions: readonly CommandDefinition[],
  terminal: Terminal,
  onExit: (code: ExitCode) => void,
): void {
  for (const { usage, summary, flags, choices = {}, hidden, action } of definitions) {
    const command = parent.command(usage, { hidden }).description(summary);
    for (const option of flags?.().flat() ?? []) command.addOption(option);
    for (const argument of command.registeredArguments) {
      argument.description = ARGUMENT_DESCRIPTIONS[argument.name()] ?? '';
      const values = choices[argument.name()];
      if (values) argument.choices(values);
    }
    const getParameters = (): never[] => [...command.processedArgs, command.opts(), terminal] as never[];
    command.action(async () => onExit(await action(...getParameters())));
  }
}
