import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { repository } from './paths.ts';

export interface CliOptions {
  /** The CLI's whole environment, apart from `PATH` and a temporary empty `HOME`. */
  env?: Record<string, string>;
  /** Defaults to the temporary `HOME`. */
  cwd?: string;
  input?: string;
  /** Called with all of stdout so far, whenever there is more. */
  onOutput?: (stdout: string) => void;
}

/** Runs the built CLI with a clean environment. The status is null if a signal ended it. */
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
  // The CLI may exit without reading its input.
  child.stdin.on('error', () => {}).end(input);
  const [status] = (await once(child, 'close')) as [number | null];
  rmSync(home, { recursive: true, force: true });
  return { status, ...printed };
}
