import { setMaxListeners } from 'node:events';
import { join } from 'node:path';
import { isatty } from 'node:tty';
import { CommanderError } from 'commander';
import { sanitizeText } from '../client/text.ts';
import { getErrorCode, getErrorMessage, InputError } from '../core/parse/diagnostics.ts';
import { exitCode, type Terminal } from './output/terminal.ts';
import { createProgram } from './program.ts';

const INTERRUPTED = 130;
/** These commands time out slow work, so they must not wait for what ignores signals, like a credential plugin. */
const EXIT_AT_ONCE = ['doctor', '__complete'];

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
    // The command may be waiting on something that takes no signal, such as standard input.
    setTimeout(() => process.exit(INTERRUPTED), 2000).unref();
  });
}
// A closed pipe, as after `head`, or a closed terminal is not an error.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error) => {
    if (getErrorCode(error) !== 'EPIPE' && getErrorCode(error) !== 'EIO') throw error;
  });
}

function reportError(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? exitCode.success : exitCode.badInput;
  if (stopping.signal.aborted) return INTERRUPTED;
  terminal.stderr.write(`${error instanceof InputError ? '' : 'skillwave: '}${sanitizeText(getErrorMessage(error))}\n`);
  return error instanceof InputError ? exitCode.badInput : exitCode.failed;
}

try {
  await createProgram(terminal, (status) => (process.exitCode = status))
    .hook('postAction', (_, command) => {
      if (EXIT_AT_ONCE.includes(command.name())) process.stdout.write('', () => process.exit());
    })
    .parseAsync();
} catch (error) {
  process.exitCode = reportError(error);
}
