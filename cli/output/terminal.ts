import type { Io } from '../../client/io.ts';
import { sanitizeText, toSafeJson } from '../../client/text.ts';
import type { Environment } from '../../core/environment.ts';
import { formatDiagnostic, type Diagnostic } from '../../core/parse/diagnostics.ts';

/** A command's streams and environment. Results go to `stdout`, and progress to `stderr`. */
export interface Terminal {
  stdout: NodeJS.WritableStream & { isTTY?: boolean; columns?: number };
  stderr: NodeJS.WritableStream & { isTTY?: boolean; columns?: number; rows?: number };
  /** Set if the user can be prompted, meaning that both standard input and standard error are a TTY. */
  keyboard?: () => NodeJS.ReadableStream;
  env: Environment;
  /** The root of the installed package, which contains `config/` and `dist/`. */
  packageRoot: string;
  /** Aborts on the first Ctrl-C or SIGTERM. */
  signal: AbortSignal;
}

/** Adapts the terminal for client code, whose messages go to standard error. */
export function toIo(terminal: Terminal): Io {
  const { env, signal, packageRoot, stderr, keyboard } = terminal;
  const info = (message: string): void => void stderr.write(`${sanitizeText(message)}\n`);
  const warn = (message: string): void => printWarnings(terminal, [message]);
  const pluginStdio: Io['pluginStdio'] = {
    stdin: keyboard ? 'inherit' : 'ignore',
    stderr: stderr.isTTY ? 'inherit' : (bytes) => void stderr.write(bytes),
  };
  return { env, signal, packageRoot, logger: { info, warn }, pluginStdio };
}

/** A command returns one of these. Throwing an `InputError` gives `badInput`. */
export const exitCode = { success: 0, failed: 1, badInput: 2, waiting: 3 } as const;

export type ExitCode = (typeof exitCode)[keyof typeof exitCode];

export interface OutputOptions {
  output?: 'text' | 'json';
}

export function printJson(terminal: Terminal, value: unknown): void {
  terminal.stdout.write(`${toSafeJson(value, 2)}\n`);
}

/** Prints text from a model, a script or a skill: exact in a pipe, and sanitized on a TTY. */
export function printText({ stdout }: Terminal, text: string): void {
  stdout.write(stdout.isTTY ? sanitizeText(text) : text);
}

export function printDiagnostics(terminal: Terminal, diagnostics: readonly Diagnostic[]): void {
  for (const diagnostic of diagnostics)
    terminal.stderr.write(`${diagnostic.severity}: ${sanitizeText(formatDiagnostic(diagnostic))}\n`);
}

export function printWarnings(terminal: Terminal, warnings: readonly string[]): void {
  for (const warning of warnings) terminal.stderr.write(`warning: ${sanitizeText(warning)}\n`);
}
