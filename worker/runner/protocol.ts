// The protocol between a worker and its runner: one JSON value per line, over one connection.
import type { Readable } from 'node:stream';

/** The folders that file operations are confined to. The skills folder is read-only. */
export interface SandboxRoots {
  workspace: string;
  skills: string;
}

interface LaunchOptions {
  cwd: string;
  /** Overrides the runner's own variables. */
  env: Record<string, string>;
}

export interface ScriptOperation extends LaunchOptions {
  kind: 'script';
  script: string;
  stdin?: string;
  /** Merges standard error into standard output, in the order written. */
  merge?: boolean;
}

/** Starts a program without a shell. The worker can write to its standard input while it runs. */
export interface ProcessOperation extends LaunchOptions {
  kind: 'process';
  command: string;
  args: string[];
}

/**
 * Outputs a file's text as UTF-8, a folder's entries, the files that match `glob`, or the lines that match `search`. If
 * the text differs from the file's bytes, a note on standard error says so first.
 */
export interface ReadOperation {
  kind: 'read';
  roots: SandboxRoots;
  path: string;
  glob?: string;
  search?: string;
}

export type FileEdit =
  | { action: 'create'; content: string }
  | { action: 'replace'; old: string; new: string; all: boolean }
  | { action: 'delete' };

/** Outputs a summary of the edit. Standard error has the path of the file written. */
export interface EditOperation {
  kind: 'edit';
  roots: SandboxRoots;
  path: string;
  change: FileEdit;
}

export type RunnerOperation = ScriptOperation | ProcessOperation | ReadOperation | EditOperation;

export type RunnerRequest = { id: number } & ({ start: RunnerOperation } | { input: string } | { stop: true });

export type OutputChannel = 'stdout' | 'stderr';

/** How an operation ended. `error` is set if it could not run at all. */
export interface OperationStatus {
  status?: number;
  signal?: string;
  error?: string;
}

/** An operation produces any number of base64 `data` responses, and then one `ending`. */
export type RunnerResponse = { id: number } & ({ channel: OutputChannel; data: string } | { ending: OperationStatus });

export const RUNNER_CHUNK_BYTES = 64 * 1024;
export const MAX_RUNNER_ERROR_CHARS = 4000;
export const MAX_RUNNER_RESPONSE_BYTES = 2 * RUNNER_CHUNK_BYTES;

/** Yields each line of a stream. Throws at a line longer than `maxBytes`, without buffering it. */
export async function* readBoundedLines(stream: Readable, maxBytes: number): AsyncGenerator<string> {
  let held: Buffer[] = [];
  let bytes = 0;
  const hold = (piece: Buffer): void => {
    bytes += piece.length;
    if (bytes > maxBytes) throw new Error('a message is too long');
    held.push(piece);
  };
  for await (let chunk of stream as AsyncIterable<Buffer>) {
    for (let end = chunk.indexOf(10); end >= 0; end = chunk.indexOf(10)) {
      hold(chunk.subarray(0, end));
      yield Buffer.concat(held).toString();
      [held, bytes, chunk] = [[], 0, chunk.subarray(end + 1)];
    }
    hold(chunk);
  }
}

/** Sends output to the worker. Resolves when there is room for more. */
export type EmitOutput = (data: Buffer | string, channel?: OutputChannel) => Promise<void>;

/** An operation in progress, as the runner sees it. */
export interface RunningOperation {
  ended: Promise<OperationStatus>;
  write?(text: string): void;
  /** Asks the operation to end. */
  stop(): void;
  /** Kills the operation synchronously, because the runner is about to exit. */
  kill?(): void;
}
