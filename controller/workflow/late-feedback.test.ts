import { expect, it } from 'vitest';
import type { RunEvent } from '../../core/run/events.ts';
import { summarizeRun } from '../../core/run/summary.ts';
import { admitCommand } from '../../engine/decide/commands.ts';
import { extend, launched, replayEvents, settle, started, step, succeeded } from '../../tests/support/run.ts';
import { ControllerMetrics } from '../metrics/metrics.ts';
import { buildNotifications } from '../notify/messages.ts';
import { RunTrace } from '../tracing/trace.ts';
import { buildWorkflowStatus } from './status.ts';

it('changes only the debt of a finished run, and does not count, trace or notify it again', async () => {
  const log: RunEvent[] = [
    started([step('a')]),
    launched('a', 1),
    succeeded('a'),
    { kind: 'Finished', phase: 'Succeeded', cause: { reason: 'Succeeded', message: '' } },
  ];
  const [run, metrics, trace] = [
    replayEvents(...log),
    new ControllerMetrics(),
    new RunTrace({ namespace: 'n', name: 'r', uid: 'u' }, false),
  ];
  const counted = async () => (await metrics.text()).match(/^skillwave_(runs_finished|step_|wave_duration|skill_).*/gm);
  metrics.committed('n', run, { at: 0, events: log });
  for (const entry of log) trace.add(entry, 0);
  const [counts, status] = [await counted(), buildWorkflowStatus(run, summarizeRun(run), true)];
  expect(counts).toContainEqual(expect.stringMatching(/runs_finished_total.*Succeeded"} 1$/));

  const entries = ['1', '2'].flatMap((id) => admitCommand(run, { id, action: 'Feedback', step: 'a', event: 'redo' }));
  // A controller reopens the log for a late command.
  const opened = extend(replayEvents(...log), 9000, ...entries);
  metrics.committed('n', opened, { at: 9000, events: entries });
  expect(settle(opened, 9000).events).toEqual([]);
  expect(await counted()).toEqual(counts);
  expect(entries.flatMap((entry) => trace.add(entry, 9000))).toEqual([]);
  expect(buildNotifications(opened, { at: 9000, events: entries })).toEqual([]);
  const steps = [{ ...status.steps![0], debt: 100 }];
  expect(buildWorkflowStatus(opened, summarizeRun(opened), true)).toEqual({ ...status, debt: 100, steps });
});
