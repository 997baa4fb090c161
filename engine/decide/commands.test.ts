import { describe, expect, it } from 'vitest';
import type { Step } from '../../core/api/step.ts';
import type { Command, RunEvent } from '../../core/run/events.ts';
import { getStep, type Run } from '../../core/run/run.ts';
import { extend, failed, launched, replayEvents, settle, started, step, succeeded } from '../../tests/support/run.ts';
import { findSideEffect } from '../reuse/result-cache.ts';
import { admitCommand, type CommandContext } from './commands.ts';

/** Sends a command, and returns its refusal, if any. */
function send(run: Run, command: Omit<Command, 'id'>, context: CommandContext = {}) {
  const id = `c${run.commands.size}`;
  extend(run, context.now ?? 0, ...admitCommand(run, { ...command, id }, context));
  return run.commands.get(id)!.refusal;
}

const asks = (id: string, message = 'Which?'): RunEvent => ({
  kind: 'StepSuspended',
  step: id,
  attempt: 1,
  reason: 'AwaitingAnswer',
  message,
  warnings: [],
});
const phases = ({ steps }: Run) => Object.fromEntries([...steps].map(([id, { phase }]) => [id, phase]));

describe('a decision names its wait', () => {
  /** The first question is answered with "yes", and the second is asked at the time 60,000. */
  function atSecondQuestion() {
    const run = replayEvents(started([step('a')]), launched('a', 1), asks('a'));
    expect(send(run, { action: 'Answer', step: 'a', wait: 1, note: 'yes', by: 'kim' })).toBeUndefined();
    return extend(run, 60_000, launched('a', 2, 2), asks('a', 'Delete it?'));
  }

  it.each<[string, Omit<Command, 'id'>, string, CommandContext?]>([
    ['the same answer again', { action: 'Answer', wait: 1, note: 'yes' }, 'was already answered by kim'],
    ["another person's answer to the first", { action: 'Answer', wait: 1, note: 'no' }, 'was already answered by kim'],
    ['a rejection of the first', { action: 'Reject', wait: 1 }, 'was already answered by kim'],
    ['an answer to a wait that has not begun', { action: 'Answer', wait: 3, note: 'no' }, 'has had no wait 3'],
    ['a repeat that names no wait', { action: 'Answer', note: ' yes\n', by: 'lee' }, 'repeats how wait 1'],
    ['an answer made before the question', { action: 'Answer', note: 'no' }, 'made before', { createdBy: 59_000 }],
  ])('refuses %s, and leaves the second question open', (_, command, why, context) => {
    const run = atSecondQuestion();
    const refusal = send(run, { ...command, step: 'a' }, context);
    expect(refusal).toContain(why);
    expect(refusal).toContain('--wait 2');
    expect(refusal).not.toContain('Delete it?');
    expect([getStep(run, 'a').wait?.number, run.tally.debt]).toEqual([2, 10]);
  });

  it.each<Omit<Command, 'id'>>([
    { action: 'Answer', wait: 2, note: 'yes' },
    { action: 'Answer', note: 'no' },
    { action: 'Reject' },
  ])('accepts %j for the second question', (command) => {
    const run = atSecondQuestion();
    expect([send(run, { ...command, step: 'a' }, { createdBy: 61_000 }), run.awaitingInput.size]).toEqual([
      undefined,
      0,
    ]);
  });

  it('accepts an earlier answer again without a wait number, after a different one', () => {
    const run = atSecondQuestion();
    send(run, { action: 'Answer', step: 'a', note: 'no' });
    extend(run, 60_000, launched('a', 3, 3), asks('a', 'Keep it?'));
    expect(send(run, { action: 'Answer', step: 'a', note: 'no' })).toContain('repeats how wait 2');
    expect([send(run, { action: 'Answer', step: 'a', note: 'yes' }), run.awaitingInput.size]).toEqual([undefined, 0]);
  });

  it.each([1, undefined])('does not rerun a failed step on a second Approve with the wait %s', (wait) => {
    const run = replayEvents(started([step('a', { approval: 'Go?', onFailure: 'Ask' })]));
    settle(run);
    send(run, { action: 'Approve', step: 'a', wait });
    extend(run, 0, launched('a', 1), failed('a'));
    expect(send(run, { action: 'Approve', step: 'a', wait })).toContain('--wait 2');
    expect(settle(run).events).toEqual([]);
    expect(send(run, { action: 'Approve', step: 'a', wait: 2 })).toBeUndefined();
  });

  it('counts the approval that is asked again after a retry as a new wait', () => {
    const run = replayEvents(started([step('a', { approval: 'Go?' })]));
    for (const wait of [1, 2]) {
      settle(run);
      expect([getStep(run, 'a').wait?.number, send(run, { action: 'Reject', step: 'a' })]).toEqual([wait, undefined]);
      settle(run);
      send(run, { action: 'Retry' });
    }
    settle(run);
    expect(send(run, { action: 'Approve', step: 'a', wait: 1 })).toContain('was already rejected');
  });

  it('refuses a wait on a command for the whole run', () => {
    expect(send(atSecondQuestion(), { action: 'Cancel', wait: 2 })).toMatch(/only Approve, Reject and Answer/);
  });
});

