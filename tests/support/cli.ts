import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { repository } from './paths.ts';

export interface CliOptions {
  /** All that the command sees, besides `PATH` and an empty `HOME` that lasts for this one call. */
  env?: Record<string, string>;
  /** That empty folder, unless given. */
  cwd?: string;
  input?: string;
  /** Given all of standard output so far, whenever there is more. */
  onOutput?: (stdout: string) => void;
}

/** Runs the built command with a clean environment. The status is null where a signal ended it. */
export async function skillwave(args: string[], { env, cwd, input, onOutput }: CliOptions = {}) {
  const home = mkdtempSync(join(tmpdir(), 'skillwave-home-'));
  const child = spawn(process.execPath, [join(repository, 'dist/skillwave.js'), ...args], {
    cwd: cwd ?? home,
    env: { PATH: process.env.PATH, HOME: home, ...env },
  });
  const printed = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text: string) => {
    printed.stdout += text;
    onOutput?.(printed.stdout);
  });
  child.stderr.setEncoding('utf8').on('data', (text: string) => (printed.stderr += text));
  // A command may end without reading its input.
  child.stdin.on('error', () => {}).end(input);
  const [status] = (await once(child, 'close')) as [number | null];
  rmSync(home, { recursive: true, force: true });
  return { status, ...printed };
}
