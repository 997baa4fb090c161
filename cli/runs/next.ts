import { commandLine } from '../text.ts';
import type { StoredRun } from './runs.ts';

/** A command for this run, to type. */
export function hint(
  { name, flags }: Pick<StoredRun, 'name' | 'flags'>,
  verb: string,
  operands: readonly string[] = [],
  own: readonly string[] = [],
): string {
  return commandLine(verb, [name, ...operands], [...own, ...flags]);
}
