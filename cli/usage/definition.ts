import { Option } from 'commander';
import type { ExitStatus } from '../terminal.ts';

/** A command takes its arguments, then its options, then the terminal. */
type Handler = (...parameters: never[]) => Promise<ExitStatus> | ExitStatus;

export interface Definition {
  usage: string;
  summary: string;
  options: Option[][];
  /** Loaded when it is chosen, so that no command pays for another's libraries. */
  load: () => Promise<Handler>;
}

export const option = (name: string, description: string): Option[] => [new Option(name, description)];
