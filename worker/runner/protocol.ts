// What a worker and its runner say to each other: one JSON value a line, over one connection.
import type { Readable } from 'node:stream';

/** The folders that file operations are kept to. The skills are read-only. */
export interface SandboxRoots {
  workspace: string;
  skills: string;
}

interface LaunchOptions {
  cwd: string;
  /** Laid over the runner's own variables. */
  env: Record<string, string>;
}

export interface ScriptOperation extends LaunchOptions {
  kind: 'script';
  script: string;
  stdin?: string;
  /** Standard error joins standard output, in the order written. */
  merge?: boolean;
}

/** A program that is started without a shell, and is written to while it runs. */
export interface ProcessOperation extends LaunchOptions {
  kind: 'process';
  command: string;
  args: string[];
}

/**
 * Gives a file's text as UTF-8, a folder's entries, the files that match `glob`, or the lines that match `search`.
 * Before that, standard error says where the text is not the file's bytes.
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

/** Says what it did. Standard error has the path of the file that it wrote. */
export interface EditOperation {
  kind: 'edit';
  roots: SandboxRoots;
  path: string;
  change: FileEdit;
}

export type RunnerOperation = ScriptOperation | ProcessOperation | ReadOperation | EditOperation;

export type RunnerRequest = { id: number } & ({ start: RunnerOperation } | { input: string } | { stop: true });

export type OutputChannel = 'stdout' | 'stderr';

/** `error` says why the operation could not be done at all. */
export interface OperationStatus {
  status?: number;
  signal?: string;
  error?: string;
}

/** Every operation answers with any amount of data, in base64, and then one ending. */
export type RunnerResponse = { id: number } & ({ channel: OutputChannel; data: string } | { ending: OperationStatus });

export const RUNNER_CHUNK_BYTES = 64 * 1024;
export const MAX_RUNNER_ERROR_CHARS = 4000;
export const MAX_RUNNER_RESPONSE_BYTES = 2 * RUNNER_CHUNK_BYTES;

/** Each line of a stream. It throws at a line longer than `maxBytes`, without holding it. */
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

/** Sends data to the worker. It resolves when there is room for more. */
export type EmitOutput = (data: Buffer | string, channel?: OutputChannel) => Promise<void>;

/** An operation under way in the runner. */
export interface RunningOperation {
  ended: Promise<OperationStatus>;
  write?(text: string): void;
  /** Asks it to end. */
  stop(): void;
  /** Ends it before returning, as the runner is about to exit. */
  kill?(): void;
}
