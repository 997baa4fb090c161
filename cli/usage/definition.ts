import { Option } from 'commander';
import type { ExitStatus } from '../terminal.ts';

/** A command takes its arguments, then its options, then the terminal. */
type Handler = (...parameters: never[]) => Promise<ExitStatus> | ExitStatus;

/** Shell completion goes by the names in angle and square brackets, such as `<run>`: see `completion/values.ts`. */
export interface Definition {
  usage: string;
  summary: string;
  options: Option[][];
  /** The values that an argument may have, by its name. */
  choices?: Record<string, readonly string[]>;
  /** For programs, and left out of the help. */
  hidden?: boolean;
  /** Loaded when it is chosen, so that no command pays for another's libraries. */
  load: () => Promise<Handler>;
}

export const option = (name: string, description: string): Option[] => [new Option(name, description)];
