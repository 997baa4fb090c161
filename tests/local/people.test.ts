import { userInfo } from 'node:os';
import { expect, it } from 'vitest';
import { laptop, onModel } from '../support/local.ts';

const by = userInfo().username;
const gated = { ...onModel, steps: [{ id: 'ship', approval: 'Ship it?', description: 'Ship.' }] };

it('exits with 3 where a step waits for approval, and carries the run on once it has it', async () => {
  const { json, workflow, requests } = await laptop(() => 'shipped');
  const steps = [{ health: 'Blocked', reason: 'AwaitingApproval', message: 'Ship it?' }];
  expect(await json('run', workflow(gated))).toMatchObject({ status: 3, phase: 'Blocked', steps });
  expect(await json('suspend', 'test', '--local')).toMatchObject({ status: 0, phase: 'Suspended' });
  expect(await json('resume', 'test', '--local')).toMatchObject({ status: 3, reason: 'AwaitingApproval' });
  expect(requests).toEqual([]);
  expect(await json('approve', 'test', 'ship', '--local')).toMatchObject({ status: 0, output: 'shipped' });
});

it('fails a rejected step with who said so, and why', async () => {
  const { run, json, workflow } = await laptop();
  await run('run', workflow(gated));
  expect(await json('reject', 'test', 'ship', '--local', '--note', 'Not today')).toMatchObject({
    status: 1,
    steps: [{ reason: 'Rejected', message: `it was rejected by ${by}: Not today` }],
  });
});
