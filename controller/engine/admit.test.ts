import { expect, it } from 'vitest';
import { MiB } from '../../core/limits.ts';
import type { Entry } from '../../core/run/entry.ts';
import { failed, launched, runOf, started, step, succeeded } from '../../tests/support/run.ts';
import { admitCommand, admitHello, admitReport, withinLimits } from './admit.ts';
import type { Report } from './decision.ts';

const owner = { worker: 1, instance: 'pod' };
const assigned: Entry = { kind: 'Assigned', step: 'a', attempt: 1, instance: 'pod' };
const working = [started([step('a'), step('b')]), launched('a', 1), launched('b', 2), assigned];
const result = <Text>(text: Text, fields: object = {}): Report<Text> => ({
  step: 'a',
  attempt: 1,
  sequence: 1,
  warnings: [],
  content: { kind: 'result', text },
  ...fields,
});
const ended = (phase: 'Succeeded' | 'Failed'): Entry => ({
  kind: 'Finished',
  phase,
  cause: { reason: '', message: '' },
});

it('gives an attempt to the first pod that asks, and to no other', () => {
  expect(admitHello(runOf(...working.slice(0, -1)), owner)).toEqual({ entries: [assigned] });
  expect(admitHello(runOf(...working), owner)).toEqual({ entries: [] });
  expect(admitHello(runOf(...working), { ...owner, instance: 'twin' })).toEqual({ refusal: 'NotOwner' });
});

it('refuses a result from a superseded attempt', () => {
  const run = runOf(...working, failed('a', { retryAt: 0 }), launched('a', 3, 2));
  expect(admitReport(run, owner, result({ text: 'late' }), 0)).toEqual({ refusal: 'Superseded' });
});

it.each([
  ['another step', owner, { step: 'b' }, 'NotOwner'],
  ['another attempt', owner, { attempt: 2 }, 'NotOwner'],
  ["another pod's attempt", { ...owner, instance: 'twin' }, {}, 'NotOwner'],
  ['a later place than the next', owner, { sequence: 2 }, 'OutOfOrder'],
])('refuses a report that names %s', (_, caller, fields, refusal) => {
  expect(admitReport(runOf(...working), caller, result({ text: '' }, fields), 0)).toEqual({ refusal });
});

it('counts the limit of an output in bytes', () => {
  const most = 'é'.repeat(4 * MiB);
  expect(withinLimits(result(most)).content.kind).toBe('result');
  expect(withinLimits(result(`${most}!`)).content).toMatchObject({
    failure: { reason: 'OutputTooLarge', message: expect.stringMatching(/8388609 bytes.*8 MiB/), retryable: false },
  });
});

it.each<[Entry[], 'Cancel' | 'Retry', string]>([
  [[...working, ended('Failed')], 'Cancel', 'already ended as Failed'],
  [[...working, succeeded('a'), succeeded('b'), ended('Succeeded')], 'Retry', 'nothing to retry'],
  [working, 'Retry', 'still going'],
  [[ended('Failed')], 'Retry', 'never started'],
])('records why a command has no effect, once (%#)', (entries, action, why) => {
  const command = { id: '1', action };
  const answer = admitCommand(runOf(...entries), command);
  expect(answer).toEqual([{ kind: 'Commanded', ...command, refusal: expect.stringContaining(why) }]);
  expect(admitCommand(runOf(...entries, ...answer), command)).toEqual([]);
});