describe('a rejection under onFailure: Continue', () => {
  const gate = step('gate', { approval: 'Go?', onFailure: 'Continue' });
  const after = (id: string, dependsOn: string[], fields: Partial<Step> = {}) => step(id, { dependsOn, ...fields });

  function rejected(...others: Step[]) {
    const run = replayEvents(started([gate, step('build'), ...others]), launched('build', 1), succeeded('build'));
    settle(run);
    send(run, { action: 'Reject', step: 'gate' });
    return run;
  }

  it('skips its direct and indirect dependants, even if they have other dependencies', () => {
    const run = rejected(
      after('push', ['gate', 'build']),
      after('each', ['push', 'build'], { forEach: { source: '[1]', reads: [] } }),
      after('sign', ['each', 'build'], { approval: 'Sign?' }),
    );
    settle(run);
    expect(phases(run)).toEqual({
      gate: 'Failed',
      build: 'Succeeded',
      push: 'Skipped',
      each: 'Skipped',
      sign: 'Skipped',
    });
    expect(getStep(run, 'sign').cause).toEqual({ reason: 'DependencyRejected', message: 'step "gate" was rejected' });
  });

  it.each([
    ['steps.gate.phase == "Failed"', ['gate'], 'Pending'],
    ['steps.push.phase == "Skipped"', ['push'], 'Pending'],
    ['true', [], 'Pending'],
    ['inputs.publish == "yes"', [], 'Skipped'],
    ['steps.build.phase == "Succeeded"', ['build'], 'Skipped'],
  ])('lets a condition decide only if it is about the rejection: %s', (source, reads, phase) => {
    const run = rejected(after('push', ['gate']), after('last', ['push', 'build'], { when: { source, reads } }));
    const evaluated = settle(run).actions.some((action) => action.kind === 'derive');
    expect([phases(run).last, evaluated]).toEqual([phase, phase === 'Pending']);
  });

  it('still applies after the run is cancelled and retried', () => {
    const run = rejected(after('push', ['gate']));
    send(run, { action: 'Cancel' });
    send(run, { action: 'Retry' });
    settle(run);
    expect(phases(run)).toMatchObject({ gate: 'Failed', push: 'Skipped' });
  });

  it('skips what follows a fan that failed because an item was rejected', () => {
    const fan = step('fan', { forEach: { source: '[1]', reads: [] }, onFailure: 'Continue' });
    const items: RunEvent = { kind: 'FannedOut', step: 'fan', items: ['1'] };
    const run = replayEvents(started([fan, after('push', ['fan'])]), items, launched('fan:0', 1), asks('fan:0'));
    send(run, { action: 'Reject', step: 'fan:0' });
    settle(run);
    expect(getStep(run, 'push').cause?.message).toBe('an item of step "fan" was rejected');
  });

  it('skips what follows an approval that failed before anyone was asked', () => {
    const conditional = { ...gate, when: { source: 'steps.scan.output.risky', reads: [] } };
    const run = replayEvents(started([conditional, after('push', ['gate'])]), failed('gate'));
    settle(run);
    expect(getStep(run, 'push').cause?.message).toBe('step "gate" failed before anyone approved it');
  });

  it('still runs the dependants of a failure that was not a rejection', () => {
    const run = replayEvents(
      started([step('a', { onFailure: 'Continue' }), after('b', ['a'])]),
      launched('a', 1),
      failed('a'),
    );
    settle(run);
    expect(phases(run).b).toBe('Running');
  });

  it('replays a log of the last release, in which the dependant ran', () => {
    const run = rejected(after('push', ['gate']), after('tag', ['push']));
    extend(run, 0, launched('push', 9), succeeded('push'));
    settle(run);
    expect(phases(run)).toMatchObject({ push: 'Succeeded', tag: 'Running' });
  });
});

