import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import xterm from '@xterm/headless';
import { expect, onTestFinished } from 'vitest';
import { shellQuote } from '../../client/text.ts';

/** util-linux's `script` supplies the pseudo-terminal. */
export const hasPty = spawnSync('script', ['--version'], { encoding: 'utf8' }).stdout?.includes('util-linux') ?? false;

/** Runs a command on a real pseudo-terminal, and reads the screen as a terminal emulator draws it. */
export function onTerminal(command: string[], options: { cwd: string; env: NodeJS.ProcessEnv }) {
  const emulator = new xterm.Terminal({ cols: 100, rows: 24, allowProposedApi: true });
  const line = `stty cols 100 rows 24; exec ${command.map(shellQuote).join(' ')}`;
  const env = { TERM: 'xterm-256color', ...options.env };
  const child = spawn('script', ['-qefc', line, '/dev/null'], { ...options, env });
  onTestFinished(() => void child.kill('SIGTERM'));
  let raw = '';
  child.stdout.setEncoding('utf8').on('data', (text: string) => {
    raw += text;
    emulator.write(text);
  });
  /** Includes the scrollback. */
  function screen() {
    const { active } = emulator.buffer;
    const rows = Array.from({ length: active.length }, (_, row) => active.getLine(row)!.translateToString(true));
    return rows.join('\n').trimEnd();
  }
  const shows = (pattern: RegExp) => expect.poll(screen, { timeout: 45_000 }).toMatch(pattern);
  const type = (keys: string) => void child.stdin.write(keys);
  const ended = once(child, 'close').then(async ([status]) => {
    await new Promise<void>((resolve) => emulator.write('', resolve));
    return { status: status as number | null, screen: screen(), raw };
  });
  return { shows, type, ended, reply: (prompt: RegExp, keys: string) => shows(prompt).then(() => type(keys)) };
}
