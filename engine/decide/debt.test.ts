import { expect, it } from 'vitest';
import type { UnreadSkills } from '../../core/catalog/fingerprint.ts';
import type { Command, RunEvent } from '../../core/run/events.ts';
import type { Run } from '../../core/run/run.ts';
import { getRunStatus } from '../../core/run/summary.ts';
import {
  extend,
  failed,
  launched,
  planStep,
  replayEvents,
  settle,
  started,
  step,
  succeeded,
} from '../../tests/support/run.ts';
import { admitCommand } from './commands.ts';

function send(run: Run, ...commands: Omit<Command, 'id'>[]) {
  for (const command of commands) extend(run, 0, ...admitCommand(run, { ...command, id: `c${run.commands.size}` }));
  return run;
}

const feedback = (id: string, event: Command['event']) => ({ action: 'Feedback', step: id, event }) as const;
const asks = (id: string): RunEvent => ({
  kind: 'StepSuspended',
  step: id,
  attempt: 1,
  reason: 'AwaitingAnswer',
  message: 'Which?',
  warnings: [],
});
const outOfScope = (id: string) =>
  failed(id, { failure: { reason: 'OutOfScope', message: 'it strayed', retryable: false } });
const succeededWithUnread = (id: string, unread: Partial<UnreadSkills>) =>
  ({
    ...succeeded(id),
    skills: { ids: [], fingerprint: '', digest: '', unread: { cut: [], absent: [], onDemand: false, ...unread } },
  }) as RunEvent;
const listDebtEvents = ({ tally }: Run) => [...tally.debtEvents];
const listNotes = (run: Run, id: string) => run.steps.get(id)!.replies.map(({ note }) => note);

it.each<[Omit<Command, 'id'>, string, number]>([
  [{ action: 'Answer', note: 'This.' }, 'clarify', 10],
  [{ action: 'Answer', note: 'This.', event: 'blocked' }, 'blocked', 0],
  [{ action: 'Reject' }, 'redo', 40],
  [{ action: 'Reject', event: 'correct' }, 'correct', 25],
])('records %j as %s', (command, event, points) => {
  const run = send(replayEvents(started([step('a')]), launched('a', 1), asks('a')), {
    ...command,
    step: 'a',
    by: 'kim',
  });
  expect(listDebtEvents(run)).toMatchObject([
    { event, points, step: 'a', agent: 'echo', by: 'kim', question: 'Which?' },
  ]);
});

it('charges nothing for a question, an approval, a plain failure or a refused answer', () => {
  const run = replayEvents(started([step('a'), step('b'), step('c', { approval: 'Go?' })]));
  settle(run);
  extend(run, 0, asks('a'), failed('b'));
  send(run, { action: 'Approve', step: 'c' }, { action: 'Answer', step: 'b', note: 'This.' });
  expect([listNotes(run, 'c').length, listDebtEvents(run)]).toEqual([1, []]);
});

it('charges 20 for a change outside the scope, and 30 for the next of that step', () => {
  const run = send(replayEvents(started([step('a')]), launched('a', 1), outOfScope('a')), { action: 'Retry' });
  extend(run, 0, launched('a', 2, 2), outOfScope('a'));
  expect(listDebtEvents(run).map(({ points }) => points)).toEqual([20, 30]);
});

it('charges for each unread skill once, and not for a step that was reused', () => {
  const run = replayEvents(started(['a', 'b', 'c', 'd'].map((id) => step(id))));
  const reused = { run: 'past', step: 'd', attempts: 1, turns: 1, usage: { inputTokens: 0, outputTokens: 0, usd: 0 } };
  extend(
    run,
    0,
    succeededWithUnread('a', { cut: ['x'] }),
    succeededWithUnread('b', { cut: ['x'] }),
    succeededWithUnread('c', { cut: ['x'], absent: ['y'] }),
  );
  extend(run, 0, { ...succeededWithUnread('d', { cut: ['z'] }), reused } as RunEvent);
  expect(listDebtEvents(run)).toMatchObject([
    { step: 'a', points: 15, times: 2 },
    { step: 'c', points: 15, note: 'cut: x; never loaded: y' },
  ]);
});

