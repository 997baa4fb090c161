import { expect, it } from 'vitest';
import { replayEvents, started, step, succeeded } from '../../tests/support/run.ts';
import { deriveEvents } from './derive.ts';

/** Derives the event for a step with this expression, after a script that printed `output`. */
async function derived(task: 'when' | 'forEach', source: string, output: string, outputSchema?: {}) {
  const steps = [
    step('a', { work: { kind: 'script', run: '', outputSchema } }),
    step('b', { dependsOn: ['a'], [task]: { source, reads: ['a'] } }),
  ];
  const unused = () => Promise.reject(new Error('unused'));
  const sources = {
    read: () => Promise.resolve(output),
    store: unused,
    expand: unused,
    timeSliced: async <T>(work: () => T) => work(),
  };
  const [event] = await deriveEvents(replayEvents(started(steps), succeeded('a')), { task, step: 'b' }, sources);
  return event;
}

it.each([
  ['is not JSON', '{"pin": 1[masked]}', {}],
  ['is nested without end', '['.repeat(100_000) + ']'.repeat(100_000), undefined],
])('fails only the step whose expression reads an output that %s', async (_, output, schema) => {
  const event = await derived('forEach', 'steps.a.output', output, schema);
  expect(event).toMatchObject({ kind: 'Failed', step: 'b', failure: { reason: 'ExpressionFailed' } });
});

it.each([{}, undefined])("keeps every digit of an item's long number (schema: %j)", async (schema) => {
  const output = String.raw`[{"id": 1234567890123456789, "n": 1234567890123456, "s": "\" 1234567890123456789"}, -123456789012345678901234, 0.12345678901234568]`;
  expect(await derived('forEach', 'steps.a.output', output, schema)).toMatchObject({
    items: [
      String.raw`{"id":1234567890123456789,"n":1234567890123456,"s":"\" 1234567890123456789"}`,
      '-123456789012345678901234',
      '0.12345678901234568',
    ],
  });
});

it('compares a long number exactly', async () => {
  const source = 'steps.a.output.id == 1234567890123456789 && steps.a.output.id > 1234567890123456788';
  expect(await derived('when', source, '{"id": 1234567890123456789}', {})).toMatchObject({ kind: 'ConditionMet' });
});
