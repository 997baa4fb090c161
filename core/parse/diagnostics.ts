// Errors and warnings about user input, each with its location.
import { didYouMean, formatCount } from '../text.ts';

/** A file, a ConfigMap key or an object's field, with the line and column if they are known. */
export interface SourceLocation {
  path: string;
  line?: number;
  column?: number;
}

export type FieldPath = readonly PropertyKey[];

/** `spec.steps[2].id` */
export function formatField(field: FieldPath): string {
  const parts = field.map((key, at) => (typeof key === 'number' ? `[${key}]` : `${at > 0 ? '.' : ''}${String(key)}`));
  return parts.join('');
}

export type FieldLocator = (field: FieldPath, part?: 'key' | 'value') => SourceLocation;

/** An error or a warning about user input. The message says what is wrong and how to fix it. */
export interface Diagnostic extends SourceLocation {
  severity: 'error' | 'warning';
  message: string;
}

export function errorAt(location: SourceLocation, message: string): Diagnostic {
  return { ...location, severity: 'error', message };
}

export function warningAt(location: SourceLocation, message: string): Diagnostic {
  return { ...location, severity: 'warning', message };
}

export function isErrorDiagnostic(diagnostic: Diagnostic): boolean {
  return diagnostic.severity === 'error';
}

export function formatDiagnostic({ path, line, column, message }: Diagnostic): string {
  return `${[path, line, column].filter((part) => part !== undefined).join(':')}: ${message}`;
}

const MAX_DIAGNOSTICS_SHOWN = 20;

/** Invalid user input. The CLI exits with status 2, and the controller sets the status to Failed. */
export class InputError extends Error {
  readonly diagnostics: readonly Diagnostic[];

  constructor(diagnostics: readonly Diagnostic[]) {
    const lines = diagnostics.slice(0, MAX_DIAGNOSTICS_SHOWN).map(formatDiagnostic);
    if (diagnostics.length > lines.length) lines.push(`…and ${diagnostics.length - lines.length} more problems.`);
    super(lines.join('\n'));
    this.name = 'InputError';
    this.diagnostics = diagnostics;
  }

  static at(where: string | SourceLocation, message: string): InputError {
    return new InputError([errorAt(typeof where === 'string' ? { path: where } : where, message)]);
  }
}

/** Finding a line number or a suggestion can scan the whole input, so only the first diagnostics get them. */
const MAX_DETAILED = 50;

/** Collects the errors and warnings of one document, so that the user sees them all at once, without duplicates. */
export class Diagnostics {
  readonly #locate: FieldLocator;
  readonly #seen = new Set<string>();
  readonly #errors: Diagnostic[] = [];
  readonly #warnings: Diagnostic[] = [];
  #omittedWarnings = 0;

  constructor(locate: FieldLocator) {
    this.#locate = locate;
  }

  get hasErrors(): boolean {
    return this.#errors.length > 0;
  }

  /** Whether there are already more errors than are shown, so that an expensive check can stop. */
  get isFull(): boolean {
    return this.#errors.length >= MAX_DETAILED;
  }

  error(field: FieldPath, message: string, part?: 'key'): void {
    if (this.#isRepeated(field, message)) return;
    const location = this.isFull ? { path: formatField(field) } : this.#locate(field, part);
    this.#errors.push(errorAt(location, message));
  }

  warn(field: FieldPath, message: string, part?: 'key'): void {
    if (this.#isRepeated(field, message)) return;
    if (this.#warnings.length < MAX_DETAILED) this.#warnings.push(warningAt(this.#locate(field, part), message));
    else this.#omittedWarnings += 1;
  }

  /** Adds diagnostics that already have locations. */
  add(diagnostics: readonly Diagnostic[]): void {
    for (const each of diagnostics) (isErrorDiagnostic(each) ? this.#errors : this.#warnings).push(each);
  }

  /** Like `didYouMean`, but skips the search once there are too many errors. */
  suggest(name: string, candidates: Iterable<string>): string {
    return this.isFull ? '' : didYouMean(name, candidates);
  }

  /** Throws an `InputError` if there are errors. Otherwise returns the warnings. */
  finish(): Diagnostic[] {
    if (this.hasErrors) throw new InputError(this.#errors);
    if (this.#omittedWarnings === 0) return [...this.#warnings];
    const { path } = this.#locate([]);
    return [...this.#warnings, warningAt({ path }, `…and ${formatCount(this.#omittedWarnings, 'more warning')}.`)];
  }

  #isRepeated(field: FieldPath, message: string): boolean {
    return this.#seen.size === this.#seen.add(`${formatField(field)} ${message}`).size;
  }
}

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system error, such as `ENOENT`. */
export function getErrorCode(error: unknown): unknown {
  return error instanceof Error && 'code' in error ? error.code : undefined;
}
