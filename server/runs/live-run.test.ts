import { expect, it } from 'vitest';
import type { RunEvent } from '../../core/run/events.ts';
import { failed, launched, started, step, succeeded } from '../../tests/support/run.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { createWrittenRun } from '../../tests/ui/large-run.ts';
import { LiveRun } from './live-run.ts';

const assigned = (id: string, attempt = 1): RunEvent => ({ kind: 'Assigned', step: id, attempt, instance: 'pod' });
const command = (action: 'Suspend' | 'Resume' | 'Cancel' | 'Retry' | 'Approve', id?: string): RunEvent => ({
  kind: 'CommandReceived',
  id: action,
  action,
  step: id,
});

const commits: RunEvent[][] = [
  [
    started([
      step('_checkout', { work: { kind: 'checkout', expands: false }, wave: 1 }),
      step('a', { dependsOn: ['_checkout'], wave: 1 }),
      step('ask', { dependsOn: ['a'], approval: 'Go?' }),
      step('each', { dependsOn: ['a'], forEach: { source: 'list', reads: [] }, maxFailedItems: 1 }),
      step('last', { dependsOn: ['each', 'ask'], wave: 3 }),
    ]),
  ],
  [launched('_checkout', 1)],
  [succeeded('_checkout')],
  [launched('a', 2)],
  [{ kind: 'StartBlocked', step: 'a', attempt: 1, cause: { reason: 'Unschedulable', message: 'no node' } }],
  [assigned('a')],
  [failed('a', { retryAt: 1 })],
  [launched('a', 3, 2), assigned('a', 2)],
  [command('Suspend')],
  [succeeded('a')],
  [command('Resume')],
  [{ kind: 'StepSuspended', step: 'ask', attempt: 0, reason: 'AwaitingApproval', message: 'Go?', warnings: [] }],
  [{ kind: 'FannedOut', step: 'each', items: ['1', '2'] }],
  [launched('each:0', 4), launched('each:1', 5)],
  [
    {
      kind: 'AttemptUpdated',
      step: 'each:0',
      attempt: 1,
      problem: { health: 'Stalled', reason: 'Stalled', message: 'slow' },
    },
  ],
  [failed('each:1')],
  [command('Cancel'), { kind: 'Finished', phase: 'Cancelled', cause: { reason: 'Cancelled', message: 'cancelled' } }],
  [command('Retry')],
];

async function replayCommits(check: (live: LiveRun) => void = () => {}) {
  const { run, commit } = await createWrittenRun(scratch(), 'r');
  const live = new LiveRun(run, new AbortController().signal);
  for (const events of commits) {
    await commit(...events);
    await live.refresh();
    check(live);
  }
  return live;
}

it('sends updates that add up to the view of the CLI, after every commit', async () => {
  const copy = new Map<string, object>();
  let since: string | undefined;
  await replayCommits((live) => {
    const { steps, gone, revision, ...head } = live.update(since);
    since = revision;
    for (const { marks: _marks, dependsOn: _dependsOn, kind: _kind, ...node } of steps) copy.set(node.id, node);
    for (const id of gone) copy.delete(id);
    const { steps: all, waves, ...shown } = live.reader.view();
    expect(copy).toEqual(new Map(all.map((each) => [each.id, each])));
    expect(head).toMatchObject(shown);
    expect(live.update().waves).toEqual(waves);
  });
});

it('distinguishes waiting from working, and records how each attempt ended', async () => {
  const live = await replayCommits();
  const listStates = (id: string) => live.timeline.getMarks(id).map(([, state]) => state);
  expect(listStates('a')).toEqual(['starting', 'blocked', 'working', 'queued', 'starting', 'working', 'ended']);
  expect(listStates('each:0')).toEqual(['starting', 'stalled', 'ended']);
  expect(live.timeline.getAttempts('a', undefined)).toMatchObject([
    { outcome: 'Failed', reason: 'Broken' },
    { outcome: 'Succeeded' },
  ]);
  expect(live.timeline.getAttempts('each:0', undefined)).toMatchObject([
    { outcome: 'Cancelled', endedAt: expect.any(Number) },
  ]);
});
