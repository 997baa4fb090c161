import { sanitizeText, toSafeJson } from '../../client/text.ts';
import type { Environment } from '../../core/environment.ts';
import { formatDiagnostic, type Diagnostic } from '../../core/parse/diagnostics.ts';

/** What a command has of the world. Results go to `stdout`, and progress to `stderr`. */
export interface Terminal {
  stdout: NodeJS.WritableStream & { isTTY?: boolean; columns?: number };
  stderr: NodeJS.WritableStream & { isTTY?: boolean; columns?: number; rows?: number };
  /** Set where a person can be asked: standard input and standard error are both a terminal. */
  keyboard?: () => NodeJS.ReadableStream;
  env: Environment;
  /** The installed package, which holds `config/` and `dist/`. */
  packageRoot: string;
  /** Aborts on the first Ctrl-C or SIGTERM. */
  signal: AbortSignal;
}

/** A command returns one of these, or throws an `InputError` for `badInput`. */
export const exitCode = { success: 0, failed: 1, badInput: 2, waiting: 3 } as const;

export type ExitCode = (typeof exitCode)[keyof typeof exitCode];

export interface OutputOptions {
  output?: 'text' | 'json';
}

export function printJson(terminal: Terminal, value: unknown): void {
  terminal.stdout.write(`${toSafeJson(value, 2)}\n`);
}

/** A result with text from a model, a script or a skill: exact in a pipe, and made safe on a terminal. */
export function printText({ stdout }: Terminal, text: string): void {
  stdout.write(stdout.isTTY ? sanitizeText(text) : text);
}

export function printProblems(terminal: Terminal, problems: readonly Diagnostic[]): void {
  for (const problem of problems)
    terminal.stderr.write(`${problem.severity}: ${sanitizeText(formatDiagnostic(problem))}\n`);
}

export function printWarnings(terminal: Terminal, warnings: readonly string[]): void {
  for (const warning of warnings) terminal.stderr.write(`warning: ${sanitizeText(warning)}\n`);
}
