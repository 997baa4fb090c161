import { expect, it } from 'vitest';
import type { Entry } from '../../core/run/entry.ts';
import { summarize } from '../../core/run/summary.ts';
import { extend, launched, runOf, settle, started, step, succeeded } from '../../tests/support/run.ts';
import { admitCommand } from '../engine/commands.ts';
import { Metrics } from '../metrics/metrics.ts';
import { newsOf } from '../notify/news.ts';
import { Trace } from '../traces/trace.ts';
import { statusOf } from './status.ts';

it('changes only the debt of a run that has ended, and has it counted, traced and announced no second time', async () => {
  const log: Entry[] = [
    started([step('a')]),
    launched('a', 1),
    succeeded('a'),
    { kind: 'Finished', phase: 'Succeeded', cause: { reason: 'Succeeded', message: '' } },
  ];
  const [run, metrics, trace] = [
    runOf(...log),
    new Metrics(),
    new Trace({ namespace: 'n', name: 'r', uid: 'u' }, false),
  ];
  const counted = async () => (await metrics.text()).match(/^skillwave_(runs_finished|step_|wave_duration|skill_).*/gm);
  metrics.committed('n', run, { at: 0, entries: log });
  for (const entry of log) trace.add(entry, 0);
  const [counts, status] = [await counted(), statusOf(run, summarize(run), true)];
  expect(counts).toContainEqual(expect.stringMatching(/runs_finished_total.*Succeeded"} 1$/));

  const entries = ['1', '2'].flatMap((id) => admitCommand(run, { id, action: 'Feedback', step: 'a', event: 'redo' }));
  // A controller opens the log anew for a late command.
  const opened = extend(runOf(...log), 9000, ...entries);
  metrics.committed('n', opened, { at: 9000, entries });
  expect(settle(opened, 9000).entries).toEqual([]);
  expect(await counted()).toEqual(counts);
  expect(entries.flatMap((entry) => trace.add(entry, 9000))).toEqual([]);
  expect(newsOf(opened, { at: 9000, entries })).toEqual([]);
  const steps = [{ ...status.steps![0], debt: 100 }];
  expect(statusOf(opened, summarize(opened), true)).toEqual({ ...status, debt: 100, steps });
});
