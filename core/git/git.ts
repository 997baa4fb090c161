import { spawn } from 'node:child_process';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { Environment } from '../environment.ts';
import { getErrorCode } from '../parse/diagnostics.ts';

export interface GitOptions {
  cwd: string;
  /** The complete environment. Nothing is inherited. */
  env: Environment;
  /** Settings that override every configuration file, as `name=value`. */
  config?: readonly string[];
  input?: string | Uint8Array | AsyncIterable<string | Uint8Array>;
  /** Non-zero exit statuses that are not errors. */
  accept?: readonly number[];
  /** If git prints more than this, it is killed and the call fails with `GitOutputTooLargeError`. */
  maxBytes?: number;
  signal?: AbortSignal;
}

export interface GitOutput {
  status: number;
  stdout: Buffer;
  stderr: string;
}

export class GitError extends Error {
  /** Git's error output, on one line. */
  readonly detail: string;

  constructor(command: string, stderr: string) {
    const detail = parseGitMessages(stderr).join(' ');
    super(`git ${command} failed: ${detail}`);
    this.name = 'GitError';
    this.detail = detail;
  }
}

export class GitMissingError extends Error {
  constructor() {
    super('A workspace needs the program git, 2.38 or later, and it is not on the PATH. Install it.');
    this.name = 'GitMissing';
  }
}

export class GitOutputTooLargeError extends Error {}

const STDERR_KEPT = 4000;

/** Runs git without a shell or a terminal. The locale is English, because callers parse its errors. */
export function runGit(args: readonly string[], options: GitOptions): Promise<GitOutput> {
  const { cwd, env, config = [], input = '', accept = [], maxBytes = Infinity, signal } = options;
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const child = spawn('git', [...config.flatMap((setting) => ['-c', setting]), ...args], {
      cwd,
      env: { ...env, LC_ALL: 'C', GIT_TERMINAL_PROMPT: '0' },
      signal,
      windowsHide: true,
    });
    const stop = (error: unknown): void => {
      child.kill();
      reject(error);
    };
    const chunks: Buffer[] = [];
    let bytes = 0;
    let stderr = '';
    child.stdout.on('data', (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes > maxBytes) stop(new GitOutputTooLargeError());
      else chunks.push(chunk);
    });
    child.stderr.setEncoding('utf8').on('data', (text: string) => (stderr = (stderr + text).slice(-STDERR_KEPT)));
    child.on('error', (error) => {
      if (signal?.aborted) reject(signal.reason);
      else reject(getErrorCode(error) === 'ENOENT' ? new GitMissingError() : error);
    });
    child.on('close', (status, exitSignal) => {
      if (status !== null && [0, ...accept].includes(status))
        resolve({ status, stdout: Buffer.concat(chunks), stderr });
      else reject(new GitError(args[0] ?? '', stderr || `it ended with ${exitSignal ?? `status ${status}`}.`));
    });
    // If git closes its input early, its exit status has the reason. Only errors from the input source are propagated.
    child.stdin.on('error', () => undefined);
    if (typeof input === 'string' || input instanceof Uint8Array) return void child.stdin.end(input);
    const source = Readable.from(catchSourceErrors(input, stop), { objectMode: false });
    pipeline(source, child.stdin).catch(() => undefined);
  });
}

async function* catchSourceErrors<T>(source: AsyncIterable<T>, onError: (error: unknown) => void): AsyncGenerator<T> {
  try {
    for await (const item of source) yield item;
  } catch (error) {
    if (getErrorCode(error) !== 'EPIPE' && getErrorCode(error) !== 'ERR_STREAM_PREMATURE_CLOSE') onError(error);
  }
}

/** Splits git's error output into lines, without prefixes such as `fatal:`. */
export function parseGitMessages(stderr: string): string[] {
  const lines = stderr.split(/[\r\n]+/);
  return lines.map((line) => line.replace(/^(fatal|error|warning): /, '').trim()).filter(Boolean);
}

/** The variables by which a parent git process, as in a hook, would redirect our git to its own repository. */
const REPOSITORY_VARIABLES =
  /^GIT_(DIR|WORK_TREE|IMPLICIT_WORK_TREE|COMMON_DIR|INDEX_FILE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|NAMESPACE|PREFIX|SHALLOW_FILE|GRAFT_FILE|QUARANTINE_PATH|\w+_PATHSPECS|TRACE\w*|CURL_VERBOSE)$/;

/** Returns the user's environment, for commands that need their credentials or ignore rules. */
export function toUserGitEnvironment(env: Environment): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !REPOSITORY_VARIABLES.test(name)));
}

/** Keeps the user's git configuration from running hooks, monitors or background maintenance. */
export const NO_SIDE_EFFECTS_CONFIG = [
  'core.hooksPath=/dev/null',
  'core.fsmonitor=false',
  'core.untrackedCache=false',
  'gc.auto=0',
  'maintenance.auto=false',
] as const;
