import { expect, it } from 'vitest';
import { MiB } from '../../core/limits.ts';
import type { Command, RunEvent } from '../../core/run/events.ts';
import { failed, launched, replayEvents, started, step, succeeded } from '../../tests/support/run.ts';
import { admitCommand } from './commands.ts';
import { admitReport, checkHello, enforceOutputLimit, type WorkerReport } from './reports.ts';

const owner = { worker: 1, instance: 'pod' };
const assigned: RunEvent = { kind: 'Assigned', step: 'a', attempt: 1, instance: 'pod' };
const working = [started([step('a'), step('b')]), launched('a', 1), launched('b', 2), assigned];
const result = <Text>(text: Text, fields: object = {}): WorkerReport<Text> => ({
  step: 'a',
  attempt: 1,
  sequence: 1,
  warnings: [],
  content: { kind: 'result', text },
  ...fields,
});
const ended = (phase: 'Succeeded' | 'Failed'): RunEvent => ({
  kind: 'Finished',
  phase,
  cause: { reason: '', message: '' },
});

it('admits any pod of a worker until one is assigned its attempt, and then no other', () => {
  const twin = { ...owner, instance: 'twin' };
  expect(checkHello(replayEvents(...working.slice(0, -1)), twin, [])).toBeUndefined();
  expect(checkHello(replayEvents(...working), owner, [{ step: 'a', attempt: 1 }])).toBeUndefined();
  expect(checkHello(replayEvents(...working), twin, [])).toBe('NotOwner');
});

it("revokes one attempt of a shared worker, and refuses it another worker's", () => {
  const shared = started([step('a'), step('b')], 20, { pods: 'Shared' });
  const events: RunEvent[] = [
    shared,
    { kind: 'WorkerRequested', worker: 1 },
    launched('a', 1),
    launched('b', 2),
    assigned,
  ];
  const late = result({ text: '' });
  expect(admitReport(replayEvents(...events, failed('a')), owner, late, 0)).toEqual({ refusal: 'Revoked' });
  expect(admitReport(replayEvents(...events), owner, { ...late, step: 'b' }, 0)).toEqual({ refusal: 'NotOwner' });
});

it('refuses a result from a superseded attempt', () => {
  const run = replayEvents(...working, failed('a', { retryAt: 0 }), launched('a', 3, 2));
  expect(admitReport(run, owner, result({ text: 'late' }), 0)).toEqual({ refusal: 'Superseded' });
});

it.each([
  ['another step', owner, { step: 'b' }, 'NotOwner'],
  ['another attempt', owner, { attempt: 2 }, 'NotOwner'],
  ["another pod's attempt", { ...owner, instance: 'twin' }, {}, 'NotOwner'],
  ['a later place than the next', owner, { sequence: 2 }, 'OutOfOrder'],
])('refuses a report that names %s', (_, caller, fields, refusal) => {
  expect(admitReport(replayEvents(...working), caller, result({ text: '' }, fields), 0)).toEqual({ refusal });
});

it('counts the limit of an output in bytes', () => {
  const most = 'é'.repeat(4 * MiB);
  expect(enforceOutputLimit(result(most)).content.kind).toBe('result');
  expect(enforceOutputLimit(result(`${most}!`)).content).toMatchObject({
    failure: { reason: 'OutputTooLarge', message: expect.stringMatching(/8388609 bytes.*8 MiB/), retryable: false },
  });
});

const budgeted = started([step('a')], 20, { budget: { usd: 5 } });
const suspended = (reason: 'AwaitingApproval' | 'AwaitingAnswer' | 'BudgetSpent'): RunEvent[] => [
  budgeted,
  { kind: 'StepSuspended', step: 'a', attempt: 0, reason, message: 'Well?', warnings: [] },
];

it.each<[RunEvent[], Omit<Command, 'id'>, string]>([
  [[...working, ended('Failed')], { action: 'Cancel' }, 'already ended as Failed'],
  [[...working, succeeded('a'), succeeded('b'), ended('Succeeded')], { action: 'Retry' }, 'nothing to retry'],
  [working, { action: 'Retry' }, 'still going'],
  [[ended('Failed')], { action: 'Retry' }, 'never started'],
  [working, { action: 'Cancel', step: 'a' }, 'takes no step'],
  [working, { action: 'Resume' }, 'not suspended'],
  [working, { action: 'Approve', step: 'a' }, 'does not wait for a person'],
  [working, { action: 'Approve', step: 'c' }, 'no step "c"'],
  [suspended('AwaitingApproval'), { action: 'Answer', step: 'a', note: 'No.' }, 'approve or reject it'],
  [suspended('AwaitingAnswer'), { action: 'Approve', step: 'a' }, 'answer or reject it'],
  [suspended('AwaitingAnswer'), { action: 'Answer', step: 'a', note: ' ' }, 'blank'],
  [suspended('BudgetSpent'), { action: 'Resume' }, 'a larger one'],
  [suspended('BudgetSpent'), { action: 'Resume', budget: { usd: 5 } }, 'is $5.00 already'],
  [suspended('BudgetSpent'), { action: 'Resume', budget: { tokens: 5 } }, 'no budget in tokens'],
])('records why a command has no effect, once (%#)', (events, given, why) => {
  const command = { id: '1', ...given };
  const answer = admitCommand(replayEvents(...events), command);
  expect(answer).toEqual([{ kind: 'CommandReceived', ...command, refusal: expect.stringContaining(why) }]);
  expect(admitCommand(replayEvents(...events, ...answer), command)).toEqual([]);
});
