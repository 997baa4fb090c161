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
  runOf,
  settle,
  started,
  step,
  succeeded,
} from '../../tests/support/run.ts';
import { admitCommand } from './commands.ts';

function give(run: Run, ...commands: Omit<Command, 'id'>[]) {
  for (const command of commands) extend(run, 0, ...admitCommand(run, { ...command, id: `c${run.commands.size}` }));
  return run;
}

const judge = (id: string, event: Command['event']) => ({ action: 'Feedback', step: id, event }) as const;
const asks = (id: string): RunEvent => ({
  kind: 'StepSuspended',
  step: id,
  attempt: 1,
  reason: 'AwaitingAnswer',
  message: 'Which?',
  warnings: [],
});
const strays = (id: string) =>
  failed(id, { failure: { reason: 'OutOfScope', message: 'it strayed', retryable: false } });
const leaves = (id: string, unread: Partial<UnreadSkills>) =>
  ({
    ...succeeded(id),
    skills: { ids: [], fingerprint: '', digest: '', unread: { cut: [], absent: [], onDemand: false, ...unread } },
  }) as RunEvent;
const eventsOf = ({ tally }: Run) => [...tally.debtEvents];
const toldTo = (run: Run, id: string) => run.steps.get(id)!.replies.map(({ note }) => note);

it.each<[Omit<Command, 'id'>, string, number]>([
  [{ action: 'Answer', note: 'This.' }, 'clarify', 10],
  [{ action: 'Answer', note: 'This.', event: 'blocked' }, 'blocked', 0],
  [{ action: 'Reject' }, 'redo', 40],
  [{ action: 'Reject', event: 'correct' }, 'correct', 25],
])('records %j as %s', (command, event, points) => {
  const run = give(runOf(started([step('a')]), launched('a', 1), asks('a')), { ...command, step: 'a', by: 'kim' });
  expect(eventsOf(run)).toMatchObject([{ event, points, step: 'a', agent: 'echo', by: 'kim', question: 'Which?' }]);
});

it('charges nothing for a question, an approval, a plain failure or a refused answer', () => {
  const run = runOf(started([step('a'), step('b'), step('c', { approval: 'Go?' })]));
  settle(run);
  extend(run, 0, asks('a'), failed('b'));
  give(run, { action: 'Approve', step: 'c' }, { action: 'Answer', step: 'b', note: 'This.' });
  expect([toldTo(run, 'c').length, eventsOf(run)]).toEqual([1, []]);
});

it('charges 20 for a change outside the scope, and 30 for the next of that step', () => {
  const run = give(runOf(started([step('a')]), launched('a', 1), strays('a')), { action: 'Retry' });
  extend(run, 0, launched('a', 2, 2), strays('a'));
  expect(eventsOf(run).map(({ points }) => points)).toEqual([20, 30]);
});

it('charges for each unread skill once, and not for a step that was reused', () => {
  const run = runOf(started(['a', 'b', 'c', 'd'].map((id) => step(id))));
  const reused = { run: 'past', step: 'd', attempts: 1, turns: 1, usage: { inputTokens: 0, outputTokens: 0, usd: 0 } };
  extend(run, 0, leaves('a', { cut: ['x'] }), leaves('b', { cut: ['x'] }), leaves('c', { cut: ['x'], absent: ['y'] }));
  extend(run, 0, { ...leaves('d', { cut: ['z'] }), reused } as RunEvent);
  expect(eventsOf(run)).toMatchObject([
    { step: 'a', points: 15, times: 2 },
    { step: 'c', points: 15, note: 'cut: x; never loaded: y' },
  ]);
});

