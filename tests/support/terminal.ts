import { Writable } from 'node:stream';
import { repository } from './paths.ts';

/** A terminal that records what a command prints, with a clean environment. */
export function fakeTerminal(env: Record<string, string> = {}) {
  const printed = { stdout: '', stderr: '' };
  const stream = (name: 'stdout' | 'stderr') =>
    new Writable({
      write(chunk, _, done) {
        printed[name] += String(chunk);
        done();
      },
    });
  const signal = new AbortController().signal;
  return { printed, stdout: stream('stdout'), stderr: stream('stderr'), env, packageRoot: repository, signal };
}
