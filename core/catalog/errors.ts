import { formatBytes, limits } from '../limits.ts';
import { errorAt, InputError, type Diagnostic } from '../parse/diagnostics.ts';

/** Unlike an error in one file, this aborts loading the whole root. */
export class CatalogTooLargeError extends InputError {
  constructor(label: string, bytes: number, fix: string) {
    const limit = formatBytes(limits.catalogBytes);
    const message = `holds ${formatBytes(bytes)} or more, and the limit for a catalog is ${limit}. ${fix}`;
    super([{ path: label, severity: 'error', message }]);
  }
}

export type EntryNoun = 'skill' | 'agent' | 'MCP server' | 'tool';

/** Returns the diagnostics of an error about one file or entry. Rethrows any other error. */
export function unwrapInputError(error: unknown): readonly Diagnostic[] {
  if (error instanceof InputError && !(error instanceof CatalogTooLargeError)) return error.diagnostics;
  throw error;
}

/** Names the entry that failed to load in each message, so that an "unknown id" error can cite the cause. */
export function markNotLoaded(noun: EntryNoun, id: unknown, problems: readonly Diagnostic[]): Diagnostic[] {
  const start = typeof id === 'string' && id ? `the ${noun} "${id}" is not loaded: ` : '';
  return problems.map((problem) => errorAt(problem, start + problem.message));
}

/** The inverse of `markNotLoaded`. It parses the message, because packs store only the message. */
export function parseNotLoaded({ message }: Diagnostic): { noun: EntryNoun; id: string } | undefined {
  const [, noun, id] = /^the (skill|agent|MCP server|tool) "(.{1,256}?)" is not loaded: /.exec(message) ?? [];
  return id === undefined ? undefined : { noun: noun as EntryNoun, id };
}