it('charges a fan of 2,000 items once for each cause, and leaves it running', () => {
  const fan = step('fan', { forEach: { source: '[]', reads: [] }, maxFailedItems: 2000 });
  const items = Array.from({ length: 2000 }, (_, index) => `fan:${index}`);
  const run = runOf(started([fan, step('z', { dependsOn: ['fan'] })]), { kind: 'FannedOut', step: 'fan', items });
  for (const [index, id] of items.entries()) {
    give(extend(run, 0, asks(id)), { action: 'Answer', step: id, note: 'This.' });
    extend(run, 0, index % 2 ? strays(id) : leaves(id, { cut: ['x'] }));
  }
  settle(run);
  expect(eventsOf(run).map(({ event, times }) => `${event} ${times}`)).toEqual([
    'clarify 2000',
    'unread_charter 1000',
    'out_of_scope 1000',
  ]);
  expect([run.tally.debt, run.suspended]).toEqual([45, undefined]);
});

it('starts no step at 80, passes new requirements to unfinished steps, and suspends again only 80 later', () => {
  const run = runOf(started([step('done'), step('a', { dependsOn: ['done'] }), planStep()]), succeeded('done'));
  give(run, judge('done', 'redo'), judge('done', 'correct'), judge('done', 'unread_charter'));
  expect(settle(run).events).toMatchObject([{ action: 'Suspend', reason: 'ClarificationDebt' }]);

  give(run, judge('a', 'clarify'), { action: 'Resume', note: 'In French.' });
  settle(run);
  extend(run, 0, { kind: 'Expanded', from: '_plan', steps: [step('late')], warnings: [] });
  expect(['done', 'a', 'late'].map((id) => toldTo(run, id))).toEqual([[], ['In French.'], ['In French.']]);

  const phases = Array.from({ length: 8 }, () => (settle(give(run, judge('a', 'clarify'))), getRunStatus(run).phase));
  expect(phases.indexOf('Suspended')).toBe(7);
});

it('does not pass on the note that resumes a run which a user suspended', () => {
  const run = give(runOf(started([step('a')])), { action: 'Suspend' }, { action: 'Resume', note: 'Back from lunch.' });
  expect(toldTo(run, 'a')).toEqual([]);
});

it('lets a run fail at its second rejection, and asks for the scope when it is retried', () => {
  const run = runOf(started([step('a', { approval: 'Go?' })]));
  const after = (...commands: Omit<Command, 'id'>[]) => (settle(give(run, ...commands)), getRunStatus(run));
  after();
  const round = () => [after({ action: 'Reject', step: 'a' }).phase, after({ action: 'Retry' }).phase];
  expect([...round(), ...round()]).toEqual(['Failed', 'Blocked', 'Failed', 'Suspended']);
  expect(getRunStatus(run).message).toMatch(/reached 100.*Confirm the scope/);
  expect(after({ action: 'Resume' }).reason).toBe('AwaitingApproval');
});

it('lets a run succeed whose last step takes it to 80', () => {
  const run = give(runOf(started([step('a')]), launched('a', 1)), judge('a', 'redo'), judge('a', 'correct'));
  const { events } = settle(extend(run, 0, leaves('a', { onDemand: true })));
  expect([run.tally.debt, events]).toMatchObject([80, [{ kind: 'Finished', phase: 'Succeeded' }]]);
});

it.each<[Omit<Command, 'id'>, string]>([
  [{ action: 'Feedback', step: 'a' }, 'needs the id of a step, and an event'],
  [{ action: 'Feedback', event: 'redo' }, 'needs the id of a step, and an event'],
  [{ action: 'Suspend', event: 'redo' }, 'only Feedback, Answer and Reject take an event'],
  [{ action: 'Reject', step: 'a', event: 'good_catch' }, 'give good_catch as Feedback'],
  [{ action: 'Reject', step: 'a', undo: true }, 'only Feedback takes'],
])('refuses %j', (command, why) => {
  const run = give(runOf(started([step('a')]), launched('a', 1), asks('a')), command);
  expect([run.commands.get('c0')?.refusal, run.tally.debt]).toEqual([expect.stringContaining(why), 0]);
});
