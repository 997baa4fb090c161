import { MiB } from '../limits.ts';
import { errorAt, InputError } from './problem.ts';
import type { Place } from './problem.ts';

/** What one file of YAML or JSON may hold. The largest workflow is within each. */
export const bounds = {
  /** Words, marks and gaps. The parser keeps about 400 bytes for each. */
  tokens: 600_000,
  documents: 10_000,
  /** Maps and lists inside each other. Whatever reads a value may then recurse. */
  depth: 100,
  /** In one list. A schema's check describes each item that is wrong, which takes memory. */
  items: 20_000,
  /** What aliases may add: no more than this, and no more than `aliasFactor` times the text. */
  aliasedBytes: 4 * MiB,
  aliasFactor: 100,
} as const;

/** Input that is too much to read. Unlike a slip of syntax, no lenient reading may go on from it. */
export class PastBound extends InputError {
  constructor(place: Place, message: string) {
    super([errorAt(place, message)]);
  }
}

export function tooDeep(place: Place): PastBound {
  return new PastBound(place, `its data is nested past the limit of ${bounds.depth} levels. Flatten it.`);
}
