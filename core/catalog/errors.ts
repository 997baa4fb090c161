import { formatBytes, limits } from '../limits.ts';
import { errorAt, InputError, type Diagnostic } from '../parse/diagnostics.ts';

/** Unlike a fault in one file, this ends the loading of its whole root. */
export class CatalogTooLargeError extends InputError {
  constructor(label: string, bytes: number, fix: string) {
    const limit = formatBytes(limits.catalogBytes);
    const message = `holds ${formatBytes(bytes)} or more, and the limit for a catalog is ${limit}. ${fix}`;
    super([{ path: label, severity: 'error', message }]);
  }
}

export type EntryNoun = 'skill' | 'agent' | 'MCP server' | 'tool';

/** What is wrong with one file or entry. Any other error goes on up. */
export function unwrapInputError(error: unknown): readonly Diagnostic[] {
  if (error instanceof InputError && !(error instanceof CatalogTooLargeError)) return error.diagnostics;
  throw error;
}

/** Makes each problem name the entry that it cost, so that whoever misses the id can find the cause. */
export function markNotLoaded(noun: EntryNoun, id: unknown, problems: readonly Diagnostic[]): Diagnostic[] {
  const start = typeof id === 'string' && id ? `the ${noun} "${id}" is not loaded: ` : '';
  return problems.map((problem) => errorAt(problem, start + problem.message));
}

/** The entry that `notLoaded` made this problem name. It is read from the message, as that is what packs store. */
export function parseNotLoaded({ message }: Diagnostic): { noun: EntryNoun; id: string } | undefined {
  const [, noun, id] = /^the (skill|agent|MCP server|tool) "(.{1,256}?)" is not loaded: /.exec(message) ?? [];
  return id === undefined ? undefined : { noun: noun as EntryNoun, id };
}
