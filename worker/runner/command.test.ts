import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it, vi } from 'vitest';
import { scratch } from '../../tests/support/scratch.ts';
import { startScript } from './command.ts';

function isReaped(pid: number) {
  try {
    return !process.kill(pid, 0);
  } catch {
    return true;
  }
}

it('passes on all that a command wrote, though the runner was frozen just after it ended', async () => {
  const script = 'echo $$ > pid; printf a; sleep 0.1; head -c 70000 /dev/zero; sleep 0.1; printf end';
  const cwd = scratch();
  let printed = '';
  const job = startScript({ kind: 'script', script, cwd, env: {} }, { PATH: process.env.PATH }, async (data) => {
    if (printed === '') {
      const pid = Number(readFileSync(join(cwd, 'pid'), 'utf8'));
      // The process id is valid until the runner has seen the exit.
      await vi.waitUntil(() => isReaped(pid), 60_000);
      await nextTurn();
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2000);
    }
    printed += data.toString();
  });
  expect(await job.ended).toMatchObject({ status: 0 });
  expect([printed.length, printed.slice(-3)]).toEqual([70_004, 'end']);
});
