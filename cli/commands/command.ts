import { Option } from 'commander';
import type { ExitCode } from '../output/terminal.ts';

/** An action receives the command's arguments, then its options, then the terminal. */
type Handler = (...parameters: never[]) => Promise<ExitCode> | ExitCode;

/** Shell completion depends on the placeholder names, such as `<run>`: see `completion/complete.ts`. */
export interface CommandDefinition {
  usage: string;
  summary: string;
  options: Option[][];
  /** The allowed values of an argument, by its name. */
  choices?: Record<string, readonly string[]>;
  /** Omitted from the help. */
  hidden?: boolean;
  /** Loaded when it is chosen, so that no command pays for another's libraries. */
  load: () => Promise<Handler>;
}

/** The help text of each argument, by its name. */
export const ARGUMENT_DESCRIPTIONS: Readonly<Record<string, string | undefined>> = {
  file: 'a workflow of any format, or - for standard input',
  run: "a run's name; with --local, a workflow's name finds its newest run",
  later: 'the later run; without it, the first is a rerun, and is compared with its origin',
  runs: 'the names of runs; the newest by default',
  event: "what happened to a step's work, or to its review",
  step: "a step's id",
  dir: 'a folder',
  text: 'text, as one argument: put it in quotes',
  shell: 'the shell that is to read it',
};

export const option = (name: string, description: string): Option[] => [new Option(name, description)];
