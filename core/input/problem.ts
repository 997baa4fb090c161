import { distance } from 'fastest-levenshtein';

/** A file, a ConfigMap key or a field of an object, and the spot in it where that is known. */
export interface Place {
  path: string;
  line?: number;
  column?: number;
}

/** Something wrong with what a user wrote. The message says what it is and how to mend it. */
export interface Problem extends Place {
  severity: 'error' | 'warning';
  message: string;
}

export function errorAt(place: Place, message: string): Problem {
  return { ...place, severity: 'error', message };
}

export function warningAt(place: Place, message: string): Problem {
  return { ...place, severity: 'warning', message };
}

export function isError(problem: Problem): boolean {
  return problem.severity === 'error';
}

export function formatProblem({ path, line, column, message }: Problem): string {
  return `${[path, line, column].filter((part) => part !== undefined).join(':')}: ${message}`;
}

const PROBLEMS_SHOWN = 20;

/** Bad input: exit status 2 on the command line, a Failed status in a cluster. */
export class InputError extends Error {
  readonly problems: readonly Problem[];

  constructor(problems: readonly Problem[]) {
    const lines = problems.slice(0, PROBLEMS_SHOWN).map(formatProblem);
    if (problems.length > PROBLEMS_SHOWN) lines.push(`…and ${problems.length - PROBLEMS_SHOWN} more problems.`);
    super(lines.join('\n'));
    this.name = 'InputError';
    this.problems = problems;
  }

  static at(path: string, message: string): InputError {
    return new InputError([errorAt({ path }, message)]);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system error, such as `ENOENT`. */
export function codeOf(error: unknown): unknown {
  return error instanceof Error && 'code' in error ? error.code : undefined;
}

const bare = (name: string): string => name.toLowerCase().replaceAll(/[-_ ]/g, '');

/** The candidate that the name is most likely a slip for, if any is near. */
export function nearest(name: string, candidates: Iterable<string>): string | undefined {
  const typed = bare(name);
  let best: string | undefined;
  let least = Math.max(2, Math.floor(typed.length / 3)) + 1;
  for (const candidate of candidates) {
    const other = bare(candidate);
    if (Math.abs(other.length - typed.length) >= least) continue;
    const apart = distance(typed, other);
    if (apart < least && apart < typed.length) [best, least] = [candidate, apart];
  }
  return best;
}

/** ` Did you mean "x"?` for the nearest candidate, or nothing where none is near. */
export function didYouMean(name: string, candidates: Iterable<string>): string {
  const best = nearest(name, candidates);
  return best === undefined ? '' : ` Did you mean "${best}"?`;
}