it('charges a fan of 2,000 items once for each cause, and leaves it running', () => {
  const fan = step('fan', { forEach: { source: '[]', reads: [] }, maxFailedItems: 2000 });
  const items = Array.from({ length: 2000 }, (_, index) => `fan:${index}`);
  const run = replayEvents(started([fan, step('z', { dependsOn: ['fan'] })]), {
    kind: 'FannedOut',
    step: 'fan',
    items,
  });
  for (const [index, id] of items.entries()) {
    send(extend(run, 0, asks(id)), { action: 'Answer', step: id, note: 'This.' });
    extend(run, 0, index % 2 ? outOfScope(id) : succeededWithUnread(id, { cut: ['x'] }));
  }
  settle(run);
  expect(listDebtEvents(run).map(({ event, times }) => `${event} ${times}`)).toEqual([
    'clarify 2000',
    'unread_charter 1000',
    'out_of_scope 1000',
  ]);
  expect([run.tally.debt, run.suspended]).toEqual([45, undefined]);
});

it('starts no step at 80, passes new requirements to unfinished steps, and suspends again only 80 later', () => {
  const run = replayEvents(started([step('done'), step('a', { dependsOn: ['done'] }), planStep()]), succeeded('done'));
  send(run, feedback('done', 'redo'), feedback('done', 'correct'), feedback('done', 'unread_charter'));
  expect(settle(run).events).toMatchObject([{ action: 'Suspend', reason: 'ClarificationDebt' }]);

  send(run, feedback('a', 'clarify'), { action: 'Resume', note: 'In French.' });
  settle(run);
  extend(run, 0, { kind: 'Expanded', from: '_plan', steps: [step('late')], warnings: [] });
  expect(['done', 'a', 'late'].map((id) => listNotes(run, id))).toEqual([[], ['In French.'], ['In French.']]);

  const phases = Array.from(
    { length: 8 },
    () => (settle(send(run, feedback('a', 'clarify'))), getRunStatus(run).phase),
  );
  expect(phases.indexOf('Suspended')).toBe(7);
});

it('does not pass on the note that resumes a run which a user suspended', () => {
  const run = send(
    replayEvents(started([step('a')])),
    { action: 'Suspend' },
    { action: 'Resume', note: 'Back from lunch.' },
  );
  expect(listNotes(run, 'a')).toEqual([]);
});

it('lets a run fail at its second rejection, and asks for the scope when it is retried', () => {
  const run = replayEvents(started([step('a', { approval: 'Go?' })]));
  const after = (...commands: Omit<Command, 'id'>[]) => (settle(send(run, ...commands)), getRunStatus(run));
  after();
  const round = () => [after({ action: 'Reject', step: 'a' }).phase, after({ action: 'Retry' }).phase];
  expect([...round(), ...round()]).toEqual(['Failed', 'Blocked', 'Failed', 'Suspended']);
  expect(getRunStatus(run).message).toMatch(/reached 100.*Confirm the scope/);
  expect(after({ action: 'Resume' }).reason).toBe('AwaitingApproval');
});

it('lets a run succeed whose last step takes it to 80', () => {
  const run = send(
    replayEvents(started([step('a')]), launched('a', 1)),
    feedback('a', 'redo'),
    feedback('a', 'correct'),
  );
  const { events } = settle(extend(run, 0, succeededWithUnread('a', { onDemand: true })));
  expect([run.tally.debt, events]).toMatchObject([80, [{ kind: 'Finished', phase: 'Succeeded' }]]);
});

it.each<[Omit<Command, 'id'>, string]>([
  [{ action: 'Feedback', step: 'a' }, 'needs the id of a step, and an event'],
  [{ action: 'Feedback', event: 'redo' }, 'needs the id of a step, and an event'],
  [{ action: 'Suspend', event: 'redo' }, 'only Feedback, Answer and Reject take an event'],
  [{ action: 'Reject', step: 'a', event: 'good_catch' }, 'give good_catch as Feedback'],
  [{ action: 'Reject', step: 'a', undo: true }, 'only Feedback takes'],
])('refuses %j', (command, why) => {
  const run = send(replayEvents(started([step('a')]), launched('a', 1), asks('a')), command);
  expect([run.commands.get('c0')?.refusal, run.tally.debt]).toEqual([expect.stringContaining(why), 0]);
});