it('asks again in the next rerun before it runs a script that a user rejected', () => {
  const script = step('push', { work: { kind: 'script', run: 'git push' } });
  const past = replayEvents(started([script]), { ...asks('push'), reason: 'AwaitingApproval' } as RunEvent);
  send(past, { action: 'Reject', step: 'push' });
  const next = replayEvents(started([script]));
  expect(findSideEffect(getStep(next, 'push'), next, past)).toBe('script');
});

describe('a run that is past its timeout', () => {
  function waiting() {
    const run = replayEvents(started([step('a', { approval: 'Go?' })], 20, { timeoutMs: 1000 }));
    settle(run);
    return run;
  }

  it.each<Omit<Command, 'id'>>([
    { action: 'Approve', step: 'a' },
    { action: 'Reject', step: 'a', wait: 1 },
    { action: 'Answer', step: 'a', note: 'Yes.' },
    { action: 'Suspend' },
  ])('refuses %j with the reason, before and after the run is ended', (command) => {
    const run = waiting();
    for (const now of [1000, 2000]) expect(send(run, command, { now })).toContain('has passed its timeout of 1s');
    expect([run.finished?.cause.reason, getStep(run, 'a').replies]).toEqual(['DeadlineExceeded', []]);
  });

  it('starts the timeout again on one Retry', () => {
    const run = waiting();
    expect(send(run, { action: 'Retry' }, { now: 5000 })).toBeUndefined();
    settle(run, 5000);
    expect([run.deadline, send(run, { action: 'Approve', step: 'a' }, { now: 5999 })]).toEqual([6000, undefined]);
  });

  it('does not count the time for which it is suspended', () => {
    const run = waiting();
    send(run, { action: 'Suspend' }, { now: 500 });
    expect(send(run, { action: 'Approve', step: 'a' }, { now: 5000 })).toBeUndefined();
  });
});

it("extends a silent attempt's timeout at a leader change by the outage and at most a tenth more", () => {
  const minute = 60_000;
  const assigned: RunEvent = { kind: 'Assigned', step: 'a', attempt: 1, instance: 'pod' };
  const run = replayEvents(started([step('a', { timeoutMs: 60 * minute, retries: 0 })]), launched('a', 1), assigned);
  /** Decides at each wake-up, and returns the time of the last one. */
  function runUntil(from: number, end: number): number {
    const { wakeAt = Infinity } = settle(run, from, {}, () => ({ instance: 'pod' }));
    return wakeAt > end ? from : runUntil(wakeAt, end);
  }
  runUntil(0, 59 * minute);
  extend(run, 69 * minute, { kind: 'LeaderChanged' });
  const ended = runUntil(69 * minute, 1000 * minute) / minute;
  expect([run.finished?.cause.reason, ended >= 70, ended <= 76]).toEqual(['Timeout', true, true]);
});

it('never suspends a run for debt that the engine scores, nor counts that toward a suspension', () => {
  const ids = ['a', 'b', 'c', 'd', 'e', 'f'];
  const run = replayEvents(started([...ids.map((id) => step(id)), step('last', { dependsOn: ids })]));
  for (const id of ids) {
    const unread = { cut: [`skill-${id}`], absent: [], onDemand: false };
    extend(run, 0, { ...succeeded(id), skills: { ids: [], fingerprint: '', digest: '', unread } } as RunEvent);
  }
  const totals = ['a', 'b', 'c', 'd'].map((id) => {
    send(run, { action: 'Feedback', step: id, event: 'correct' });
    settle(run);
    return [run.tally.debt, run.suspended?.reason];
  });
  expect(totals).toEqual([
    [115, undefined],
    [140, undefined],
    [165, undefined],
    [190, 'ClarificationDebt'],
  ]);
});
