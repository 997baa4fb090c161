import { Option } from 'commander';
import type { ExitCode } from '../output/terminal.ts';

/** A command takes its arguments, then its options, then the terminal. */
type Handler = (...parameters: never[]) => Promise<ExitCode> | ExitCode;

/** Shell completion goes by the names in angle and square brackets, such as `<run>`: see `completion/values.ts`. */
export interface CommandDefinition {
  usage: string;
  summary: string;
  options: Option[][];
  /** The values that an argument may have, by its name. */
  choices?: Record<string, readonly string[]>;
  /** Left out of the help. */
  hidden?: boolean;
  /** Loaded when it is chosen, so that no command pays for another's libraries. */
  load: () => Promise<Handler>;
}

/** What an argument means, by its name. */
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
