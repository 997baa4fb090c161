import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { fakeAttempt } from '../../tests/support/attempt.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { writeContextFile } from './step-environment.ts';

it('writes JSON outputs and the item as values, other outputs as text, and each phase', () => {
  const replies = [{ to: 'AwaitingApproval' as const, question: 'Ship?', note: 'Only to staging.', by: 'approver' }];
  const { assignment } = fakeAttempt({
    item: '{"id":9007199254740993}',
    replies,
    dependencies: [
      { id: 'fan', output: '["a", {"b": 1}]', json: true },
      { id: 'prose', output: '[1]' },
      { id: 'masked', output: '{"pin": [masked]}', json: true },
      { id: 'broken', output: '', phase: 'Failed', message: 'It said "no".' },
    ],
  });
  const path = join(scratch(), 'context.json');
  writeContextFile(path, assignment);
  const text = readFileSync(path, 'utf8');
  expect(text).toContain('"item":{"id":9007199254740993}');
  expect(JSON.parse(text)).toEqual({
    inputs: {},
    item: { id: expect.any(Number) },
    replies,
    steps: {
      fan: { output: ['a', { b: 1 }], phase: 'Succeeded' },
      prose: { output: '[1]', phase: 'Succeeded' },
      masked: { output: '{"pin": [masked]}', phase: 'Succeeded' },
      broken: { output: '', phase: 'Failed', message: 'It said "no".' },
    },
  });
});
