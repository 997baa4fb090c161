import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { scratch } from '../../tests/support/scratch.ts';
import { startScript } from './command.ts';

it('passes on all that a command wrote, though the runner was frozen just after it ended', async () => {
  const script = 'printf a; sleep 0.1; head -c 70000 /dev/zero; sleep 0.1; printf end';
  let printed = '';
  const job = startScript(
    { kind: 'script', script, cwd: scratch(), env: {} },
    { PATH: process.env.PATH },
    async (data) => {
      if (printed === '') {
        await sleep(600);
        await nextTurn();
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2000);
      }
      printed += data.toString();
    },
  );
  expect(await job.ended).toMatchObject({ status: 0 });
  expect([printed.length, printed.slice(-3)]).toEqual([70_004, 'end']);
});
