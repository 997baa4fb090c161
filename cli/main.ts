import { setMaxListeners } from 'node:events';
import { join } from 'node:path';
import { isatty } from 'node:tty';
import { CommanderError } from 'commander';
import { codeOf, InputError, messageOf } from '../core/input/problem.ts';
import { createProgram } from './program.ts';
import { exit } from './terminal.ts';
import type { Terminal } from './terminal.ts';
import { plain } from './text.ts';

const INTERRUPTED = 130;
/** These give up on what is slow, and must not then wait for what no signal stops, such as a kubeconfig's login program. */
const IMPATIENT = ['doctor', '__complete'];

const stopping = new AbortController();
setMaxListeners(0, stopping.signal);
const terminal: Terminal = {
  stdout: process.stdout,
  stderr: process.stderr,
  keyboard: isatty(0) && isatty(2) ? () => process.stdin : undefined,
  env: process.env,
  packageRoot: join(import.meta.dirname, '..'),
  signal: stopping.signal,
};

for (const name of ['SIGINT', 'SIGTERM'] as const) {
  process.once(name, () => {
    stopping.abort();
    // For a command that waits on something which takes no signal, such as standard input.
    setTimeout(() => process.exit(INTERRUPTED), 2000).unref();
  });
}
// A reader that has seen enough, as `head` has, is no error. Nor is a terminal that was closed.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error) => {
    if (codeOf(error) !== 'EPIPE' && codeOf(error) !== 'EIO') throw error;
  });
}

function statusAfter(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? exit.success : exit.badInput;
  if (stopping.signal.aborted) return INTERRUPTED;
  terminal.stderr.write(`${error instanceof InputError ? '' : 'skillwave: '}${plain(messageOf(error))}\n`);
  return error instanceof InputError ? exit.badInput : exit.failed;
}

try {
  await createProgram(terminal, (status) => (process.exitCode = status))
    .hook('postAction', (_, command) => {
      if (IMPATIENT.includes(command.name())) process.stdout.write('', () => process.exit());
    })
    .parseAsync();
} catch (error) {
  process.exitCode = statusAfter(error);
}
