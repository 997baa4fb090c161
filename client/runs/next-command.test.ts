import { expect, it } from 'vitest';
import { buildWorkflowStatus } from '../../controller/workflow/status.ts';
import { createEmptyRun } from '../../core/run/run.ts';
import { summarizeRun } from '../../core/run/summary.ts';
import { launched, replayEvents, started, step } from '../../tests/support/run.ts';
import { suggestNextCommand } from './next-command.ts';
import { buildRunView, buildRunViewFromStatus } from './reader.ts';

it.each([
  [{ usd: 0.25 }, 'usd=0.25'],
  [{ tokens: 4000 }, 'tokens=4000'],
])('suggests the budget %j from the log and from the status, whatever the message says', (suggested, total) => {
  const run = replayEvents(started([step('a')], 20, { budget: { usd: 0.1, tokens: 2000 } }), launched('a', 1), {
    kind: 'StepSuspended',
    step: 'a',
    attempt: 1,
    reason: 'BudgetSpent',
    message: 'up to $7 of the budget of $9',
    suggested,
    warnings: [],
  });
  const stored = { name: 'r', flags: [] };
  const status = buildWorkflowStatus(run, summarizeRun(run), false);
  const next = `skillwave resume r --budget ${total}`;
  expect(suggestNextCommand({ stored, run }, buildRunView(run))).toEqual({ next });
  expect(suggestNextCommand({ stored, run: createEmptyRun(), status }, buildRunViewFromStatus(status))).toEqual({
    next,
  });
});
