import { join } from 'node:path';
import { expect, it } from 'vitest';
import { diffCommand } from '../../cli/commands/diff.ts';
import type { RunEvent } from '../../core/run/events.ts';
import { started, step } from '../../tests/support/run.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { fakeTerminal } from '../../tests/support/terminal.ts';
import { createWrittenRun } from '../../tests/ui/large-run.ts';

const diff = diffCommand.action;

it("does not mistake a newer run of the same name for a rerun's origin", async () => {
  const home = scratch();
  const first = started([step('a')]);
  const rerun = { of: 'nightly', uid: 'of-the-deleted-one', from: [], confirmed: false };
  await (await createWrittenRun(join(home, 'runs'), 'nightly')).commit(first);
  await (await createWrittenRun(join(home, 'runs'), 'again')).commit({ ...first, rerun } as RunEvent);
  const terminal = fakeTerminal({ SKILLWAVE_HOME: home });
  await expect(diff('again', undefined, undefined, { local: true }, terminal)).rejects.toThrow(
    /made from a run "nightly" that was deleted/,
  );
  await diff('nightly', 'again', undefined, { local: true }, terminal);
  expect(terminal.printed.stderr).toContain('again was made from another run named nightly');
});
